package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// CheckpointReached is a step of a sync. The inventory is stored in the same transaction.
type CheckpointReached struct {
	Action     Action
	Checkpoint apply.Checkpoint
	Settings   *desired.Bundle
	// AllowsMore says that the inventory has a new object or a new hook, which the sync is about to create.
	AllowsMore bool
	// Objects counts the wanted objects in the inventory.
	Objects    int
	ClusterUID string

	// ForwardOnly, Chart, Origin and ValueSums describe the release.
	ForwardOnly bool
	Chart       store.ChartStage
	Origin      store.Origin
	ValueSums   store.ValueSums

	// PruneLimits is the fingerprint of the local settings under which the inventory was marked.
	// It is empty for a repair of single objects.
	PruneLimits string
	// HeldFor names the bundles for which the sync has held a delete.
	HeldFor []string
}

// MustBeDurable is true for a new attempt, for new objects or hooks, and for a promotion, which a restart could
// otherwise roll back. If any other checkpoint is lost, a replay comes to the same end.
// So repairs and rollbacks go on with a full disk.
func (e CheckpointReached) MustBeDurable(before store.State) bool {
	return (e.Action.Verb == Deploy && e.AllowsMore) || e.Promotes() || e.beginsAttempt(before)
}

// Promotes reports whether the checkpoint makes its release the good one.
func (e CheckpointReached) Promotes() bool {
	return e.Action.Verb == Deploy && e.Checkpoint.Step == apply.Succeeded
}

func (e CheckpointReached) beginsAttempt(state store.State) bool {
	return e.Action.Verb == Deploy && e.Checkpoint.Step == apply.Begun && state.Attempt.Release != e.Action.Release
}

func (e CheckpointReached) applyTo(state *store.State, now time.Time) {
	step := e.Checkpoint.Step
	switch {
	case e.beginsAttempt(*state):
		e.beginAttempt(state, now)
	case e.Promotes():
		e.promote(state, now)
	case e.Action.Verb == RollBack && step == apply.Succeeded:
		endRollback(state, now)
	}
	if step == apply.Begun && state.Attempt.Release == e.Action.Release && state.Attempt.Origin == (store.Origin{}) {
		state.Attempt.Origin = e.Origin
	}
	if e.PruneLimits != "" {
		e.recordFullSync(state)
	}
	state.Check.Outage = nil
	state.Check.Objects = e.Objects
	state.User = e.Settings.User()
	state.Cluster = cmp.Or(e.ClusterUID, state.Cluster)
	state.InventoryLost = e.Checkpoint.Incomplete
}

func (e CheckpointReached) beginAttempt(state *store.State, now time.Time) {
	release := e.Action.Release
	if release != state.Good.Release || HasAttempt(*state) {
		state.Updates++
	}
	// What a superseded attempt did is still in the cluster, so its limits on rolling back carry over.
	state.Attempt = store.Attempt{
		Release:       release,
		ForwardOnly:   state.Attempt.ForwardOnly || e.ForwardOnly,
		FollowsLost:   state.Attempt.FollowsLost || (e.Checkpoint.WasOvertaken && MayBeBackup(*state)),
		BeganAt:       cmp.Or(state.RejectionOf(release).BeganAt, now),
		Chart:         e.Chart,
		ValueSums:     e.ValueSums,
		ChangedValues: ChangedValues(*state, release, e.ValueSums),
	}
	state.ChartRevision = max(state.ChartRevision, e.Chart.Revision)
	state.Wanted.Channel = e.Settings.Delivery.Channel
	state.Rejected = store.Rejection{}
	state.FinalRejection = store.Rejection{}
	state.AppHold = store.AppHold{}
	state.Check = store.Check{At: now, Health: string(apply.Progressing)}
}

func (e CheckpointReached) promote(state *store.State, now time.Time) {
	if good := state.Good; good.Release != NoRelease && good.Release != e.Action.Release {
		state.Past = slices.Concat([]store.Running{good}, state.Past[:min(len(state.Past), e.Settings.Keep-1)])
	}
	if state.Attempt.FollowsLost {
		state.Past = nil // a release that the state folder lacks may have been forward-only
	}
	// The good release may have inherited its mark from an attempt that it superseded, and no other record has that.
	wasForwardOnly := state.Good.Release == e.Action.Release && state.Good.ForwardOnly
	state.Good = store.Running{
		Release: e.Action.Release, AppliedAt: now, Receipt: e.Checkpoint.Receipt,
		ForwardOnly: state.Attempt.ForwardOnly || wasForwardOnly, Address: addressOf(e.Settings), Chart: e.Chart,
		// The event has no sums if the site's values have changed again since the attempt began.
		ValueSums: cmp.Or(e.ValueSums, state.Attempt.ValueSums),
	}
	state.Attempt = store.Attempt{}
	state.IsReinstalling = false
	state.Confirmed = ""
}

func endRollback(state *store.State, now time.Time) {
	state.Good.AppliedAt = now
	state.Attempt = store.Attempt{}
	if state.ChartRevision > 0 {
		state.ChartRevision++ // as in Helm, a rollback uses up a number
	}
}

// recordFullSync records what only a sync of all objects can tell.
func (e CheckpointReached) recordFullSync(state *store.State) {
	state.IsCopy = false
	state.IsFirstInstall = false
	state.PruneGuards.Limits = e.PruneLimits
	if e.Checkpoint.Step == apply.Finished {
		// The list only grows here. SyncEnded shortens it, after a prune that has decided about every object.
		bundles := slices.Concat(state.PruneGuards.Bundles, e.HeldFor)
		slices.Sort(bundles)
		state.PruneGuards.Bundles = slices.Compact(bundles)
	}
	if e.Checkpoint.Pruned != nil {
		state.Pruned = store.Entry(*e.Checkpoint.Pruned)
	}
}

// FirstTriedAt returns when a release first began, if an earlier try counts, or else zero.
func FirstTriedAt(state store.State, release store.Release) time.Time {
	if state.Attempt.Release == release {
		return state.Attempt.BeganAt
	}
	return state.RejectionOf(release).BeganAt
}
