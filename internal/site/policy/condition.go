package policy

import (
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// IsInstalled reports whether a release is in place in the cluster of today.
func IsInstalled(state store.State) bool {
	return state.Good.Release != NoRelease && !state.IsReinstalling
}

// HasAttempt reports whether a release has begun and is not in place yet.
func HasAttempt(state store.State) bool { return state.Attempt.Release != NoRelease }

// HasObjects reports whether the bundle may have anything in its cluster.
func HasObjects(state store.State) bool {
	return state.Good.Release != NoRelease || HasAttempt(state) || state.Check.Objects > 0 ||
		state.InventoryLost || len(state.Images.DaemonSets) > 0
}

// IsRemoved reports whether the bundle has been uninstalled, except perhaps for what was held back.
func IsRemoved(state store.State) bool { return state.Rejected.Reason == store.Removed }

// IsSuspended reports whether a release is in place except for objects that somebody has paused.
func IsSuspended(state store.State) bool {
	problems := state.Attempt.Problems
	return !state.Attempt.Failed && len(problems) > 0 && problems[0].Code == problem.Paused
}

// AwaitsConfirmation reports whether a release is kept out until `tender prune` confirms its deletes.
func AwaitsConfirmation(rejection store.Rejection) bool {
	return !rejection.Reason.Final() && len(rejection.Problems) > 0 && rejection.Problems[0].Code == problem.PruneHeld
}

// IsStateOutdated reports whether the bundle waits because the cluster is ahead of its state folder.
func IsStateOutdated(state store.State) bool {
	return HasCode(state.Check.Unrepaired, problem.StateOutdated) ||
		HasCode(state.Rejected.Problems, problem.StateOutdated) ||
		HasCode(state.Attempt.Problems, problem.StateOutdated)
}

// MayBeBackup reports whether the state may lack releases that the cluster has had.
func MayBeBackup(state store.State) bool { return state.IsCopy || IsStateOutdated(state) }

// IsDownloadPending reports whether a revision is on its way, so that nobody knows yet which objects it wants.
func IsDownloadPending(settings *desired.Bundle, state store.State) bool {
	if settings.IsDryRun() || state.Poll.Refused != "" {
		return false
	}
	isNamedByChannel := settings.Delivery.Channel != "" && WantedRelease(settings, state).Digest == ""
	return isNamedByChannel || state.Poll.Deferred != "" || len(state.Poll.Fetching) > 0
}

// OffersUnverified reports whether a bundle's source offers a revision that failed verification, and so was not read.
// A revision that is refused as a downgrade does not count, since it says nothing new.
func OffersUnverified(settings *desired.Bundle, state store.State) bool {
	return !settings.IsDryRun() && state.Poll.Refused != "" && state.Poll.Refused != state.Wanted.Digest &&
		!HasCode(state.Poll.Problems, problem.Downgrade)
}

// IsHoldable reports whether a hold means anything for a bundle that has left the config:
// a channel could remove it, or it has a hold that would come back with it.
func IsHoldable(orphan store.State) bool {
	return orphan.Wanted.Channel != "" || !orphan.Hold.Until.IsZero()
}
