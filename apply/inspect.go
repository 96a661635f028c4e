package apply

import (
	"context"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply/internal/plan"
)

// Inspection is how a cluster compares with an inventory.
type Inspection struct {
	Health    Health
	Unhealthy []*Problem
	// Paused names the objects on which somebody at the site has turned off reconciling.
	Paused []*Problem
	// Warnings are about objects that are healthy, such as a LoadBalancer Service with no address.
	Warnings []*Problem
	// Outdated says that the inventory is behind the cluster. A Sync in Repair mode updates it.
	Outdated bool
	// At is when the API server last answered. What req.Watch has is only known to be true as of then.
	At time.Time
}

// Inspect reads the objects of req.Inventory, and changes nothing. It needs no manifests.
// For what req.Watch does not have, it makes about one request for each kind.
func (e *Engine) Inspect(ctx context.Context, req Request) (Inspection, error) {
	c, err := newCall(e.conn, req)
	if err != nil {
		return Inspection{}, err
	}
	set := worksetOf(c)
	reader := &reader{call: c}
	diagnoser := &diagnoser{call: c}

	items := slices.Concat(set.wanted, set.stale)
	hasEnded := func(it *item) bool { return it.entry.Done || it.entry.Failed }
	endedBefore := len(filter(items, hasEnded))
	if err := reader.readCached(ctx, items); err != nil {
		return Inspection{}, err
	}
	err = diagnoser.diagnose(ctx, set.wanted)
	found := Inspection{
		Paused:   pauseWarnings(set.wanted),
		Warnings: healthWarnings(set.wanted),
		Outdated: slices.ContainsFunc(set.stale, isGoneOrMoved) || len(filter(items, hasEnded)) > endedBefore,
		At:       e.conn.client.LastAnswer(),
	}
	found.Health, found.Unhealthy = newExplainer(c, set.wanted).summarize(set.wanted)
	return found, err
}

// isGoneOrMoved reports whether the item's object is gone, or has lost the mark that it was applied with.
func isGoneOrMoved(it *item) bool {
	if hasError(it) {
		return false
	}
	return it.live == nil || (it.entry.Owner != "" && !plan.Marked(it.live, it.entry.Owner))
}
