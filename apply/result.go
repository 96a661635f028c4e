package apply

import (
	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/internal/base/problem"
)

// Problem is a fault with a stable Code, the Object, a Message and a Hint.
// A Problem never holds the value of a Secret.
type Problem = problem.Problem

// Result is what a sync did.
type Result struct {
	// Objects has the last Outcome of each object.
	Objects []Outcome
	// Health is empty if the sync ended before the health was known.
	Health Health
	// Unhealthy names the objects behind a Health other than Healthy.
	Unhealthy []*Problem
	// Warnings are what a person should know, such as deletes that were held back.
	Warnings []*Problem
	// Restored says that an object was older than tender had left it, as after a restore of etcd.
	Restored bool
	// Evidence is nil unless Request.GatherEvidence is set, and a wait has failed or stalled.
	Evidence *Evidence
}

// Outcome is what happened to one object.
type Outcome struct {
	Object  ID
	Action  Action
	Message string
	// Manager is the field manager that caused drift, if that is known. Several are separated by commas.
	Manager string
	// Warnings are the API server's.
	Warnings []string
}

// Event is an Outcome as it happens. An object can have several.
type Event struct {
	Outcome
	// Done and Total count the objects of the sync, including those to prune.
	Done, Total int
}

// Action is the verb of an Outcome. A later release may add actions.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Adopted   Action = "adopted"
	Repaired  Action = "repaired"
	Unchanged Action = "unchanged"
	// Drifted is an object that was left as somebody changed it, under ReportDrift.
	Drifted Action = "drifted"
	// Skipped is an object that was left alone; the Message says why.
	Skipped Action = "skipped"
	// Recreated is an object that was deleted and created again, as its annotations allow.
	Recreated Action = "recreated"
	// Ran is a hook that succeeded.
	Ran     Action = "ran"
	Errored Action = "failed"
	Deleted Action = "deleted"
	// Deleting is an object that was deleted and has not gone yet.
	Deleting Action = "deleting"
	// Held is an unwanted object that stays, in the cluster and in the inventory.
	Held Action = "held"
	// Released is an unwanted object that left the inventory with no delete.
	Released Action = "released"
)

// Health is the worst state among a set of objects.
type Health string

// The states.
const (
	Healthy     Health = "Healthy"
	Progressing Health = "Progressing"
	Degraded    Health = "Degraded"
	Unknown     Health = "Unknown"
)

var healthOfState = map[health.State]Health{
	health.Healthy:     Healthy,
	health.Unknown:     Unknown,
	health.Progressing: Progressing,
	health.Degraded:    Degraded,
}
