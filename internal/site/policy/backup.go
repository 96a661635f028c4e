package policy

import (
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// A state folder that comes from a backup knows nothing of the releases since, and to repair by it would undo them.
// So a bundle writes nothing until a sync has checked its state against the cluster.

// CopyDetected is a state folder that was found to be a copy.
type CopyDetected struct{ bestEffort }

func (CopyDetected) applyTo(state *store.State, _ time.Time) {
	// A bundle that has nothing in the cluster has no inventory that could be out of date.
	if HasObjects(*state) {
		state.IsCopy = true
	}
}

// InventoryCheckFor returns what a sync must check before it writes by a state that no sync has checked yet.
// isWantedCurrent says that the source has confirmed the wanted revision since the daemon started.
func InventoryCheckFor(
	settings *desired.Bundle, state store.State, release store.Release, isWantedCurrent bool,
) apply.InventoryCheck {
	wanted := WantedRelease(settings, state)
	isNewest := wanted.Digest == release.Digest || state.RejectionOf(wanted).Reason.Final()
	isConfirmed := isNewest && isWantedCurrent
	// A source that offers only the old release, to a cluster that has had a later one, is behind too.
	isOld := release == state.Good.Release
	switch {
	case !state.IsCopy:
		// An attempt that was cut off has made applies that are not on record, and those are no sign of a backup.
		return apply.InventoryCheck{StopOnProof: (isOld || !isConfirmed) && !HasAttempt(state)}
	case !isConfirmed:
		return apply.InventoryCheck{IsCopy: true, StopOnProof: true, StopOnSign: true}
	default:
		return apply.InventoryCheck{IsCopy: true, StopOnProof: isOld}
	}
}

// MarkUnknownOrigins migrates an inventory of format 1, which does not say which objects came from another owner.
// Any of them may have, so a rollback to a release of that time holds its deletes.
func MarkUnknownOrigins(state store.State, inventory []apply.Entry) {
	if state.Good.Release == NoRelease || state.PruneGuards.Limits != "" {
		return
	}
	for i := range inventory {
		inventory[i].TakenOver = inventory[i].TakenOver || !inventory[i].New
	}
}
