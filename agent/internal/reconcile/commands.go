package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/content"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// The methods in this file are for other goroutines. Each sends the reconciler an event or a request.
// A hold and a retry change the bundle's state first, so that they never wait for a sync.

// SyncOptions are the flags of `tender sync`.
type SyncOptions struct {
	// RequestedAt is when the person asked. What has been done since then is not done again.
	RequestedAt         time.Time
	NoWindow, RepairAll bool
}

// Sync does now what backoffs and intervals would put off. How that went is in the bundle's state.
func (r *Reconciler) Sync(ctx context.Context, options SyncOptions) {
	_ = r.inbox.Do(ctx, func(ctx context.Context) error { // it fails only if ctx or the bundle's life has ended
		r.schedule.Expedite(options.RequestedAt)
		// The loop may have looked for images since the request, but it does not wait for those that are missing.
		if len(r.state().Images.Missing) > 0 {
			r.schedule.Prefetch.Expire()
		}
		if options.RepairAll {
			r.schedule.Repair.Expire()
		}
		r.work(ctx, runOptions{timeout: sched.CommandTimeout, noWindow: options.NoWindow, repairAll: options.RepairAll})
		return nil
	})
}

// SyncOwnership does the repair that another bundle's outcome has made due, if there is one.
func (r *Reconciler) SyncOwnership(ctx context.Context) {
	if r.inbox.Has(view.OwnershipChanged) {
		r.Sync(ctx, SyncOptions{})
	}
}

// CheckNow has the bundle take over what is its own, and makes its health that of this moment, or else unknown.
func (r *Reconciler) CheckNow(ctx context.Context, noWindow bool) error {
	return r.inbox.Do(ctx, func(ctx context.Context) error {
		r.takeEvents()
		state := r.state()
		good := state.Good.Release
		if good != policy.NoRelease && !policy.HasAttempt(state) && !r.settings().IsDryRun() {
			r.execute(ctx, policy.Action{Verb: policy.Repair, Release: good}, runOptions{noWindow: noWindow})
		}
		r.execute(ctx, policy.Action{Verb: policy.Inspect}, runOptions{})
		return context.Cause(ctx)
	})
}

// SetHold is `tender hold`, or with the zero value `tender resume`.
func (r *Reconciler) SetHold(hold store.Hold) error {
	defer r.inbox.Notify(view.Recheck)
	if hold != (store.Hold{}) {
		r.bundle.Log.Info("put the bundle on hold", "for", hold.Until.Sub(hold.Since).String(), "reason", hold.Reason)
	}
	return r.bundle.Apply(policy.HoldChanged{Hold: hold})
}

// Retry forgets a rejection and the warnings about the cluster. It also overrules what the status says
// the bundle has stopped for: another agent, another site's objects, or a state that is older than the cluster.
func (r *Reconciler) Retry(ctx context.Context) error {
	defer r.inbox.Notify(view.InputsChanged)
	b := r.bundle
	r.Clusters.AcceptForeign(ctx, r.Site.Current(), b.Bundle)
	if state := b.State(); policy.IsStateOutdated(state) || policy.HasConflict(state.Check.Unrepaired) {
		r.inbox.Notify(view.StateAccepted)
	}
	if err := b.Apply(policy.RetryRequested{}); err != nil || !policy.HasConflict(b.State().Check.Unrepaired) {
		return err
	}
	return r.inbox.Do(ctx, func(context.Context) error { return r.Env.Store.Update(b.Name, clearContested) })
}

func clearContested(tx *store.Tx) error {
	inventory, err := tx.Inventory()
	if err != nil {
		return err
	}
	for i := range inventory {
		inventory[i].Contested = false
	}
	return tx.SetInventory(inventory)
}

// RollbackTarget returns the "to" of policy.PlanRollback for a bundle's state, or why there must be no rollback.
type RollbackTarget func(store.State) (string, error)

// To returns the target that `tender rollback --to` names, whatever the state.
func To(to string) RollbackTarget { return func(store.State) (string, error) { return to, nil } }

// RollBack goes to an earlier good release. It does not wait for the action that is under way.
func (r *Reconciler) RollBack(ctx context.Context, choose RollbackTarget) error {
	return r.inbox.Preempt(ctx, context.Canceled, func(ctx context.Context) error {
		target, err := r.beginRollback(ctx, choose)
		if err != nil {
			return err
		}
		r.executeRollback(ctx, target)
		state := r.state()
		if !policy.HasAttempt(state) || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		interrupted := []store.Problem{{Message: "the rollback was interrupted"}}
		why := slices.Concat(state.Check.Outage, state.Attempt.Problems, interrupted)[0]
		why.Hint = ""
		return problem.WithHint(errors.New("the rollback has not finished: "+fault.Text(why)),
			"check `tender status`; the daemon keeps trying, and `tender sync` tries again immediately")
	})
}

func (r *Reconciler) beginRollback(ctx context.Context, choose RollbackTarget) (store.Release, error) {
	to, err := choose(r.state())
	if err != nil {
		return policy.NoRelease, err
	}
	stored, err := r.bundle.Revisions()
	if err != nil {
		return policy.NoRelease, err
	}
	rollback, err := policy.PlanRollback(r.settings(), r.state(), stored, to)
	if err != nil {
		return policy.NoRelease, err
	}
	_, err = content.Load(ctx, r.bundle.Bundle, rollback.Target, content.TodaysKeys)
	if policy.IsDistrust(err) {
		// The revision may be that of a thief whose key has been revoked, so the hint must not advise signing it.
		cause := fault.First(err)
		err = problem.New(cause.Code, cause.Message).WithHint("choose another revision with --to; " +
			"`tender history " + r.bundle.Name + "` lists them, and `tender explain KeyWithdrawn` has more help")
	}
	if err != nil {
		return policy.NoRelease, fmt.Errorf("cannot roll back to %.19s: %w", rollback.Target.Digest, err)
	}
	return rollback.Target, r.bundle.Apply(rollback)
}

// executeRollback does nothing else that is due: a newer revision whose gate is open is the daemon's to start.
func (r *Reconciler) executeRollback(ctx context.Context, target store.Release) {
	clear(r.schedule.Retries)
	ctx, done := r.inbox.Interruptible(ctx)
	defer done()
	options := runOptions{timeout: sched.CommandTimeout, byHand: true}
	if !r.state().IsReinstalling {
		r.execute(ctx, policy.Action{Verb: policy.RollBack, Release: target}, options)
	}
	if r.state().IsReinstalling { // the action above may just have found that out
		r.execute(ctx, policy.Action{Verb: policy.Deploy, Release: target}, options)
	}
}

// Do runs a command on the reconciler's goroutine, so that no action of the bundle runs meanwhile.
// An urgent command cancels the action that is under way.
func (r *Reconciler) Do(ctx context.Context, isUrgent bool, command func(context.Context, Session) error) error {
	run := func(ctx context.Context) error { return command(ctx, Session{r}) }
	if isUrgent {
		return r.inbox.Preempt(ctx, context.Canceled, run)
	}
	return r.inbox.Do(ctx, run)
}

// Session is what a command may ask of the reconciler while it runs on the reconciler's goroutine.
type Session struct{ r *Reconciler }

// DeployConfirmed does what is due, now that a person has agreed to the deletes of the wanted release.
func (s Session) DeployConfirmed(ctx context.Context) {
	clear(s.r.schedule.Retries)
	s.r.work(ctx, runOptions{timeout: sched.CommandTimeout, confirmed: s.r.bundle.Wanted()})
}

// UpdateWatches ends the watches of kinds that have left the inventory.
func (s Session) UpdateWatches(ctx context.Context, engine cluster.Engine) error {
	_, err := s.r.watch.request(ctx, engine)
	return err
}
