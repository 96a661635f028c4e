package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/orphan"
	"github.com/tender-edge/tender/agent/internal/reconcile"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/agent/internal/uninstall"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

// Do serves the commands whose answer is the status: sync, hold, resume, retry and rollback.
func (a *api) Do(ctx context.Context, request control.Request) (status.Site, error) {
	if request.Detached {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := sched.Merge(ctx, a.env.Life)
	defer cancel()
	run := a.runOnLatest
	if request.Verb == control.Sync {
		run = a.sync
	}
	if err := run(ctx, request); err != nil {
		return status.Site{}, err
	}
	site, err := a.Site()
	if err != nil || ctx.Err() != nil {
		return status.Site{}, cmp.Or(context.Cause(ctx), err)
	}
	if only, err := status.Only(site, request.Name); err == nil {
		return only, nil
	}
	site.Bundles = []status.Bundle{} // the bundle has just been removed
	return site, nil
}

// sync does at once what the daemon's parts do over time, in the order in which each feeds the next.
func (a *api) sync(ctx context.Context, request control.Request) error {
	requestedAt := time.Now()
	if _, err := a.supervisor.Latest(ctx); err != nil {
		return err
	}
	a.dirWatcher.Sync(ctx)
	a.supervisor.Feeds.PollAll(ctx, requestedAt)
	a.actions.Sync(ctx)
	if err := a.runOnLatest(ctx, request); err != nil {
		return err
	}
	a.remover.Sync(ctx, uninstall.SyncRequest{Name: request.Name, RequestedAt: requestedAt, NoWindow: request.Now})
	a.supervisor.Current().SyncOwnership(ctx, request.Name)
	a.reporter.Sync(ctx)
	return nil
}

// runOnLatest runs a command again if a reload has cut it off, except a rollback: that would go back twice.
func (a *api) runOnLatest(ctx context.Context, request control.Request) error {
	for {
		site, err := a.supervisor.Latest(ctx)
		if err == nil {
			err = command{request, site, a.supervisor.Orphans}.run(ctx)
		}
		if !errors.Is(err, fault.ErrReplaced) || request.Verb == control.Rollback {
			return err
		}
	}
}

// command is a request to the bundles of one Generation.
type command struct {
	control.Request
	site    *supervisor.Generation
	orphans *orphan.Records
}

func (c command) run(ctx context.Context) error {
	var err error
	switch c.Verb {
	case control.Sync:
		err = c.sync(ctx)
	case control.Hold:
		err = c.setHold(ctx, policy.NewHold(clock.Read(), c.For, c.Reason))
	case control.Resume:
		err = c.setHold(ctx, store.Hold{})
	case control.Retry:
		err = c.each(func(r *reconcile.Reconciler) error { return r.Retry(ctx) })
		if err == nil {
			err = c.sync(ctx)
		}
	case control.Rollback:
		err = c.each(func(r *reconcile.Reconciler) error { return r.RollBack(ctx, reconcile.To(c.To)) })
	default:
		err = problem.WithHint(fmt.Errorf("the daemon does not know the command %q", c.Verb),
			"restart the daemon, so that it runs the same version of tender as this command")
	}
	return cmp.Or(err, context.Cause(ctx))
}

// each calls fn for the named bundle, or for all.
func (c command) each(fn func(*reconcile.Reconciler) error) error {
	chosen, err := c.site.Select(c.Name)
	if err != nil {
		return err
	}
	for _, b := range chosen {
		if err := fn(c.site.Workers(b.Name).Reconciler); err != nil {
			return fault.ExplainUnrecorded(err)
		}
	}
	return nil
}

func (c command) sync(ctx context.Context) error {
	isSync := c.Verb == control.Sync
	if isSync && c.site.Bundle(c.Name) == nil && c.site.Desired.Removal(c.Name) != nil {
		return nil // only its removal is left, which is the remover's work
	}
	chosen, err := c.site.Select(c.Name)
	if err != nil {
		return err
	}
	c.site.Sync(ctx, chosen, supervisor.SyncOptions{Poll: isSync, NoWindow: c.Now, RepairAll: c.Repair})
	if ctx.Err() == nil && slices.ContainsFunc(chosen, (*view.Bundle).IsRetired) {
		return fault.ErrReplaced
	}
	return nil
}

func (c command) setHold(ctx context.Context, hold store.Hold) error {
	if isOrphan, err := c.orphans.SetHold(ctx, c.Name, hold); err != nil || isOrphan {
		return err
	}
	if c.Verb == control.Hold && c.Name == "" && len(c.site.Bundles) == 0 && len(c.site.Orphans()) == 0 {
		return problem.WithHint(errors.New("no hold was set, because this site has no bundles yet"),
			"to keep a new site empty, stop tender until you want it to install the bundles")
	}
	return c.each(func(r *reconcile.Reconciler) error { return r.SetHold(hold) })
}
