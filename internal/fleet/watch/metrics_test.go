package watch

import (
	"maps"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/overview"
)

// The promises are read from the reference, so the reference must have each metric with exactly its labels.
func TestTheReferenceHasTheMetrics(t *testing.T) {
	labelsByMetric := func(line, label, text string) map[string][]string {
		all := map[string][]string{}
		for _, match := range regexp.MustCompile(line).FindAllStringSubmatch(text, -1) {
			all[match[1]] = nil
			for _, name := range regexp.MustCompile(label).FindAllStringSubmatch(match[2], -1) {
				all[match[1]] = append(all[match[1]], name[1])
			}
		}
		return all
	}
	view := overview.NewView([]*overview.Site{{Faults: make([]overview.Fault, 1)}}, time.Now())
	view.Summary = make([]overview.Group, 1)
	view.Rollouts = make([]overview.Rollout, 1)
	view.Rings = make([]overview.Ring, 1)
	text := string(metricsOf(Status{View: view}))
	served := labelsByMetric(`(?m)^# TYPE (\w+)()`, `(\w+)="`, text)
	maps.Copy(served, labelsByMetric(`(?m)^(\w+)(.*)`, `(\w+)="`, text))

	reference, err := os.ReadFile("../../../docs/reference/watch.md")
	require.NoError(t, err)
	assert.Equal(t, labelsByMetric("(?m)^\\| `(tender_fleet_\\w+)` \\|([^|]*)", `(\w+)`, string(reference)), served)
}
