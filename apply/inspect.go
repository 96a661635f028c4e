package apply

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/apply/internal/plan"
)

// Inspection is how a cluster stands against an inventory.
type Inspection struct {
	Health    Health
	Unhealthy []*Problem
	// Changed says that an object may have drifted, or that a stale one has gone.
	// A Sync in Repair mode settles both.
	Changed bool
}

// Inspect reads the inventory's objects, and changes nothing. It needs no
// manifests, and takes about one request for each kind.
func (e *Engine) Inspect(ctx context.Context, owner Owner, inventory []Entry) (Inspection, error) {
	items := make([]*item, len(inventory))
	for i, entry := range inventory {
		items[i] = &item{entry: entry}
	}
	if err := observe(ctx, e.client, plan.Owner(owner).Selector(), items); err != nil {
		return Inspection{}, err
	}
	found := Inspection{Changed: slices.ContainsFunc(items, changed)}
	found.Health, found.Unhealthy = summarise(filter(items, func(it *item) bool { return !it.entry.Stale }))
	return found, nil
}

func changed(it *item) bool {
	entry, live := it.entry, it.live
	switch {
	case troubled(it):
		return false
	case entry.Stale:
		return live == nil
	case it.ranOnce():
		return false
	default:
		return live == nil || entry.Content == "" || live.UID != entry.UID || live.Fields != entry.Fields || live.Generation != entry.Generation
	}
}
