package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/content"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/peers"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// driftRepairer repairs single objects that have drifted.
type driftRepairer struct {
	*scope
	limiter driftLimiter
	// changed gets a value with each ObjectChanged event.
	changed <-chan struct{}
}

// baseline is a release by which single objects are repaired.
type baseline struct {
	release store.Release
	role    apply.Role
}

// baselines returns the releases that the cluster's objects come from. The last one covers the most objects.
func baselines(state store.State) []baseline {
	good := state.Good.Release
	attempt := state.Attempt.Release
	switch {
	case attempt == policy.NoRelease && good == policy.NoRelease:
		return nil
	case attempt == policy.NoRelease:
		return []baseline{{good, apply.OnlyRelease}}
	case good == policy.NoRelease, good == attempt:
		return []baseline{{attempt, apply.IncomingRelease}}
	default:
		return []baseline{{attempt, apply.IncomingRelease}, {good, apply.OutgoingRelease}}
	}
}

func (d *driftRepairer) problems() []*problem.Problem { return d.limiter.problems(d.bundle.Name) }

// repair repairs the objects that have drifted, and no others. It returns the inventory after that.
func (d *driftRepairer) repair(
	ctx context.Context, engine cluster.Engine, request apply.Request,
) ([]apply.Entry, error) {
	state := d.state()
	releases := baselines(state)
	// By a state that may be from a backup, a later release would look like drift.
	isChecked := d.isStateChecked && !state.IsCopy
	if len(releases) == 0 || !isChecked || request.Watch == nil || d.settings().Drift == apply.IgnoreDrift {
		return request.Inventory, nil
	}
	request.Role = releases[len(releases)-1].role
	suspects, err := engine.Suspects(ctx, request)
	if err != nil {
		return nil, err
	}
	due := d.limiter.due(suspects, time.Now())
	for i := 0; i < len(releases) && len(due) > 0; i++ {
		request.Role = releases[i].role
		if due, err = d.repairBy(ctx, engine, &request, releases[i].release, due); err != nil {
			return nil, err
		}
	}
	d.limiter.record(due, nil, time.Now()) // no release has a manifest for these
	return request.Inventory, nil
}

// repairBy repairs those of the suspects that come from a release, and returns the others.
// It keeps the request's inventory up to date.
func (d *driftRepairer) repairBy(
	ctx context.Context, engine cluster.Engine, request *apply.Request, release store.Release, due []apply.Suspect,
) (left []apply.Suspect, err error) {
	ids := make([]apply.ID, len(due))
	for i, suspect := range due {
		ids[i] = suspect.Object
	}
	run := newRun(d.scope, policy.Action{Verb: policy.Repair, Release: release}, apply.Repair)
	others := d.Peers.For(d.bundle, peers.Options{Since: d.pollsSince})
	checkpoints := &checkpointer{run: run, peers: others}
	request.Namespace = release.Namespace
	request.Peers = others
	request.Save = func(checkpoint apply.Checkpoint) error {
		request.Inventory = checkpoint.Inventory
		return checkpoints.save(ctx, checkpoint)
	}
	var result apply.Result
	if request.Manifests, err = content.Pick(ctx, d.bundle.Bundle, release, ids); err == nil {
		result, err = engine.Repair(ctx, *request, ids)
	}
	if ctx.Err() != nil || problem.Is(err, problem.ClusterUnreachable) {
		return nil, cmp.Or(err, ctx.Err())
	}
	if result.Restored {
		d.recordRestore(false)
	}
	handled, left := partition(due, result.Objects)
	d.conclude(run, handled, result, err)
	return left, nil
}

// partition tells the suspects that have an outcome from the others.
func partition(suspects []apply.Suspect, outcomes []apply.Outcome) (handled, left []apply.Suspect) {
	isHandled := map[apply.ID]bool{}
	for _, outcome := range outcomes {
		isHandled[outcome.Object] = true
	}
	for _, suspect := range suspects {
		if isHandled[suspect.Object] {
			handled = append(handled, suspect)
		} else {
			left = append(left, suspect)
		}
	}
	return handled, left
}

func (d *driftRepairer) conclude(run *run, handled []apply.Suspect, result apply.Result, err error) {
	isUnchanged := func(o apply.Outcome) bool { return o.Action == apply.Unchanged }
	result.Objects = slices.DeleteFunc(result.Objects, isUnchanged)
	isNews := d.limiter.record(handled, result.Objects, time.Now())
	record := run.describe(policy.OutcomeOf(d.state(), run.action, err, false), result, err)
	if record.HasWritten || err != nil {
		run.count(record)
	}
	if isNews {
		run.addToHistory(record)
		d.trim()
	}
	d.schedule.AfterDriftRepair(backoff.Now(), d.settings(), err != nil, record.HasWritten)
	repaired := policy.DriftRepaired{Problems: fault.Problems(err), Warnings: result.Warnings}
	for _, suspect := range handled {
		repaired.Objects = append(repaired.Objects, suspect.Object.String())
	}
	d.bundle.Observe(repaired)
}

// repairerInSync is the apply.Repairer of a sync that waits. It runs inside that sync, on the reconciler's goroutine.
type repairerInSync struct {
	drift  *driftRepairer
	watch  *watch
	engine cluster.Engine
	// wake ends the wait of an object whose repairs are throttled.
	wake *time.Timer
}

// Drifted implements apply.Repairer.
func (r *repairerInSync) Drifted() <-chan struct{} { return r.drift.changed }

// Repair implements apply.Repairer.
func (r *repairerInSync) Repair(ctx context.Context, inventory func() []apply.Entry) ([]apply.Entry, error) {
	b := r.drift.bundle
	if b.Reconciler.Take(view.ObjectChanged) == 0 {
		return nil, nil
	}
	request, err := r.watch.request(ctx, r.engine)
	if err != nil {
		return nil, err
	}
	request.Inventory = inventory()
	defer b.Activity.SetSyncProgress(b.Activity.SyncProgress())
	before := b.Version()
	repaired, err := r.drift.repair(ctx, r.engine, request)
	if r.wake != nil {
		r.wake.Stop()
	}
	if at := r.drift.limiter.wakeAt(time.Now()); !at.IsZero() {
		r.wake = time.AfterFunc(time.Until(at), func() { b.Notify(view.HealthChanged | view.ObjectChanged) })
	}
	if b.Version() == before {
		return nil, err
	}
	return repaired, err
}
