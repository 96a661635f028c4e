package policy

import (
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

func syncRows() []transitionRow {
	ended := func(verb Verb, release store.Release, outcome Outcome) SyncEnded {
		action := Action{Verb: verb, Release: release}
		return SyncEnded{Action: action, Outcome: outcome, Problems: found(problem.ApplyFailed)}
	}
	applyFailed := recorded(problem.ApplyFailed)
	repair := Action{Verb: Repair, Release: v1}
	degraded := HealthReport{At: noon, Health: apply.Degraded, Unhealthy: found(problem.Unhealthy)}
	degrade := func(s *store.State) {
		s.Check.At = noon
		s.Check.Health = string(apply.Degraded)
		s.Check.Unhealthy = recorded(problem.Unhealthy)
	}
	heldForDB := func(s *store.State) { s.PruneGuards.Bundles = []string{"db"} }
	failedV2 := store.Rejection{Release: v2, Reason: store.Failed}
	autoscaled := func(s *store.State) {
		s.Check.Warnings = []store.Problem{{Code: problem.Autoscaled, Object: "a"}, {Code: problem.Autoscaled}}
	}

	return []transitionRow{
		{
			"a sync succeeds",
			func(s *store.State) {
				heldForDB(s)
				s.Check.Unrepaired = applyFailed
			},
			SyncEnded{Action: repair, Outcome: OutcomeSucceeded, Health: &degraded, HeldFor: []string{"web"}},
			asObservation,
			func(s *store.State) {
				degrade(s)
				s.Check.Unrepaired = nil
				s.PruneGuards.Bundles = []string{"web"}
			},
		},
		{
			"a prune that failed shortens no list of guards", heldForDB,
			SyncEnded{Action: repair, Outcome: OutcomeSucceeded, Warnings: found(problem.PruneFailed)}, asObservation,
			func(s *store.State) { s.Check.Warnings = recorded(problem.PruneFailed) },
		},
		{
			"an attempt fails and stays", attemptingV2, ended(Deploy, v2, OutcomeFailed), asObservation,
			func(s *store.State) { s.Attempt = store.Attempt{Release: v2, Failed: true, Problems: applyFailed} },
		},
		{
			"an attempt is interrupted", attemptingV2, ended(Deploy, v2, OutcomeInterrupted), asObservation,
			func(s *store.State) { s.Attempt.Problems = applyFailed },
		},
		{
			"a repair fails", heldForDB, ended(Repair, v1, OutcomeFailed), asObservation,
			func(s *store.State) { s.Check.Unrepaired = applyFailed },
		},
		{
			"a release is refused", nil, ended(Deploy, v2, OutcomeRefused), asObservation,
			func(s *store.State) {
				s.Rejected = store.Rejection{Release: v2, Reason: store.Refused, Problems: applyFailed}
			},
		},
		{
			"a release is interrupted before it begins", nil, ended(Deploy, v2, OutcomeInterrupted), asObservation,
			func(s *store.State) { s.Rejected = store.Rejection{Release: v2, Problems: applyFailed} },
		},
		{
			"a refusal keeps the final rejection of another release",
			func(s *store.State) { s.Rejected = failedV2 },
			ended(Deploy, v3, OutcomeRefused), asObservation,
			func(s *store.State) {
				s.FinalRejection = failedV2
				s.Rejected = store.Rejection{Release: v3, Reason: store.Refused, Problems: applyFailed}
			},
		},
		{
			"a dry run passes, and lifts no final rejection",
			func(s *store.State) { s.Rejected = failedV2 },
			SyncEnded{Action: Action{Verb: DryRunDeploy, Release: v2}, Outcome: OutcomeSucceeded, Health: &degraded},
			asObservation,
			func(s *store.State) {
				s.DryRunPassed = v2
				s.Check = store.Check{At: noon}
			},
		},
		{
			"a dry run of the good release fails",
			func(s *store.State) { s.DryRunPassed = v1 },
			ended(DryRunDeploy, v1, OutcomeRefused), asObservation,
			func(s *store.State) {
				s.DryRunPassed = NoRelease
				s.Rejected = store.Rejection{Release: v1, Reason: store.Refused, Problems: applyFailed}
			},
		},
		{
			"a failure is attested",
			func(s *store.State) { s.Attempt = store.Attempt{Release: v2, Failed: true} },
			FailureAttested{}, asBestEffort,
			func(s *store.State) { s.Attempt.Attested = true },
		},
		{
			"an inspection replaces its own warnings, and keeps those of a sync",
			func(s *store.State) { s.Check.Warnings = recorded(problem.Paused, problem.PruneHeld) },
			Inspected{Report: degraded, Warnings: found(problem.NoAddress)}, asObservation,
			func(s *store.State) {
				degrade(s)
				s.Check.Warnings = recorded(problem.PruneHeld, problem.NoAddress)
			},
		},
		{
			"drift is repaired", autoscaled, DriftRepaired{Objects: []string{"a"}}, asObservation,
			func(s *store.State) { s.Check.Warnings = s.Check.Warnings[1:] },
		},
		{
			"drift cannot be repaired", autoscaled,
			DriftRepaired{Objects: []string{"a"}, Problems: found(problem.ApplyFailed)}, asObservation,
			func(s *store.State) { s.Check.Unrepaired = applyFailed },
		},
		{
			"a repair of drift keeps the problems of the full repair",
			func(s *store.State) { s.Check.Unrepaired = recorded(problem.OwnershipConflict) },
			DriftRepaired{Problems: found(problem.ApplyFailed)}, asObservation, nil,
		},
		{
			"a bundle comes to an empty box", nil, FirstInstallChanged{IsFirstInstall: true}, asObservation,
			func(s *store.State) { s.IsFirstInstall = true },
		},
	}
}

func imageRows() []transitionRow {
	refusedForImage := func(s *store.State) {
		s.Rejected = store.Rejection{Release: v2, Reason: store.Refused, Problems: recorded(problem.ImageMissing)}
		s.Images.DaemonSets = []string{"a"}
	}
	missing := []apply.MissingImage{{Image: "x", Cause: apply.ImageDeferred}, {Image: "y", Cause: apply.ImageBlocked}}
	return []transitionRow{
		{
			"images are missing", refusedForImage, ImagesChecked{Next: v2, Missing: missing}, asObservation,
			func(s *store.State) {
				s.Images = store.Images{
					DaemonSets: []string{"a"}, For: v2, Missing: []string{"x", "y"}, Deferred: true, Blocked: true,
				}
			},
		},
		{
			"all images have come", refusedForImage, ImagesChecked{Next: v2}, asObservation,
			func(s *store.State) {
				s.Images.For = v2
				s.Rejected = store.Rejection{}
			},
		},
		{
			"images lift no other rejection",
			func(s *store.State) {
				s.Rejected = store.Rejection{Release: v2, Reason: store.Failed, Problems: recorded(problem.Unhealthy)}
			},
			ImagesChecked{Next: v2}, asObservation,
			func(s *store.State) { s.Images.For = v2 },
		},
		{
			"a prefetch fails", nil, PrefetchFailed{Problems: found(problem.ApplyFailed)}, asObservation,
			func(s *store.State) { s.Images.Problems = recorded(problem.ApplyFailed) },
		},
		{
			"DaemonSets change", refusedForImage, DaemonSetsChanged{DaemonSets: []string{"b"}}, asBestEffort,
			func(s *store.State) { s.Images.DaemonSets = []string{"b"} },
		},
		{
			"DaemonSets are inherited", refusedForImage, DaemonSetsInherited{DaemonSets: []string{"b"}}, asObservation,
			func(s *store.State) { s.Images.DaemonSets = []string{"a", "b"} },
		},
	}
}
