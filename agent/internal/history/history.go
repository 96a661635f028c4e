// Package history records the runs that `tender history` shows.
package history

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// maxSkipped bounds the skipped files that a run names.
const maxSkipped = 100

// DryRunKind is the kind of a run under dryRun.
const DryRunKind = "dry-run"

// KindOf returns the kind of a sync's run.
func KindOf(mode apply.Mode) string {
	return map[apply.Mode]string{
		apply.Install: "install", apply.Update: "update", apply.Repair: "repair", apply.Rollback: "rollback",
	}[mode]
}

// IsWrite reports whether an action has changed an object.
func IsWrite(action apply.Action) bool {
	switch action {
	case apply.Created, apply.Updated, apply.Adopted, apply.Repaired, apply.Recreated, apply.Ran, apply.Deleted,
		apply.Released:
		return true
	default:
		return false
	}
}

// Run is a run on its way into the history.
type Run struct {
	store.Run
	Results    []store.Result
	HasWritten bool
	// SealedEvidence is nil for a run with no evidence. HasOutput says that it has text from a container.
	SealedEvidence []byte
	HasOutput      bool
}

// NewRun describes a run that has just ended.
func NewRun(kind string, outcome policy.Outcome, startedAt time.Time, result apply.Result, err error) *Run {
	now := clock.Timestamp()
	run := &Run{Run: store.Run{
		Kind: kind, Outcome: string(outcome), StartedAt: startedAt.UTC().Truncate(time.Second), FinishedAt: now,
		Counts: map[string]int{},
	}}
	if !errors.Is(err, context.Canceled) {
		run.Problems = policy.MergeProblems(nil, slices.Concat(fault.Problems(err), result.Warnings), now)
	}
	for _, o := range result.Objects {
		run.Results = append(run.Results, ResultOf(o))
		run.Counts[string(o.Action)]++
		run.HasWritten = run.HasWritten || (IsWrite(o.Action) && kind != DryRunKind)
		if o.Action == apply.Repaired {
			run.addManagers(o.Manager)
		}
	}
	return run
}

func (r *Run) addManagers(list string) {
	for manager := range strings.SplitSeq(list, ", ") {
		if manager != "" && !slices.Contains(r.Managers, manager) && len(r.Managers) < policy.MaxProblems {
			r.Managers = append(r.Managers, manager)
		}
	}
}

// SetRelease says which release the run was about. skipped are the files that its render has left out.
func (r *Run) SetRelease(release store.Release, version string, skipped []string) {
	r.Digest = release.Digest
	r.Values = release.Values
	r.Version = version
	r.Skipped = skipped[:min(len(skipped), maxSkipped)]
}

// ResultOf returns what happened to one object, as it is stored.
func ResultOf(o apply.Outcome) store.Result {
	return store.Result{
		Object: o.Object.String(), Action: string(o.Action), Message: o.Message, Manager: o.Manager,
		Warnings: o.Warnings,
	}
}

// Add records a run of a bundle, and reports whether it did. It leaves out a run that has written nothing
// and only repeats the last one, unless that is a release which has gone in.
func Add(db *store.Store, b *state.Bundle, run *Run) (isAdded bool) {
	mayRepeat := run.HasWritten || (run.Outcome == string(policy.OutcomeSucceeded) && run.Kind != DryRunKind)
	err := db.UpdateBestEffort(b.Name, func(tx *store.Tx) error {
		past, err := tx.Runs()
		if err != nil {
			return err
		}
		id, isRepeat := repeats(run.Run, past)
		isAdded = mayRepeat || !isRepeat
		if isAdded {
			id, err = tx.AddRun(run.Run, run.Results)
		}
		// A repeat renews the evidence, unless the pods have gone and only the earlier evidence has their logs.
		if err == nil && run.SealedEvidence != nil && (run.HasOutput || tx.Evidence(id) == nil) {
			err = tx.SetEvidence(id, run.SealedEvidence)
		}
		return err
	})
	if err != nil {
		b.Log.Error("cannot add the run to the history", "error", err)
	}
	return isAdded
}

// repeats reports whether a run is the last one over again, and returns that run's ID.
// Repairs are compared with repairs, and the rest apart.
func repeats(run store.Run, past []store.Run) (lastID uint64, _ bool) {
	repair := KindOf(apply.Repair)
	i := slices.IndexFunc(past, func(r store.Run) bool { return (r.Kind == repair) == (run.Kind == repair) })
	if i < 0 {
		return 0, false
	}
	last := past[i]
	isSameWork := last.Kind == run.Kind && last.Digest == run.Digest && last.Values == run.Values
	hasSameEnd := last.Outcome == run.Outcome && policy.SameProblems(last.Problems, run.Problems)
	hasSameCounts := run.Outcome != string(policy.OutcomeSucceeded) || maps.Equal(last.Counts, run.Counts)
	return last.ID, isSameWork && hasSameEnd && hasSameCounts
}
