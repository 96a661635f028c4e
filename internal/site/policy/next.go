package policy

import (
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// Verb is a thing that a bundle's reconciler can do.
type Verb int

// The verbs.
const (
	// Idle does nothing.
	Idle Verb = iota
	// Deploy makes a release the good one: check, apply, wait for health, prune.
	Deploy
	// RollBack puts the good release back in place.
	RollBack
	// Repair makes a full pass over the good release.
	Repair
	// Inspect checks health and drift by the watch cache, and repairs single objects.
	Inspect
	// DryRunDeploy records what Deploy would do.
	DryRunDeploy
	// Prefetch has the nodes get and keep images.
	Prefetch
	// CheckApp looks whether an app hold has ended. Its release is the one that waits, or NoRelease.
	CheckApp
)

// GateRecheck bounds a wait for a time of day, since the clock may be set meanwhile.
const GateRecheck = time.Minute

// Action is what a reconciler does next.
type Action struct {
	Verb    Verb
	Release store.Release
	// WakeAt is when an Idle reconciler should ask again. Zero means that only an event can bring work.
	WakeAt time.Time
}

// ChangesRelease reports whether the action puts another release in the cluster.
func (a Action) ChangesRelease() bool { return a.Verb == Deploy || a.Verb == RollBack }

// Situation is all that a bundle's next action depends on.
type Situation struct {
	State    store.State
	Schedule Schedule
	// Wanted is NoRelease until the configured source has given a revision.
	Wanted   store.Release
	IsDryRun bool
	// Gate is what the wanted release must wait for, or nil.
	Gate *Wait
	// AwaitsReinstall holds everything back, in a rebuilt cluster that still lacks a dependency.
	AwaitsReinstall bool
	Prefetch        PrefetchSet
	// IsBeingRemoved says that a channel removes the bundle. The removal then checks the app hold itself.
	IsBeingRemoved bool
}

// SituationOf gathers a bundle's Situation. clusterUID is the latest UID that any bundle has found in its cluster.
func SituationOf(s Snapshot, settings *desired.Bundle, schedule Schedule, clusterUID string) Situation {
	state := s.State(settings.Name)
	situation := Situation{
		State: state, Schedule: schedule, Wanted: WantedRelease(settings, state), IsDryRun: settings.IsDryRun(),
		Prefetch: PrefetchSetOf(settings, state), IsBeingRemoved: s.Site.Removal(settings.Name) != nil,
		// If the cluster has been rebuilt once more, the bundle must act, since only an action notices that.
		AwaitsReinstall: WaitToReinstall(s, settings) != nil && clusterUID == state.Cluster,
	}
	if situation.hasNewRelease() {
		situation.Gate = WaitToStart(s, settings)
	}
	return situation
}

// Next returns the most urgent action that is due.
func Next(s Situation, now time.Time) Action {
	if !s.Schedule.Outage.IsDue(now) {
		return Action{WakeAt: s.Schedule.Outage.Due}
	}
	if s.AwaitsReinstall {
		return Action{WakeAt: now.Add(GateRecheck)}
	}
	var idle Action
	for _, candidate := range s.candidates(now) {
		if !now.Before(candidate.WakeAt) {
			return Action{Verb: candidate.Verb, Release: candidate.Release}
		}
		if idle.WakeAt.IsZero() || candidate.WakeAt.Before(idle.WakeAt) {
			idle.WakeAt = candidate.WakeAt
		}
	}
	return idle
}

// candidates lists what there is to do, the most urgent first. WakeAt is when each is due.
func (s Situation) candidates(now time.Time) []Action {
	if s.IsDryRun {
		return s.dryRun()
	}
	// Prefetching comes first, since it is brief and may open the gate.
	return slices.Concat(s.prefetch(), s.newRelease(now), s.begunRelease(), s.checkApp())
}

// checkApp comes after the repairs, which an API server that is slow to list Leases must not delay.
func (s Situation) checkApp() []Action {
	switch {
	case !s.State.AppHold.IsHeld() || s.IsBeingRemoved:
		return nil
	case !s.hasNewRelease():
		return []Action{{Verb: CheckApp}}
	default:
		return []Action{{CheckApp, s.Wanted, s.Schedule.AppCheckedAt.Add(AppHoldRecheck(s.Gate))}}
	}
}

func (s Situation) prefetch() []Action {
	switch {
	case s.Prefetch != s.Schedule.Prefetched:
		return []Action{{Verb: Prefetch}}
	case s.Prefetch == PrefetchSet{} && s.State.Images.IsZero():
		return nil
	default:
		return []Action{{Verb: Prefetch, WakeAt: s.Schedule.Prefetch.Due}}
	}
}

func (s Situation) newRelease(now time.Time) []Action {
	switch {
	case !s.hasNewRelease():
		return nil
	case s.Gate == nil:
		return []Action{s.retry(Deploy, s.Wanted)}
	case s.Gate.Until.After(now):
		return []Action{{WakeAt: now.Add(min(s.Gate.Until.Sub(now), GateRecheck))}}
	default:
		return []Action{{WakeAt: now.Add(GateRecheck)}}
	}
}

// begunRelease looks after what is in the cluster. No gate holds that.
func (s Situation) begunRelease() []Action {
	inspect := Action{Verb: Inspect, WakeAt: s.Schedule.Inspect.Due}
	attempt := s.State.Attempt
	switch {
	case attempt.Rollback:
		return []Action{s.retry(RollBack, attempt.Release), inspect}
	case attempt.Release != NoRelease:
		// The cluster holds a mix of two releases. To repair the good one would fight the attempt.
		return []Action{s.retry(Deploy, attempt.Release), inspect}
	case s.State.Good.Release != NoRelease:
		return []Action{{Repair, s.State.Good.Release, s.Schedule.Repair.Due}, inspect}
	default:
		return nil
	}
}

func (s Situation) dryRun() []Action {
	switch s.Wanted {
	case NoRelease:
		return nil
	case s.State.DryRunPassed:
		return []Action{{DryRunDeploy, s.Wanted, s.Schedule.Repair.Due}}
	default:
		return []Action{s.retry(DryRunDeploy, s.Wanted)}
	}
}

// retry returns an action that is due once its release's backoff has ended.
func (s Situation) retry(verb Verb, release store.Release) Action {
	return Action{verb, release, s.Schedule.Retries[release].Due}
}

// hasNewRelease reports whether the wanted release has not started, and is not rejected for good.
func (s Situation) hasNewRelease() bool {
	attempt := s.State.Attempt
	rejection := s.State.RejectionOf(s.Wanted)
	switch {
	case s.Wanted == NoRelease, s.Wanted == attempt.Release:
		return false
	case s.Wanted == rejection.Release && (rejection.Reason.Final() || attempt.Rollback):
		return false
	default:
		// After an attempt, even the good release has work to do.
		return s.Wanted != s.State.Good.Release || attempt.Release != NoRelease
	}
}
