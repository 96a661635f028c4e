package policy

import (
	"reflect"
	"time"

	"github.com/tender-edge/tender/store"
)

// Event is something that has happened to a bundle. Only events change a bundle's state.
// Each is either a Change or an Observation, which says how it must be stored.
type Event interface {
	applyTo(state *store.State, now time.Time)
}

// Transition returns the state after an event. It never edits the slices of the state before,
// so that stays safe to read.
func Transition(state store.State, event Event, now time.Time) store.State {
	event.applyTo(&state, now)
	return state
}

// Change is an event that is stored in a transaction. If that fails, the event has not happened.
type Change interface {
	Event
	// MustBeDurable reports whether nothing may act on the change until it is on the disk.
	// A restart finds its way back to any other change, so that may stay in memory while the disk takes no writes.
	MustBeDurable(before store.State) bool
}

// Observation is an event that records something which was seen. It holds whether or not it can be stored.
type Observation interface {
	Event
	isObservation()
}

// An event embeds one of these to say which kind it is.
type (
	durable     struct{}
	bestEffort  struct{}
	observation struct{}
)

// MustBeDurable implements Change.
func (durable) MustBeDurable(store.State) bool { return true }

// MustBeDurable implements Change.
func (bestEffort) MustBeDurable(store.State) bool { return false }

func (observation) isObservation() {}

// DiffersInSubstance reports whether two states differ in more than what moves while nothing happens:
// the times of polls and checks, and the wording of problems. Only then is a write worth its wear on the flash.
func DiffersInSubstance(a, b store.State) bool {
	return !reflect.DeepEqual(withoutTimestamps(a), withoutTimestamps(b))
}

func withoutTimestamps(s store.State) store.State {
	s.Poll.LastContact = time.Time{}
	s.Check.At = time.Time{}
	for _, list := range []*[]store.Problem{
		&s.Attempt.Problems, &s.Rejected.Problems, &s.Poll.Problems, &s.Poll.Distrusted, &s.Images.Problems,
		&s.Check.Unhealthy, &s.Check.Warnings, &s.Check.Drift, &s.Check.Unrepaired, &s.Check.Outage,
	} {
		*list = ProblemKeys(*list)
	}
	return s
}
