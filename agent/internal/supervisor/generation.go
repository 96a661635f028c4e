package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/reconcile"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
)

// Generation is the site under one config and one state of each channel, with its bundles' goroutines.
// It never changes once it is published.
type Generation struct {
	*view.Site
	workers map[string]*Workers
	// firstChannels has the channels that were configured while the box ran nothing, and have not come yet.
	firstChannels map[string]bool
}

// Workers returns the goroutines of a configured bundle, or nil. The Generation may be nil.
func (g *Generation) Workers(name string) *Workers {
	if g == nil {
		return nil
	}
	return g.workers[name]
}

// retireChanged stops the bundles that cannot go on under next, and waits for them.
func (g *Generation) retireChanged(next *desired.Site) {
	var retired []*Workers
	for _, b := range g.Bundles {
		if !next.Bundle(b.Name).Continues(b.Settings()) {
			retired = append(retired, g.workers[b.Name])
		}
	}
	// All are stopped before any is waited for, since one may be waiting for another.
	for _, w := range retired {
		w.stop(fault.ErrReplaced)
	}
	for _, w := range retired {
		w.close()
	}
}

// markFirstInstalls marks the bundles that come to a box which runs nothing.
// A window protects what runs, so those are installed at once. old is nil at the start.
func (g *Generation) markFirstInstalls(old *Generation) {
	orphans, err := g.ListOrphans()
	runs := func(name string) bool { return policy.HasObjects(g.State(name)) }
	isEmpty := err == nil && !slices.ContainsFunc(slices.Concat(g.Desired.BundleNames(), orphans), runs)
	// The first state of a channel may come after the config's own bundles have been installed.
	wasAwaited := func(url string) bool { return old != nil && old.firstChannels[url] }
	g.firstChannels = map[string]bool{}
	for i := range g.Desired.Channels {
		c := &g.Desired.Channels[i]
		g.firstChannels[c.URL()] = c.InForce.Sequence == 0 && (isEmpty || wasAwaited(c.URL()))
	}
	for _, b := range g.Bundles {
		if isEmpty || (wasAwaited(b.Settings().Delivery.Channel) && !runs(b.Name)) {
			b.Assume(policy.FirstInstallChanged{IsFirstInstall: true})
		}
	}
}

// SyncOptions say how Sync treats the chosen bundles. Their dependencies get neither NoWindow nor RepairAll.
type SyncOptions struct {
	// Poll has each source polled first.
	Poll                bool
	NoWindow, RepairAll bool
}

// Sync has bundles do now what is due, side by side, each after those that it depends on.
func (g *Generation) Sync(ctx context.Context, chosen []*view.Bundle, options SyncOptions) {
	requestedAt := time.Now()
	done := map[string]chan struct{}{}
	var add func(*view.Bundle)
	add = func(b *view.Bundle) {
		if done[b.Name] == nil {
			done[b.Name] = make(chan struct{})
			for _, dependency := range g.Dependencies(b.Settings()) {
				add(dependency)
			}
		}
	}
	for _, b := range chosen {
		add(b)
	}

	var syncs sync.WaitGroup
	for name := range done {
		w := g.workers[name]
		isChosen := slices.Contains(chosen, w.bundle)
		syncs.Go(func() {
			defer close(done[name])
			if options.Poll {
				w.Fetcher.Sync(ctx, requestedAt, options.NoWindow && isChosen)
			}
			for _, dependency := range g.Dependencies(w.bundle.Settings()) {
				<-done[dependency.Name]
			}
			w.Reconciler.Sync(ctx, reconcile.SyncOptions{
				RequestedAt: requestedAt,
				NoWindow:    options.NoWindow && isChosen,
				RepairAll:   options.RepairAll && isChosen,
			})
		})
	}
	syncs.Wait()
}

// SyncOwnership ends a sync of a bundle, or of all for "", with the repairs that
// one bundle's outcome has made due in another.
func (g *Generation) SyncOwnership(ctx context.Context, name string) {
	for _, b := range g.Bundles {
		if name == "" || name == b.Name {
			g.workers[b.Name].Reconciler.SyncOwnership(ctx)
		}
	}
}
