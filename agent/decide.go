package agent

import (
	"time"

	"github.com/tender-edge/tender/store"
)

// verb is a thing that a worker can do.
type verb int

const (
	idle verb = iota
	// roll makes a release the good one: check, apply, await health, prune.
	roll
	// repair makes a full pass over the good release.
	repair
	// inspect looks at health and drift, with no rendering and no write.
	inspect
)

type action struct {
	verb    verb
	release store.Release
	// wake is when an idle worker should decide again; zero for never.
	wake time.Time
}

// situation is all that a decision depends on. A zero time means "now".
type situation struct {
	state store.State
	// wanted is zero until the configured source has given a revision.
	wanted store.Release
	// outageEnds holds everything back after the cluster could not be used.
	outageEnds time.Time
	// retryAt is when a release that did not get in may be tried again.
	retryAt             map[store.Release]time.Time
	repairAt, inspectAt time.Time
}

// decide returns the most urgent action that is due.
func decide(s situation, now time.Time) action {
	if now.Before(s.outageEnds) {
		return action{wake: s.outageEnds}
	}
	var next action
	for _, candidate := range candidates(s) {
		if !now.Before(candidate.wake) {
			return action{verb: candidate.verb, release: candidate.release}
		}
		if next.wake.IsZero() || candidate.wake.Before(next.wake) {
			next.wake = candidate.wake
		}
	}
	return next
}

// candidates lists what there is to do, the most urgent first, each with its time.
func candidates(s situation) []action {
	var none store.Release
	good, attempt := s.state.Good.Release, s.state.Attempt.Release
	var all []action
	// After an attempt the cluster holds a mix, so even the good release has work to do.
	if s.wanted != none && (s.wanted != good || attempt != none) {
		all = append(all, action{roll, s.wanted, s.retryAt[s.wanted]})
	}
	switch {
	case attempt != none && attempt != s.wanted:
		// What is wanted cannot start, so what has started is finished.
		all = append(all, action{roll, attempt, s.retryAt[attempt]})
	case attempt == none && good != none:
		// A refused release wrote nothing, so the good one is still looked after.
		all = append(all, action{repair, good, s.repairAt}, action{inspect, good, s.inspectAt})
	}
	return all
}
