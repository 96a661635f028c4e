package reconcile

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/agent/internal/content"
	"github.com/tender-edge/tender/agent/internal/history"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

// run is one pass over a release, as history and metrics see it.
type run struct {
	*scope
	// action has the release as its render has turned out, once that is loaded.
	action    policy.Action
	mode      apply.Mode
	startedAt time.Time
	// release is zero for a repair of single objects.
	release content.Release
	// stateAtStart and rendering are from the run's start, since the run's steps and a reload change them.
	stateAtStart store.State
	rendering    render.Settings
}

func newRun(s *scope, action policy.Action, mode apply.Mode) *run {
	return &run{
		scope: s, action: action, mode: mode, startedAt: time.Now(),
		stateAtStart: s.state(), rendering: s.settings().Rendering(),
	}
}

// valueSums is empty for a repair and a rollback, whose releases have their sums in the state.
func (r *run) valueSums() store.ValueSums {
	if r.mode == apply.Repair || r.mode == apply.Rollback {
		return ""
	}
	return policy.SumValues(r.action.Release, r.rendering, r.Env.SumValue)
}

// hasBegun reports whether the run's release is the bundle's attempt.
func (r *run) hasBegun() bool { return r.state().Attempt.Release == r.action.Release }

func (r *run) describe(outcome policy.Outcome, result apply.Result, err error) *history.Run {
	kind := history.KindOf(r.mode)
	if r.action.Verb == policy.DryRunDeploy {
		kind = history.DryRunKind
	}
	record := history.NewRun(kind, outcome, r.startedAt, result, err)
	revision, _ := r.bundle.Revision(r.action.Release.Digest) // without it, the run has no version
	record.SetRelease(r.action.Release, revision.Version, r.release.Skipped)
	if r.mode != apply.Repair {
		record.ChangedValues = policy.ChangedValues(r.stateAtStart, r.action.Release, r.valueSums())
	}
	if result.Evidence != nil {
		r.addEvidence(record, result.Evidence)
	}
	return record
}

func (r *run) addEvidence(record *history.Run, evidence *apply.Evidence) {
	sealed, err := status.SealEvidence(r.Env.Renders, evidence)
	if err != nil {
		r.bundle.Log.Warn("cannot store the seal key, so the evidence may be unreadable after a restart", "error", err)
	}
	record.SealedEvidence = sealed
	record.HasOutput = evidence.HasOutput()
}

func (r *run) count(record *history.Run) {
	repaired := 0
	if record.HasWritten {
		repaired = record.Counts[string(apply.Repaired)]
	}
	r.Env.Meter.Run(r.bundle.Name, record.Kind, record.Outcome, time.Since(r.startedAt), repaired)
}

func (r *run) addToHistory(record *history.Run) {
	if !record.HasWritten && r.tellsNothingNew(record) {
		return
	}
	if history.Add(r.Env.Store, r.bundle.Bundle, record) && record.Outcome == string(policy.OutcomeSucceeded) {
		r.logSuccess(record)
	}
}

// tellsNothingNew is for a run that has not written.
func (r *run) tellsNothingNew(record *history.Run) bool {
	outcome := policy.Outcome(record.Outcome)
	if outcome == policy.OutcomeInterrupted && !r.hasBegun() {
		return true
	}
	if r.action.Verb != policy.Repair {
		return false
	}
	// History may have repairs of other objects between two tries of one that keeps failing, so ask the state.
	known := r.state().Check.Unrepaired
	found := record.Problems[:min(len(known), len(record.Problems))]
	return outcome == policy.OutcomeSucceeded || (len(known) > 0 && policy.SameProblems(known, found))
}

var successMessages = map[policy.Verb]string{
	policy.Deploy: "applied", policy.RollBack: "rolled back", policy.Repair: "repaired",
	policy.DryRunDeploy: "dry run passed",
}

func (r *run) logSuccess(record *history.Run) {
	took := time.Since(r.startedAt).Round(time.Millisecond)
	log := r.bundle.Log.With("digest", record.Digest, "version", record.Version, "took", took.String())
	for _, action := range slices.Sorted(maps.Keys(record.Counts)) {
		log = log.With(action, record.Counts[action])
	}
	if len(record.Results) == 1 && r.action.Verb == policy.Repair {
		log = log.With("object", record.Results[0].Object)
	}
	if len(record.Managers) > 0 {
		log = log.With("changedBy", strings.Join(record.Managers, ", "))
	}
	if len(record.Skipped) > 0 && r.action.Verb == policy.Deploy {
		log = log.With("skippedFiles", record.Skipped)
	}
	log.Info(successMessages[r.action.Verb])
}
