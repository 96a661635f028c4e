package overview

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
)

func TestFilter(t *testing.T) {
	for name, c := range map[string]struct {
		filter Filter
		want   string
	}{
		"no filter":                         {Filter{}, "well Degraded unselected never-seen"},
		"a silent site may have the bundle": {Filter{Bundle: "pos"}, "well Degraded never-seen"},
		"a state also matches the health":   {Filter{State: "degraded"}, "Degraded"},
		"a version leaves silent sites out": {Filter{Bundle: "pos", Version: "new"}, "well Degraded"},
		"a condition":                       {Filter{Conditions: []Condition{OK}}, "well unselected"},
	} {
		var sites []*Site
		labels := map[*Site]string{}
		for _, words := range []string{"well", "Degraded", "unselected", "never-seen"} {
			s := site("shop", words)
			sites = append(sites, s)
			labels[s] = words
		}
		var kept []string
		for _, s := range c.filter.Apply(sites) {
			kept = append(kept, labels[s])
		}
		require.Equal(t, c.want, strings.Join(kept, " "), name)
	}
}

func TestAFilterThatCannotMatchIsAUsageError(t *testing.T) {
	require.NoError(t, Filter{State: "silent", Sites: []string{"shop-*"}, Conditions: []Condition{Failing}}.Validate())
	for _, filter := range []Filter{{State: "fine"}, {Sites: []string{"["}}, {Conditions: []Condition{"bad"}}} {
		require.True(t, problem.IsUsage(filter.Validate()), "%+v", filter)
	}
}
