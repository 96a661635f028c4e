package content

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/store"
)

func TestChartTarget(t *testing.T) {
	first := store.Release{Digest: "1"}
	second := store.Release{Digest: "2"}
	install := store.ChartStage{Revision: 1}
	upgrade := store.ChartStage{Revision: 4, IsUpgrade: true}
	good := store.Running{Release: first, Chart: install}
	target := func(revision int, isUpgrade, keeps bool) helm.Target {
		return helm.Target{Stage: helm.Stage{Revision: revision, IsUpgrade: isUpgrade}, KeepsGenerated: keeps}
	}
	for name, c := range map[string]struct {
		state   store.State
		release store.Release
		want    helm.Target
	}{
		"nothing is known":          {store.State{}, first, helm.Target{}},
		"after a removal":           {store.State{ChartRevision: 5}, first, helm.Target{}},
		"an upgrade":                {store.State{Good: good, ChartRevision: 3}, second, target(4, true, false)},
		"an upgrade from format 1":  {store.State{Good: store.Running{Release: first}}, second, target(2, true, false)},
		"a lost render":             {store.State{Good: good, ChartRevision: 3}, first, target(1, false, true)},
		"a lost render of format 1": {store.State{Good: store.Running{Release: first}}, first, target(1, true, true)},
		"a rebuilt cluster":         {store.State{Good: good, IsReinstalling: true}, second, target(2, false, true)},
		"after a failed install": {
			store.State{Attempt: store.Attempt{Release: first, Chart: install}}, second, target(2, false, true),
		},
		"after a failed takeover": {
			store.State{Attempt: store.Attempt{Release: first, Chart: upgrade}, ChartRevision: 4},
			second, target(5, true, true),
		},
	} {
		require.Equal(t, c.want, chartTarget(c.state, c.release), name)
	}
}
