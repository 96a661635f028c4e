package policy

import (
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

// OutageBegan is an error that keeps the bundle from working at all, and says nothing about its release.
type OutageBegan struct {
	observation
	Problems []*problem.Problem
}

func (e OutageBegan) applyTo(state *store.State, now time.Time) {
	state.Check.Health = string(apply.Unknown)
	state.Check.Unhealthy = nil
	state.Check.Outage = MergeProblems(state.Check.Outage, e.Problems, now)
}

// OutageEnded is an action that could use the cluster.
type OutageEnded struct{ observation }

func (OutageEnded) applyTo(state *store.State, _ time.Time) { state.Check.Outage = nil }

// ClusterNamed is the config's name for the cluster in which the bundle is at work.
type ClusterNamed struct {
	bestEffort
	Name string
}

func (e ClusterNamed) applyTo(state *store.State, _ time.Time) {
	state.ClusterName = e.Name
	if !HasObjects(*state) {
		state.Cluster = ""
	}
}

// IsRebuilt reports whether a cluster is a new one at the old address.
func IsRebuilt(state store.State, uid string) bool {
	return state.Cluster != "" && uid != "" && state.Cluster != uid
}

// ClusterRebuilt has the good release installed again, with the hooks and waves that a repair would leave out.
// That is no new release, so no window or hold applies. The inventory is emptied in the same transaction.
type ClusterRebuilt struct {
	bestEffort
	Bundle, UID string
}

func (e ClusterRebuilt) applyTo(state *store.State, now time.Time) {
	state.ClusterEvent = store.Problem{
		Code: problem.ClusterChanged, Since: now,
		Message: "the cluster's UID has changed, so it counts as rebuilt, and the running release is installed again",
		Hint: "if nobody has rebuilt it, check the kubeconfig; " +
			"`tender retry " + e.Bundle + "` clears this warning",
	}
	state.Cluster = e.UID
	state.InventoryLost = true // what a backup of the cluster has brought back is found by its marks
	state.Check = store.Check{}
	state.IsCopy = false
	state.Pruned = store.Entry{}
	if state.Good.Release == NoRelease {
		return
	}
	state.IsReinstalling = true
	if !HasAttempt(*state) || state.Attempt.Rollback {
		state.Attempt = attemptOfGood(*state)
	}
}

// ClusterRestored is a cluster that has gone back in time.
type ClusterRestored struct {
	observation
	Bundle string
	// HasPrunedObjects says that a pruned object is back, so the cluster may have more than the inventory.
	HasPrunedObjects bool
}

func (e ClusterRestored) applyTo(state *store.State, now time.Time) {
	state.ClusterEvent = store.Problem{
		Code: problem.ClusterRestored, Since: now,
		Message: "the cluster has gone back to an earlier state, as after a restore of etcd; " +
			"the running release is put back",
		Hint: "hooks do not run again; `tender retry " + e.Bundle + "` clears this warning",
	}
	if e.HasPrunedObjects {
		state.Pruned = store.Entry{}
		state.InventoryLost = true
	}
}
