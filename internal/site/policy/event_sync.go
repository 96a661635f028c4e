package policy

import (
	"slices"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

// SyncEnded is the end of a sync after which no rollback starts.
type SyncEnded struct {
	observation
	Action  Action
	Outcome Outcome
	// Problems has at least one entry unless the sync succeeded.
	Problems, Warnings []*problem.Problem
	// HeldFor names the bundles for which the sync has held a delete.
	HeldFor []string
	// Health is nil if the sync did not get as far as to judge it.
	Health *HealthReport
}

// HealthReport is the health and the drift of a bundle's objects at one time.
type HealthReport struct {
	At               time.Time
	Health           apply.Health
	Unhealthy, Drift []*problem.Problem
}

func (r HealthReport) applyTo(check *store.Check, now time.Time) {
	check.At = r.At
	check.Health = string(r.Health)
	check.Unhealthy = MergeProblems(check.Unhealthy, r.Unhealthy, now)
	check.Drift = MergeProblems(check.Drift, r.Drift, now)
}

func (e SyncEnded) hasFailedToPrune() bool {
	return slices.ContainsFunc(e.Warnings, func(w *problem.Problem) bool { return w.Code == problem.PruneFailed })
}

func (e SyncEnded) applyTo(state *store.State, now time.Time) {
	if e.Health != nil {
		e.Health.applyTo(&state.Check, now)
	}
	release := e.Action.Release
	isDryRun := e.Action.Verb == DryRunDeploy
	switch {
	case e.Outcome == OutcomeSucceeded && isDryRun:
		e.passDryRun(state, now)
	case e.Outcome == OutcomeSucceeded:
		state.Check.Unrepaired = nil
		state.Check.Warnings = MergeProblems(state.Check.Warnings, e.Warnings, now)
		if !e.hasFailedToPrune() {
			state.PruneGuards.Bundles = e.HeldFor
		}
	case !isDryRun && release == state.Attempt.Release:
		state.Attempt.Failed = e.Outcome != OutcomeInterrupted
		state.Attempt.Problems = MergeProblems(state.Attempt.Problems, e.Problems, now)
	case !isDryRun && release == state.Good.Release && !HasAttempt(*state):
		state.Check.Unrepaired = MergeProblems(state.Check.Unrepaired, e.Problems, now)
	default:
		e.reject(state, now)
	}
}

func (e SyncEnded) passDryRun(state *store.State, now time.Time) {
	state.DryRunPassed = e.Action.Release
	if !state.Rejected.Reason.Final() {
		state.Rejected = store.Rejection{}
	}
	check := store.Check{At: now, Objects: state.Check.Objects}
	if e.Health != nil {
		check.Drift = state.Check.Drift
	}
	state.Check = check
}

// reject records a release that has written nothing. A final rejection of another release is not forgotten for it.
func (e SyncEnded) reject(state *store.State, now time.Time) {
	if state.Rejected.Release != e.Action.Release {
		if state.Rejected.Reason.Final() {
			state.FinalRejection = state.Rejected
		}
		state.Rejected = store.Rejection{Release: e.Action.Release}
	}
	state.DryRunPassed = NoRelease
	if e.Outcome != OutcomeInterrupted && !state.Rejected.Reason.Final() {
		state.Rejected.Reason = store.Refused
	}
	state.Rejected.Problems = MergeProblems(state.Rejected.Problems, e.Problems, now)
}

// FailureAttested has provenance record an attempt that has failed and stays where it is. Its retries add nothing.
type FailureAttested struct{ bestEffort }

func (FailureAttested) applyTo(state *store.State, _ time.Time) { state.Attempt.Attested = true }

// Inspected is a check of health and drift between syncs.
type Inspected struct {
	observation
	Report   HealthReport
	Warnings []*problem.Problem
}

func (e Inspected) applyTo(state *store.State, now time.Time) {
	e.Report.applyTo(&state.Check, now)
	// Each inspection finds these again for as long as they hold. Other warnings are a sync's.
	inspected := []string{problem.Paused, problem.NoAddress, problem.NodeUnavailable, problem.RolloutPaused}
	isOutdated := func(old store.Problem) bool { return slices.Contains(inspected, old.Code) }
	state.Check.Warnings = replaceWarnings(state.Check.Warnings, MergeProblems(nil, e.Warnings, now), isOutdated)
}

// DriftRepaired is the end of a repair of single objects.
type DriftRepaired struct {
	observation
	Objects            []string
	Problems, Warnings []*problem.Problem
}

func (e DriftRepaired) applyTo(state *store.State, now time.Time) {
	if len(e.Problems) > 0 && len(state.Check.Unrepaired) == 0 {
		state.Check.Unrepaired = MergeProblems(nil, e.Problems, now)
	}
	isOutdated := func(old store.Problem) bool {
		return len(e.Problems) == 0 && old.Code == problem.Autoscaled && slices.Contains(e.Objects, old.Object)
	}
	state.Check.Warnings = replaceWarnings(state.Check.Warnings, MergeProblems(nil, e.Warnings, now), isOutdated)
}

// FirstInstallChanged says whether the bundle has come to a box that runs nothing, and so needs no window.
type FirstInstallChanged struct {
	observation
	IsFirstInstall bool
}

func (e FirstInstallChanged) applyTo(state *store.State, _ time.Time) {
	state.IsFirstInstall = e.IsFirstInstall
}
