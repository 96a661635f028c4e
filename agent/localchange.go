package agent

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/status"
	"github.com/tender-edge/tender/store"
)

// Nobody has signed or reviewed the files on the box, and a file that was cut off can look whole.
// So the deletes that only a change to those files causes wait for `tender prune`.

// markLocalDrops marks the entries whose objects a sync of the release would delete only because of a local change.
func (l *ledger) markLocalDrops(ctx context.Context, release store.Release, inventory []apply.Entry) {
	state := l.current()
	isDropped := l.droppedByLocalValues(ctx, state, release)
	isUnguarded := l.hasLostPruneGuard(state)
	for i := range inventory {
		entry := &inventory[i]
		if !entry.Hook && ((entry.Stale && isUnguarded) || (!entry.Stale && isDropped(entry.ID()))) {
			entry.DroppedLocally = true
		}
	}
}

// droppedByLocalValues returns a test for the running objects that the running revision
// would not have under today's local values, path and namespace.
func (l *ledger) droppedByLocalValues(ctx context.Context, state store.State, next store.Release) func(apply.ID) bool {
	good := state.Good
	markNone := func(apply.ID) bool { return false }
	local := l.settings().Local.Rendering
	if good.Release == none || next == good.Release || local == good.Local || local == state.Confirmed {
		return markNone
	}
	reshaped := status.ReleaseOf(l.settings(), state, good.Release.Digest)
	if reshaped == good.Release {
		return markNone
	}
	// A sync clears the mark of each object that it wants. So marking all of them is
	// exact for the same revision, and is safe for one that cannot be compared.
	markAll := func(apply.ID) bool { return true }
	if next.Digest == good.Release.Digest {
		return markAll
	}
	ids, err := l.objectsOf(ctx, reshaped)
	if err != nil {
		return markAll
	}
	return notAmong(ids)
}

// notAmong returns a test for the inventory's objects that a render does not have.
func notAmong(rendered []apply.ID) func(apply.ID) bool {
	has := map[apply.ID]bool{}
	for _, id := range rendered {
		has[id] = true
		id.Namespace = "" // its kind may have none
		has[id] = true
	}
	return func(id apply.ID) bool { return !has[id] }
}

// hasLostPruneGuard reports whether the config has lost a setting or a bundle that held deletes back.
func (l *ledger) hasLostPruneGuard(state store.State) bool {
	a, guards := l.agent(), state.PruneGuards
	hasLeftConfig := func(name string) bool {
		peer := a.state(name)
		isUninstalled := peer.Wanted.Digest == "" && len(peer.Poll.Problems) == 0
		return a.bundle(name) == nil && !isUninstalled && a.Config.Channel(peer.Wanted.Channel) == nil
	}
	hasNewLimits := guards.Limits != "" && guards.Limits != l.settings().Local.Pruning
	return hasNewLimits || slices.ContainsFunc(guards.Bundles, hasLeftConfig)
}

// noteLocalValues records the local values under which the good release is still the right render of its revision.
func (w *worker) noteLocalValues() {
	state, settings := w.current(), w.settings()
	good := state.Good
	if good.Release == none || good.Local == settings.Local.Rendering {
		return
	}
	if status.ReleaseOf(settings, state, good.Release.Digest) == good.Release {
		w.note(func(state *store.State) { state.Good.Local = settings.Local.Rendering })
	}
}
