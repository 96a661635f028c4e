package policy

import (
	"context"
	"errors"
	"slices"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/store"
)

// fault is what goes wrong in a sync.
type fault int

const (
	noFault fault = iota
	faultInvalid
	faultTransient
	faultUnhealthy
	faultStall
	faultPause
	faultOutage
	faultCrash
	faultNewRevision
)

// The faults that each stage of a sync can have. A fault that is listed twice is twice as likely.
var (
	faultsBeforeWriting = []fault{faultInvalid, faultInvalid, faultTransient, faultOutage, faultCrash}
	faultsAfterWriting  = []fault{
		faultUnhealthy, faultUnhealthy, faultUnhealthy, faultStall, faultStall, faultTransient, faultPause,
		faultOutage, faultCrash, faultNewRevision,
	}
	faultsWhilePruning = []fault{faultOutage, faultCrash, faultNewRevision}
)

// sync renders and applies a release, and records how that went.
func (b *simBundle) sync(action Action) (wasCancelled bool) {
	action.Release = b.render(action.Release)
	err := b.runStages(action)
	wasCancelled = errors.Is(err, context.Canceled)
	if !wasCancelled && !b.sim.isClusterDown {
		b.conclude(action, err)
	}
	b.schedule.Inspect.Shorten(DriftDebounce)
	return wasCancelled
}

// render finds out which of the site's values a new release reads.
func (b *simBundle) render(release store.Release) store.Release {
	switch {
	case render.Uses(release.Uses) != render.All:
		return release
	case b.usesValues:
		return NewRelease(release.Digest, b.settings.Rendering(), "colour")
	default:
		return NewRelease(release.Digest, b.settings.Rendering(), "")
	}
}

func (b *simBundle) runStages(action Action) error {
	if err := b.injectFault(faultsBeforeWriting, b.sim.faultPercent/4); err != nil {
		return err
	}
	if action.Verb == Deploy && b.state().Attempt.Release != action.Release {
		b.checkMayBegin(action.Release)
		b.memory.rejected = NoRelease
	}
	b.checkpoint(action, apply.Begun)
	b.write(action)
	b.checkpoint(action, apply.Written)
	b.checkSummary()
	if err := b.injectFault(faultsAfterWriting, b.sim.faultPercent); err != nil {
		return err
	}
	if action.Verb == Deploy && !slices.Contains(b.passed, action.Release) {
		b.passed = append(b.passed, action.Release)
	}
	if action.ChangesRelease() {
		b.isDegraded = false
	}
	b.sim.reachIf(b.state().IsReinstalling, reinstalled)
	b.checkpoint(action, apply.Succeeded)
	b.checkMayPrune(action.Release)
	b.checkNoWayBackPastForwardOnly()
	if err := b.injectFault(faultsWhilePruning, b.sim.faultPercent/8); err != nil {
		return err
	}
	b.checkpoint(action, apply.Finished)
	return nil
}

func (b *simBundle) checkpoint(action Action, step apply.Step) {
	b.apply(CheckpointReached{
		Action: action, Checkpoint: apply.Checkpoint{Step: step}, Settings: b.settings,
		AllowsMore: step == apply.Begun && b.sim.chance(20), Objects: 1, ClusterUID: b.sim.clusterUID,
		ForwardOnly: b.revision(action.Release.Digest).isForwardOnly, PruneLimits: "limits",
	})
}

func (b *simBundle) write(action Action) {
	b.checkMayWrite(action.Release)
	b.inCluster = action.Release
	if revision := b.revision(action.Release.Digest); revision.isForwardOnly {
		b.forwardOnly = max(b.forwardOnly, revision.number)
	}
}

// injectFault returns the error with which a sync ends, or nil if the sync goes on.
func (b *simBundle) injectFault(possible []fault, percent int) error {
	s := b.sim
	picked := noFault
	if s.chance(percent) {
		picked = possible[s.random.IntN(len(possible))]
	}
	switch picked {
	case faultInvalid:
		return syncError(apply.Invalid, problem.InvalidArtifact)
	case faultTransient:
		return syncError(apply.Transient, problem.ApplyFailed)
	case faultUnhealthy:
		b.isDegraded = true
		return syncError(apply.Failed, problem.Unhealthy)
	case faultStall:
		return syncError(apply.Stalled, problem.NodeUnavailable)
	case faultPause:
		return syncError(apply.Suspended, problem.Paused)
	case faultOutage:
		s.isClusterDown = true
		return syncError(apply.Transient, problem.ClusterUnreachable)
	case faultCrash:
		s.crash()
		return context.Canceled
	case faultNewRevision:
		b.publish()
		return context.Canceled
	default:
		return nil
	}
}

func syncError(class apply.Class, code string) error {
	return &apply.Error{Class: class, Problems: found(code)}
}

func (b *simBundle) conclude(action Action, err error) {
	end := SyncEnded{Action: action, Outcome: OutcomeOf(*b.state(), action, err, false)}
	if failed, hasFailed := errors.AsType[*apply.Error](err); hasFailed {
		end.Problems = failed.Problems
	}
	b.schedule.AfterSync(b.sim.instant(), b.settings, end, b.sim.now)
	if NeedsRollback(*b.state(), action, end.Outcome) {
		obstacle := RollbackObstacle(b.settings, *b.state(), action.Release)
		if obstacle == nil {
			b.beginRollback(end)
			return
		}
		b.sim.reachIf(b.state().Attempt.ForwardOnly, forwardOnlyStayed)
		end.Problems = append(end.Problems, obstacle)
	}
	if err == nil {
		end.Health = b.checkHealth()
	} else if b.state().Attempt.Release == action.Release {
		b.schedule.Inspect = backoff.Timer{}
	}
	b.apply(end)
	b.sim.reachIf(b.state().FinalRejection.Release != NoRelease, finalRejectionKept)
}

func (b *simBundle) beginRollback(end SyncEnded) {
	b.sim.reachIf(end.Outcome == OutcomeStalled, rolledBackStalled)
	if end.Outcome == OutcomeFailed {
		b.sim.reach(rolledBackFailed)
		b.memory.rejected = end.Action.Release
		b.memory.isByHand = false
	}
	b.apply(RollbackBegan{Release: end.Action.Release, Outcome: end.Outcome, Problems: end.Problems})
	delete(b.schedule.Retries, b.state().Good.Release)
}
