package apply

import (
	"context"

	"github.com/tender-edge/tender/apply/internal/plan"
)

// A chart may have a hook and an ordinary object with one name, such as a ServiceAccount that a migration needs
// before the app exists. That hook is the ordinary object's twin. Helm deletes one to make room for the other.
// tender makes both writes to the same object, so that the running app never loses it. The ordinary object's entry
// records both.

// prepareTwins returns an item for the twin of each of the ordinary items. It saves their entries before any twin is
// written.
func (h *hookRunner) prepareTwins(ctx context.Context, ordinary []*item) ([]*item, error) {
	if len(ordinary) == 0 {
		return nil, nil
	}
	var twins []*item
	for _, it := range ordinary {
		isResumed := it.entry.Run == h.set.runID && isLeftByTwin(it) && (isRunning(it) || !isUnhealthy(it))
		if it.live != nil && it.object.IsTask() && h.call.owns(it) && !isResumed {
			deleteErr := it.deleteAndWait(ctx, h.call.client)
			if err := it.setError(ctx, deleteErr); err != nil {
				return nil, err
			}
		}
		// From here on the live object is not the one on record, however the sync ends.
		it.entryBeforeWrite = nil
		it.entry.UID = ""
		it.entry.Run = h.set.runID
		it.entry.Phase = int(plan.PreSync)
		it.entry.Passed = 0

		twin := &item{entry: it.entry, object: it.object.Twin, live: it.live, planned: it.planned, twinOf: it}
		twin.entry.Hook = true
		twin.entry.WasUnhealthy = false
		twin.outcome.Action = it.planned // With an outcome, the twin does not add to Event.Done.
		twins = append(twins, twin)
	}
	return twins, h.recorder.failAndCheckpoint(ordinary)
}

// mergeTwins copies the result of each twin to its ordinary item.
func (h *hookRunner) mergeTwins(twins []*item) {
	for _, twin := range twins {
		it := twin.twinOf
		it.setLive(twin.live)
		it.entry.Owner = twin.entry.Owner
		it.entry.Passed = twin.entry.Passed
		it.outcome = twin.outcome
		if it.live != nil && h.call.owns(it) {
			it.entry.UID = it.live.UID
		}
		if twin.planned == Recreated {
			it.planned = Recreated
		}
	}
}

// isLeftByTwin reports whether the live object of an ordinary item is as the item's twin wrote it.
func isLeftByTwin(it *item) bool {
	return !it.entry.Hook && it.entry.Run != "" && it.live != nil && plan.IsHook(it.live)
}

// mayRecreateForTwin reports whether the item may be recreated without the force annotation. Helm always deletes one
// of two twins. tender does so only for kinds that run nothing and own nothing, such as a RoleBinding.
func mayRecreateForTwin(it *item) bool {
	isTwinned := it.twinOf != nil || it.object.Twin != nil || isLeftByTwin(it)
	stage := plan.StageOf(it.ref().ID)
	return isTwinned && (stage == plan.Settings || stage == plan.Bindings) && isUnprotected(it.live)
}
