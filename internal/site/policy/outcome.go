package policy

import (
	"errors"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

// Outcome is how a run has ended, as history and provenance show it.
type Outcome string

// The outcomes.
const (
	OutcomeSucceeded Outcome = "Succeeded"
	// OutcomeRefused wrote nothing.
	OutcomeRefused Outcome = "Refused"
	// OutcomeFailed is the release's own fault.
	OutcomeFailed Outcome = "Failed"
	// OutcomeStalled lacked an image or a node.
	OutcomeStalled Outcome = "Stalled"
	// OutcomeInterrupted says nothing about the release.
	OutcomeInterrupted Outcome = "Interrupted"
)

// OutcomeOf classifies the error of a sync.
func OutcomeOf(state store.State, action Action, err error, wasCancelled bool) Outcome {
	hasBegun := state.Attempt.Release == action.Release
	outcome := classify(err)
	switch {
	case err == nil:
		return OutcomeSucceeded
	case wasCancelled:
		return OutcomeInterrupted
	case hasBegun && problem.Is(err, problem.StateOutdated):
		return OutcomeInterrupted // to fail would roll back, and so undo even more
	case hasBegun && outcome == OutcomeRefused && action.Verb != DryRunDeploy:
		return OutcomeFailed // an earlier try has written
	default:
		return outcome
	}
}

func classify(err error) Outcome {
	if failed, ok := errors.AsType[*apply.Error](err); ok {
		switch failed.Class {
		case apply.Invalid:
			return OutcomeRefused
		case apply.Failed:
			return OutcomeFailed
		case apply.Stalled:
			return OutcomeStalled
		default:
			return OutcomeInterrupted
		}
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Code != problem.InternalError {
		return OutcomeRefused // by verifying, unpacking or rendering
	}
	return OutcomeInterrupted
}

// AttemptOutcome returns how the attempt of one state has ended in the next, or "" if provenance needs no record.
func AttemptOutcome(before, after store.State) Outcome {
	was := before.Attempt
	is := after.Attempt
	isRejected := after.Rejected.Release == was.Release
	switch {
	case was.Origin == store.Origin{}: // it has written nothing
		return ""
	case is.Origin == was.Origin && is.Release == was.Release:
		if is.Attested && !was.Attested {
			return OutcomeFailed
		}
		return ""
	case is.Release == NoRelease && after.Good.Release == was.Release:
		return OutcomeSucceeded
	case was.Attested:
		return ""
	case isRejected && after.Rejected.Reason == store.Failed:
		return OutcomeFailed
	case isRejected && after.Rejected.Reason == store.Stalled:
		return OutcomeStalled
	default:
		return OutcomeInterrupted
	}
}
