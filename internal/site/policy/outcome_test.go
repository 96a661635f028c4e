package policy

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

func TestOutcomeOf(t *testing.T) {
	deploy := Action{Verb: Deploy, Release: v2}
	invalid := syncError(apply.Invalid, problem.ApplyFailed)
	for name, c := range map[string]struct {
		err                     error
		beforeBegun, afterBegun Outcome
	}{
		"no error":          {nil, OutcomeSucceeded, OutcomeSucceeded},
		"invalid manifests": {invalid, OutcomeRefused, OutcomeFailed},
		"an untrusted key":  {problem.New(problem.Untrusted, ""), OutcomeRefused, OutcomeFailed},
		"a crash":           {syncError(apply.Failed, problem.Unhealthy), OutcomeFailed, OutcomeFailed},
		"a missing node":    {syncError(apply.Stalled, problem.NodeUnavailable), OutcomeStalled, OutcomeStalled},
		"a busy server":     {syncError(apply.Transient, problem.ApplyFailed), OutcomeInterrupted, OutcomeInterrupted},
		"a paused object":   {syncError(apply.Suspended, problem.Paused), OutcomeInterrupted, OutcomeInterrupted},
		"an outdated state": {syncError(apply.Invalid, problem.StateOutdated), OutcomeRefused, OutcomeInterrupted},
		"a panic":           {problem.New(problem.InternalError, ""), OutcomeInterrupted, OutcomeInterrupted},
		"a lost blob":       {fs.ErrNotExist, OutcomeInterrupted, OutcomeInterrupted},
	} {
		assert.Equal(t, c.beforeBegun, OutcomeOf(syncedStateWith(), deploy, c.err, false), name)
		assert.Equal(t, c.afterBegun, OutcomeOf(syncedStateWith(attemptingV2), deploy, c.err, false), name)
	}

	begun := syncedStateWith(attemptingV2)
	assert.Equal(t, OutcomeInterrupted, OutcomeOf(begun, deploy, invalid, true))
	assert.Equal(t, OutcomeRefused, OutcomeOf(begun, Action{Verb: DryRunDeploy, Release: v2}, invalid, false))
}

func TestProvenanceRecordsEachAttemptOnce(t *testing.T) {
	checkpoint := func(release store.Release, step apply.Step) Event {
		return CheckpointReached{
			Action: Action{Verb: Deploy, Release: release}, Checkpoint: apply.Checkpoint{Step: step},
			Settings: newBundle("app"), Origin: store.Origin{StartedAt: noon},
		}
	}
	rollBack := func(outcome Outcome) Event {
		return RollbackBegan{Release: v2, Outcome: outcome, Problems: found(problem.Unhealthy)}
	}
	promote := checkpoint(v2, apply.Succeeded)
	supersede := checkpoint(v3, apply.Begun)
	attest := FailureAttested{}
	for name, c := range map[string]struct {
		events []Event
		want   []Outcome
	}{
		"promoted":                {[]Event{checkpoint(v2, apply.Written), promote}, []Outcome{OutcomeSucceeded}},
		"rolled back":             {[]Event{rollBack(OutcomeFailed)}, []Outcome{OutcomeFailed}},
		"stalled":                 {[]Event{rollBack(OutcomeStalled)}, []Outcome{OutcomeStalled}},
		"superseded":              {[]Event{supersede}, []Outcome{OutcomeInterrupted}},
		"failed, then superseded": {[]Event{attest, attest, supersede}, []Outcome{OutcomeFailed}},
		"failed, then promoted":   {[]Event{attest, promote}, []Outcome{OutcomeFailed, OutcomeSucceeded}},
	} {
		var outcomes []Outcome
		state := syncedStateWith()
		for _, event := range append([]Event{checkpoint(v2, apply.Begun)}, c.events...) {
			after := Transition(state, event, noon)
			if outcome := AttemptOutcome(state, after); outcome != "" {
				outcomes = append(outcomes, outcome)
			}
			state = after
		}
		assert.Equal(t, c.want, outcomes, name)
	}
}
