package apply

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply/internal/kube"
)

func TestClassifyDrift(t *testing.T) {
	var (
		asApplied     = func(*kube.Live) {}
		newUID        = func(live *kube.Live) { live.UID = "other" }
		newFields     = func(live *kube.Live) { live.Fields = "other" }
		newVersion    = func(live *kube.Live) { live.ResourceVersion = "8" }
		newGeneration = func(live *kube.Live) { live.Generation++ }
		laterApply    = func(live *kube.Live) { live.AppliedAt++ }
		earlierApply  = func(live *kube.Live) { live.AppliedAt-- }

		watched      = driftFacts{}
		edited       = driftFacts{hasManualEdits: true}
		hiding       = driftFacts{hidesChanges: true}
		resync       = driftFacts{isFullResync: true}
		clientDryRun = driftFacts{isClientDryRun: true, hidesChanges: true, isFullResync: true}
	)
	for name, c := range map[string]struct {
		// generation is zero for a kind that has none, such as a ConfigMap.
		generation int64
		change     func(*kube.Live)
		facts      driftFacts
		want       driftClass
	}{
		"nothing has changed":                          {1, asApplied, resync, noDrift},
		"nothing has changed, and a change would hide": {0, asApplied, hiding, noDrift},
		"the object was replaced":                      {1, newUID, watched, definiteDrift},
		"a field has another manager":                  {1, newFields, watched, definiteDrift},
		"a person has added a field":                   {1, asApplied, edited, definiteDrift},
		"another agent has applied it":                 {1, laterApply, watched, reapplied},
		"another agent counts before a manual edit":    {1, laterApply, edited, reapplied},
		"an earlier apply is not another agent's":      {1, earlierApply, watched, noDrift},
		"the spec has changed":                         {1, newGeneration, watched, generationChanged},
		"only the status has changed":                  {1, newVersion, resync, noDrift},
		"a new version that no manager accounts for":   {0, newVersion, hiding, definiteDrift},
		"a new version, seen by a watch":               {0, newVersion, watched, noDrift},
		"a new version, seen by a full resync":         {0, newVersion, resync, versionChanged},
		"a client dry run sees a changed field":        {1, newFields, clientDryRun, definiteDrift},
		"a client dry run cannot check a generation":   {1, newGeneration, clientDryRun, noDrift},
		"a client dry run cannot check a version":      {0, newVersion, clientDryRun, noDrift},
	} {
		t.Run(name, func(t *testing.T) {
			live := &kube.Live{UID: "a", Fields: "f", Generation: c.generation, ResourceVersion: "7", AppliedAt: 100}
			it := &item{entry: Entry{Content: "c"}}
			it.recordApplied(live)
			c.change(live)
			require.Equal(t, c.want, classifyDrift(it.entry, live, c.facts))
		})
	}
}
