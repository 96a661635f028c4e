package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/tender-edge/tender/agent/internal/apphold"
	"github.com/tender-edge/tender/agent/internal/cluster"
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
	_, err := g.checker.Check(ctx, g.settings(), policy.NoRelease)
	g.schedule.AppCheckedAt = time.Now()
	return err
}

// checkBeforeWrite asks the bundle's own app, and then the apps of the removed bundles whose objects it takes over.
func (g appGuard) checkBeforeWrite(ctx context.Context, release store.Release, predecessors []string) error {
	mustWait, err := g.checker.Check(ctx, g.settings(), release)
	g.schedule.AppCheckedAt = time.Now()
	for _, name := range predecessors {
		if removal := g.Site.Current().Desired.Removal(name); removal != nil && !mustWait && err == nil {
			mustWait, err = g.checker.Check(ctx, removal, policy.NoRelease)
		}
	}
	if mustWait {
		return errAppHold
	}
	return err
}
