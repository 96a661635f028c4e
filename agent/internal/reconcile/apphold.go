package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/tender-edge/tender/agent/internal/apphold"
	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// errAppHold ends a deploy before it has written. The gate of an app hold is closed by then.
var errAppHold = errors.New("an app holds a Lease")

// appGuard does the CheckApp action, and the check of the Leases before a release's first write.
type appGuard struct {
	*scope
	checker apphold.Checker
}

func newAppGuard(s *scope, engine cluster.Engine) appGuard {
	return appGuard{s, apphold.Checker{Env: s.Env, Site: s.Site, Engine: engine}}
}

// recheck looks whether the app still holds the release that waits. release is NoRelease if none waits any more.
func (g appGuard) recheck(ctx context.Context, release store.Release) error {
	if release == policy.NoRelease {
		g.bundle.Observe(policy.AppHoldEnded{})
		return nil
	}
	_, err := g.checker.Check(ctx, g.settings(), policy.NoRelease, g.state().AppHold.Predecessors...)
	g.schedule.AppCheckedAt = time.Now()
	return err
}

// checkBeforeWrite asks the bundle's own app, and the apps of the bundles whose objects it takes over.
// A removal that is handing over keeps its own record, so that one maxAppHold covers the takeover and the delete.
func (g appGuard) checkBeforeWrite(ctx context.Context, release store.Release, predecessors []string) error {
	site := g.Site.Current()
	var removals []*desired.Bundle
	var others []string
	for _, name := range predecessors {
		switch settings := site.Desired.Bundle(name); {
		case policy.MayHandOver(site.Snapshot(false), name):
			removals = append(removals, site.Desired.Removal(name))
		case settings == nil || policy.HeedsAppHold(settings, site.State(name)):
			others = append(others, name)
		}
	}
	mustWait, err := g.checker.Check(ctx, g.settings(), release, others...)
	g.schedule.AppCheckedAt = time.Now()
	for _, removal := range removals {
		if !mustWait && err == nil {
			mustWait, err = g.checker.Check(ctx, removal, policy.NoRelease)
		}
	}
	if mustWait {
		return errAppHold
	}
	return err
}
