package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// inspector does the Inspect action.
type inspector struct {
	*scope
	watch *watch
	drift *driftRepairer
}

// inspect repairs what has drifted, and refreshes health. With its watches in sync and nothing amiss,
// it makes no request.
func (i *inspector) inspect(ctx context.Context, engine cluster.Engine) error {
	if i.state().InventoryLost && !i.hasFullInventory {
		// A part of an inventory would look healthy. The sync that completes it judges health.
		i.schedule.Inspect.Succeed(backoff.Now(), i.settings().Interval)
		return nil
	}
	request, err := i.watch.request(ctx, engine)
	if err != nil {
		return err
	}
	if request.Inventory, err = i.drift.repair(ctx, engine, request); err != nil {
		return err
	}
	request.HasImage = i.watch.images.Wrap(i.requests.HasImage)
	found, err := engine.Inspect(ctx, request)
	if err != nil {
		return err
	}

	if state := i.state(); hasResumed(state, request.Inventory, found.Paused) {
		i.schedule.RetrySoon(state.Attempt.Release)
	}
	report := policy.HealthReport{
		At: found.At, Health: found.Health, Unhealthy: found.Unhealthy, Drift: i.drift.problems(),
	}
	i.bundle.Observe(policy.Inspected{Report: report, Warnings: slices.Concat(found.Paused, found.Warnings)})
	i.schedule.AfterHealthCheck(backoff.Now(), i.settings(), found.Health)
	if wake := i.drift.limiter.wakeAt(time.Now()); !wake.IsZero() && wake.Before(i.schedule.Inspect.Due) {
		i.schedule.Inspect.Due = wake
	}
	if found.Outdated {
		i.schedule.AfterOutdatedInventory(i.settings())
	}
	return nil
}

// hasResumed reports whether a release waits for paused objects, of which one is no longer paused.
func hasResumed(state store.State, inventory []apply.Entry, paused []*apply.Problem) bool {
	return policy.IsSuspended(state) && slices.ContainsFunc(state.Attempt.Problems, func(awaited store.Problem) bool {
		// An object that the release has not adopted yet is not watched. The backoff finds the end of its pause.
		isWatched := slices.ContainsFunc(inventory, func(e apply.Entry) bool {
			return e.ID().String() == awaited.Object && !e.Ignored
		})
		isPaused := slices.ContainsFunc(paused, func(p *apply.Problem) bool { return p.Object == awaited.Object })
		return isWatched && !isPaused
	})
}
