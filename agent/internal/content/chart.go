package content

import (
	"slices"

	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// chartTarget returns what a release's chart is to be rendered as, without the cluster.
// A release that has been begun gets its own stage again. Any other gets the next one.
func chartTarget(state store.State, release store.Release) helm.Target {
	attempt := store.Running{Release: state.Attempt.Release, Chart: state.Attempt.Chart}
	for _, begun := range slices.Concat([]store.Running{state.Good, attempt}, state.Past) {
		if begun.Release != release || release == policy.NoRelease {
			continue
		}
		stage := helm.Stage(begun.Chart)
		if stage.Revision == 0 { // format 1 has no stages, and always rendered revision 1
			stage = helm.Stage{Revision: 1, IsUpgrade: policy.IsInstalled(state)}
		}
		return helm.Target{Stage: stage, KeepsGenerated: true}
	}
	if state.Good.Release == policy.NoRelease && state.Attempt.Release == policy.NoRelease {
		return helm.Target{} // only the cluster can tell
	}
	isUpgrade := policy.IsInstalled(state) || state.Attempt.Chart.IsUpgrade
	// An install that follows a failed one finds data that was set up with that one's passwords.
	return helm.Target{
		Stage:          helm.Stage{Revision: max(state.ChartRevision, 1) + 1, IsUpgrade: isUpgrade},
		KeepsGenerated: !policy.IsInstalled(state),
	}
}
