package reconcile

import (
	"context"
	"errors"
	"io/fs"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/content"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/peers"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/failpoint"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// syncer does the actions that sync a whole release: Deploy, RollBack, Repair and DryRunDeploy.
type syncer struct {
	*scope
	watch      *watch
	drift      *driftRepairer
	prefetcher *prefetcher
}

// sync renders and syncs a release, and records how that went. It returns an error only for an outage.
func (s *syncer) sync(ctx context.Context, engine cluster.Engine, action policy.Action, options runOptions) error {
	s.bundle.Activity.SetChangingRelease(action.ChangesRelease())
	defer s.finish(s.state())
	run := newRun(s.scope, action, modeOf(s.state(), action))
	if action.ChangesRelease() {
		s.pollsSince = run.startedAt
	}
	others := s.peersOf(run, options)

	var result apply.Result
	// A release that panics gets a backoff of its own, while the good one is still repaired.
	err := fault.Recover(s.bundle.Log, func() error {
		request, err := s.prepare(ctx, engine, run, others, options)
		if err == nil && action.Verb == policy.Deploy && !run.hasBegun() {
			err = s.prefetcher.checkBeforeDeploy(ctx, engine, run.release, options)
		}
		if err == nil {
			result, err = engine.Sync(ctx, request)
		}
		return err
	})
	switch {
	case errors.Is(err, apply.ErrPresent):
		// Something runs here after all, so the window counts.
		s.bundle.Observe(policy.FirstInstallChanged{IsFirstInstall: false})
		return nil
	case errors.Is(err, errImagesMissing), errors.Is(err, errAppHold):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		s.bundle.Fetcher.PollSoon() // a blob was lost
	}
	s.addOutdatedHint(err)

	outcome := policy.OutcomeOf(s.state(), run.action, err, ctx.Err() != nil)
	record := run.describe(outcome, result, err)
	run.count(record)
	run.addToHistory(record) // before a rollback is recorded, so that a power cut cannot lose the evidence
	if ctx.Err() != nil || problem.Is(err, problem.ClusterUnreachable) {
		return err
	}
	s.conclude(ctx, run, result, policy.SyncEnded{
		Action: run.action, Outcome: outcome, Problems: fault.Problems(err), Warnings: result.Warnings,
		HeldFor: others.HeldFor(),
	})
	return nil
}

// finish comes after every sync, however it has ended. before is the state that it began with.
func (s *syncer) finish(before store.State) {
	// The other bundles look again once a release has gone in, or has gone out again.
	after := s.state()
	if !policy.HasAttempt(after) && (policy.HasAttempt(before) || before.Good.Release != after.Good.Release) {
		s.Site.Current().NotifyPeers(s.bundle.Name)
	}
	s.bundle.Activity.SetChangingRelease(false)
	s.trim()
	if !s.Env.IsOneShot {
		// The next inspection follows the new inventory, and finds what has drifted meanwhile.
		s.schedule.Inspect.Shorten(policy.DriftDebounce)
	}
}

func modeOf(state store.State, action policy.Action) apply.Mode {
	isDryRunOfGood := action.Verb == policy.DryRunDeploy && action.Release == state.Good.Release
	switch {
	case action.Verb == policy.RollBack:
		return apply.Rollback
	case action.Verb == policy.Repair, isDryRunOfGood:
		return apply.Repair
	default:
		return policy.ForwardMode(state, false)
	}
}

func (s *syncer) peersOf(run *run, options runOptions) *peers.Peers {
	action := run.action
	return s.Peers.For(s.bundle, peers.Options{
		Since: s.pollsSince, Digest: action.Release.Digest, IsConfirmed: options.confirmed == action.Release,
		IsPreview: action.Verb == policy.DryRunDeploy, ByHand: options.byHand, NoWindow: options.noWindow,
		GoesForward:  run.mode == apply.Install || run.mode == apply.Update,
		HasBegun:     func() bool { return action.Verb == policy.Deploy && run.hasBegun() },
		MindsOwnNext: action.Verb == policy.Repair && s.Site.Current().Desired.Removal(s.bundle.Name) == nil,
	})
}

// prepare loads the run's release, and returns the request that syncs it.
func (s *syncer) prepare(
	ctx context.Context, engine cluster.Engine, run *run, others *peers.Peers, options runOptions,
) (request apply.Request, err error) {
	isResumed := run.hasBegun()
	if err := s.load(ctx, run); err != nil {
		return request, err
	}
	action := run.action
	// A resync, a retry and what a person asks for believe no cache.
	isFirstRepair := action.Verb == policy.Repair && s.schedule.Repair.SetAt.IsZero() && options.timeout == 0
	if isFirstRepair || action.Verb == policy.Deploy {
		request, err = s.watch.request(ctx, engine)
	} else {
		request, err = s.requests.Base()
	}
	if err != nil {
		return request, err
	}
	policy.MarkUnknownOrigins(s.state(), request.Inventory)
	s.requests.AddRelease(ctx, &request, run.release, run.mode)
	request.Peers = others
	request.GatherEvidence = true
	request.InventoryCheck = s.inventoryCheck(action, options)
	if options.repairAll {
		request.Drift = apply.RepairDrift
	}
	if action.ChangesRelease() && !s.Env.IsOneShot {
		request.Repairer = &repairerInSync{drift: s.drift, watch: s.watch, engine: engine}
	}
	checkpoints := newCheckpointer(run, others, request.Inventory)
	if action.Verb == policy.Deploy && !isResumed && !run.hasBegun() && !options.byHand {
		checkpoints.apps = new(newAppGuard(s.scope, engine))
	}
	request.OnEvent = checkpoints.onEvent
	request.Save = func(checkpoint apply.Checkpoint) error { return checkpoints.save(ctx, checkpoint) }

	switch action.Verb {
	case policy.DryRunDeploy:
		request.DryRun = s.settings().DryRun
	case policy.Deploy:
		err = s.addDeployGuards(ctx, &request, run, options)
	}
	return request, err
}

func (s *syncer) load(ctx context.Context, run *run) (err error) {
	state := s.state()
	trust := content.TodaysKeys
	if run.mode == apply.Repair || (state.IsReinstalling && run.action.Release == state.Good.Release) {
		trust = content.OnceVerified
	}
	run.release, err = content.LoadAndRecache(ctx, s.bundle.Bundle, run.action.Release, trust)
	if err != nil {
		return err
	}
	run.action.Release = run.release.ID
	if run.mode == apply.Install {
		run.mode = policy.ForwardMode(state, run.release.Stage.IsUpgrade)
	}
	return nil
}

// addDeployGuards adds the checks that stop a release before its first write.
func (s *syncer) addDeployGuards(ctx context.Context, request *apply.Request, run *run, options runOptions) error {
	state := s.state()
	release := run.action.Release
	request.FirstTriedAt = policy.FirstTriedAt(state, release)
	request.OnlyIfAbsent = policy.SkipsWindow(s.Site.Current().Snapshot(options.noWindow), s.settings())
	if run.hasBegun() {
		return nil
	}
	request.StopForLocalDrops = release.Digest == state.Good.Release.Digest
	return s.requests.CheckLocalScaling(ctx)
}

// inventoryCheck says what the sync must check before it writes, since the state folder may be from a backup.
func (s *syncer) inventoryCheck(action policy.Action, options runOptions) apply.InventoryCheck {
	state := s.state()
	if options.byHand || action.Verb == policy.DryRunDeploy || (s.isStateChecked && !state.IsCopy) {
		return apply.InventoryCheck{}
	}
	return policy.InventoryCheckFor(s.settings(), state, action.Release, s.isWantedCurrent())
}

// isWantedCurrent reports whether the wanted revision has been confirmed since the daemon started:
// by the config, by an answer of its source, or by an import.
func (s *syncer) isWantedCurrent() bool {
	settings := s.settings()
	switch {
	case s.hasImported:
		return true
	case settings.Delivery.Channel != "":
		return s.Feeds.Poller(settings.Delivery.Channel).IsCurrent()
	case settings.Ref.Digest != "":
		return true
	default:
		return s.bundle.Activity.LastPoll().Succeeded && s.state().Poll.Deferred == ""
	}
}

// addOutdatedHint gives the way out of a StateOutdated, which the engine cannot know.
func (s *syncer) addOutdatedHint(err error) {
	if failed, ok := errors.AsType[*apply.Error](err); ok && failed.Problems[0].Code == problem.StateOutdated {
		failed.Problems[0].Hint = "wait until the site gets the newest revision from the source or an import; " +
			"to apply the stored revision anyway, run `tender retry " + s.bundle.Name + "`"
	}
}

// conclude puts the end of a sync in the state and the schedule, or starts a rollback.
func (s *syncer) conclude(ctx context.Context, run *run, result apply.Result, end policy.SyncEnded) {
	if result.Restored {
		s.recordRestore(false)
	}
	s.schedule.AfterSync(backoff.Now(), s.settings(), end, run.startedAt)
	if policy.NeedsRollback(s.state(), end.Action, end.Outcome) {
		if obstacle := s.rollbackObstacle(ctx, end.Action.Release); obstacle != nil {
			end.Problems = append(end.Problems, obstacle)
		} else if s.beginRollback(end) {
			return
		}
	}
	if result.Health != "" {
		s.drift.limiter.recordFullSync(result.Objects)
		end.Health = &policy.HealthReport{
			At: clock.Timestamp(), Health: result.Health, Unhealthy: result.Unhealthy, Drift: s.drift.problems(),
		}
		s.schedule.AfterHealthCheck(backoff.Now(), s.settings(), result.Health)
	} else if end.Outcome != policy.OutcomeSucceeded && end.Action.Verb != policy.DryRunDeploy && run.hasBegun() {
		s.schedule.Inspect = backoff.Timer{} // the release has written, and nobody has judged its health
	}
	s.bundle.Observe(end)

	if attempt := s.state().Attempt; attempt.Failed && !attempt.Attested {
		if err := s.bundle.Apply(policy.FailureAttested{}); err != nil {
			s.bundle.Log.Error("cannot record the provenance", "error", err)
		}
	}
}

// rollbackObstacle adds to policy's reasons a good release that does not verify under today's keys, or cannot be read.
func (s *syncer) rollbackObstacle(ctx context.Context, failed store.Release) *problem.Problem {
	state := s.state()
	if obstacle := policy.RollbackObstacle(s.settings(), state, failed); obstacle != nil {
		return obstacle
	}
	if _, err := content.Load(ctx, s.bundle.Bundle, state.Good.Release, content.TodaysKeys); err != nil {
		return policy.NotRolledBack("the last good revision cannot be used: " + fault.First(err).Message)
	}
	return nil
}

func (s *syncer) beginRollback(end policy.SyncEnded) (hasBegun bool) {
	began := policy.RollbackBegan{Release: end.Action.Release, Outcome: end.Outcome, Problems: end.Problems}
	if err := s.bundle.Apply(began); err != nil {
		s.bundle.Log.Error("cannot record the rollback", "error", err)
		return false
	}
	delete(s.schedule.Retries, s.state().Good.Release)
	failpoint.Rejected.Reach()
	return true
}
