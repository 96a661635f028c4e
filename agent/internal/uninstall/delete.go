// Package uninstall deletes outside a sync: `tender prune`, `tender remove`, and a channel's removal of a bundle.
package uninstall

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/history"
	"github.com/tender-edge/tender/agent/internal/peers"
	"github.com/tender-edge/tender/agent/internal/reconcile"
	"github.com/tender-edge/tender/agent/internal/request"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

// Delete serves `tender prune` and `tender remove`.
func Delete(
	ctx context.Context, parts reconcile.Parts, site *supervisor.Generation, request control.Request,
) (control.Deletion, error) {
	d := &deletion{Parts: parts, command: request, byHand: true}
	return d.serve(ctx, site)
}

func (d *deletion) serve(ctx context.Context, site *supervisor.Generation) (control.Deletion, error) {
	request := d.command
	name := request.Name
	var result apply.Result
	err := fault.Recover(d.Env.Log, func() (err error) {
		if (request.Verb == control.Remove || policy.IsRemoved(site.State(name))) && site.IsOrphan(name) {
			result, err = d.runOnOrphan(ctx, desired.Unconfigured(name))
		} else {
			result, err = d.runOnConfigured(ctx, site)
		}
		return err
	})

	reply := control.Deletion{
		Deletion: status.Deletion{Name: name, DryRun: request.DryRun, Objects: []status.Result{}},
		Deleted:  []apply.ID{},
	}
	for _, o := range result.Objects {
		reply.Objects = append(reply.Objects, status.Result(history.ResultOf(o)))
		if o.Action == apply.Deleted {
			reply.Deleted = append(reply.Deleted, o.Object)
		}
	}
	return reply, fault.ExplainUnrecorded(err)
}

// deletion is one prune or removal.
type deletion struct {
	reconcile.Parts
	command control.Request
	byHand  bool
	// precondition, if set, is asked once the deletion's turn has come.
	precondition func() error

	bundle   *view.Bundle
	isOrphan bool
	// isUninstall is a removal, or a prune of what a removal has held back.
	isUninstall bool
	// session is set for a configured bundle, except in a dry run.
	session reconcile.Session
	// peers are those of the last request.
	peers *peers.Peers
}

func (d *deletion) runOnConfigured(ctx context.Context, site *supervisor.Generation) (result apply.Result, err error) {
	if d.bundle, err = site.Find(d.command.Name); err != nil {
		return result, err
	}
	d.isUninstall = d.command.Verb == control.Remove
	if d.command.DryRun {
		return d.run(ctx)
	}
	// A prune that cannot go on must not first wait for the very release that it is refused for.
	if err := d.check(); err != nil {
		return result, err
	}
	reconciler := site.Workers(d.bundle.Name).Reconciler
	err = reconciler.Do(ctx, d.isUninstall, func(ctx context.Context, session reconcile.Session) (err error) {
		if err := d.checkPrecondition(); err != nil {
			return err
		}
		d.session = session
		result, err = d.run(ctx)
		return err
	})
	return result, err
}

func (d *deletion) runOnOrphan(ctx context.Context, settings *desired.Bundle) (result apply.Result, err error) {
	run := func(ctx context.Context) error {
		if err := d.checkPrecondition(); err != nil {
			return err
		}
		opened, err := state.Open(d.Env, d.Site.Current().Desired.Name(), settings)
		if err != nil {
			return err
		}
		d.bundle = view.NewIdleBundle(d.Env, opened)
		d.isOrphan = true
		d.isUninstall = d.command.Verb == control.Remove || policy.IsRemoved(opened.State())
		result, err = d.run(ctx)
		return err
	}
	if d.command.DryRun {
		err = run(ctx)
	} else {
		err = d.Orphans.Do(ctx, run)
	}
	return result, err
}

func (d *deletion) checkPrecondition() error {
	if d.precondition == nil {
		return nil
	}
	return d.precondition()
}

func (d *deletion) check() error {
	if d.isOrphan && d.Site.Current().Bundle(d.bundle.Name) != nil {
		return fault.ErrReplaced
	}
	if err := policy.CheckNotDryRun(d.bundle.Settings()); err != nil && !d.command.DryRun {
		return err
	}
	if d.isUninstall {
		return nil
	}
	return policy.CheckPrune(d.bundle.Name, d.bundle.State())
}

func (d *deletion) run(ctx context.Context) (apply.Result, error) {
	startedAt := time.Now()
	if err := d.check(); err != nil {
		return apply.Result{}, err
	}
	if d.command.Forget {
		return d.forget()
	}
	engine, err := d.Clusters.ConnectBundle(ctx, d.Site.Current(), d.bundle.Bundle)
	if err != nil {
		return apply.Result{}, err
	}
	request, err := d.request(startedAt)
	if err != nil {
		return apply.Result{}, err
	}
	isConfirmation := !d.isUninstall && policy.AwaitsConfirmation(d.bundle.State().RejectionOf(d.bundle.Wanted()))
	waiting := confirmation{builder: d.builder(), engine: engine, request: request, options: d.options()}
	switch {
	case d.command.DryRun && isConfirmation:
		return waiting.list(ctx)
	case d.command.DryRun:
		request.DryRun = apply.ClientDryRun
		return engine.Delete(ctx, request, d.options())
	case !isConfirmation:
		return d.delete(ctx, engine, request, startedAt)
	}

	confirmed, err := waiting.confirm(ctx, d.session)
	if err != nil || policy.HasAttempt(d.bundle.State()) {
		return apply.Result{Objects: confirmed}, err
	}
	if request, err = d.request(startedAt); err != nil {
		return apply.Result{}, err
	}
	result, err := d.delete(ctx, engine, request, startedAt)
	result.Objects = slices.Concat(confirmed, result.Objects)
	return result, err
}

func (d *deletion) builder() request.Builder {
	return request.Builder{Env: d.Env, Site: d.Site, Bundle: d.bundle.Bundle}
}

func (d *deletion) options() apply.DeleteOptions {
	isPrune := d.command.Verb == control.Prune
	options := apply.DeleteOptions{
		All: d.isUninstall, Data: d.command.Data, OverrideBundles: isPrune, Only: d.command.Only,
	}
	if isPrune {
		// A prune that finishes a removal goes no further than the removal did.
		options.Data = !d.isUninstall || d.bundle.State().RemovesData
	}
	return options
}

func (d *deletion) request(startedAt time.Time) (apply.Request, error) {
	state := d.bundle.State()
	request, err := d.builder().Base()
	d.peers = d.Peers.For(d.bundle, peers.Options{Digest: state.Wanted.Digest, Since: startedAt, ByHand: d.byHand})
	request.Peers = d.peers
	request.Save = d.save
	if d.isOrphan {
		request.As = cmp.Or(request.As, state.User) // an orphan keeps the rights that it was installed with
		request.Save = d.Orphans.CheckpointSaver(d.bundle.Name, request.Inventory)
	}
	return request, err
}

func (d *deletion) save(checkpoint apply.Checkpoint) error {
	left, _ := state.CountObjects(checkpoint.Inventory)
	deleted := policy.ObjectsDeleted{IsUninstall: d.isUninstall, Left: left, Pruned: checkpoint.Pruned}
	return d.bundle.Apply(deleted, state.WriteInventory(checkpoint.Inventory))
}

func (d *deletion) delete(
	ctx context.Context, engine cluster.Engine, request apply.Request, startedAt time.Time,
) (apply.Result, error) {
	b := d.bundle
	options := d.options()
	if d.isUninstall {
		if err := d.beginUninstall(ctx, engine, request, options.Data); err != nil {
			return apply.Result{}, err
		}
	}
	result, err := engine.Delete(ctx, request, options)
	verb := string(d.command.Verb)
	b.Log.Info(verb, "objects", len(result.Objects), "took", time.Since(startedAt).Round(time.Millisecond).String())
	if d.isOrphan {
		d.Env.GC.Collect()
		unrecorded := d.Orphans.SetWarnings(b.Name, result.Warnings)
		return result, cmp.Or(err, unrecorded)
	}

	outcome := policy.OutcomeSucceeded
	if err != nil {
		outcome = policy.OutcomeInterrupted
	}
	if run := history.NewRun(verb, outcome, startedAt, result, err); run.HasWritten {
		run.Digest = b.State().Wanted.Digest
		history.Add(d.Env.Store, b.Bundle, run)
	}
	b.Observe(policy.DeleteEnded{Warnings: result.Warnings})
	unwatched := d.session.UpdateWatches(ctx, engine)
	return result, cmp.Or(err, unwatched)
}

// beginUninstall stops the bundle's repairs, and lets its images go.
func (d *deletion) beginUninstall(
	ctx context.Context, engine cluster.Engine, request apply.Request, deletesData bool,
) error {
	err := d.bundle.Apply(policy.UninstallBegan{Settings: d.bundle.Settings(), DeletesData: deletesData})
	if noImages := d.builder().Prefetch(); err == nil && len(noImages.DaemonSets) > 0 {
		_, err = engine.PrefetchImages(ctx, request, noImages)
	}
	return err
}

// forget drops an orphan's records, and leaves its objects.
func (d *deletion) forget() (result apply.Result, err error) {
	name := d.bundle.Name
	if !d.isOrphan {
		return result, problem.Usage("cannot forget "+name+": the bundle is still in the config or a channel",
			"delete the bundle from the config or the channel first")
	}
	inventory, err := state.Inventory(d.Env.Store, name)
	if err != nil {
		return result, err
	}
	for _, entry := range inventory {
		result.Objects = append(result.Objects, apply.Outcome{Object: entry.ID(), Action: apply.Released})
	}
	if !d.command.DryRun {
		err = d.Env.Store.Update(name, (*store.Tx).Forget)
		d.Env.GC.Collect()
	}
	return result, err
}
