package apply

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// Inspection is how a cluster stands against an inventory.
type Inspection struct {
	Health    Health
	Unhealthy []*Problem
	// Changed says that an object may have drifted, or that the inventory is
	// behind. A Sync in Repair mode settles both.
	Changed bool
}

// Inspect reads the objects of req.Inventory, and changes nothing. It needs no
// manifests, and takes about one request for each kind.
func (e *Engine) Inspect(ctx context.Context, req Request) (Inspection, error) {
	r, err := e.newRun(req)
	if err != nil {
		return Inspection{}, err
	}
	r.readInventory()
	items := slices.Concat(r.wanted, r.stale)
	ended := func(it *item) bool { return it.entry.Done || it.entry.Failed }
	before := len(filter(items, ended))
	if err := r.observe(ctx, items); err != nil {
		return Inspection{}, err
	}
	err = r.examine(ctx, r.wanted, false)
	found := Inspection{Changed: slices.ContainsFunc(items, changed) || len(filter(items, ended)) > before}
	found.Health, found.Unhealthy = summarise(r.wanted)
	return found, err
}

// readInventory sorts the entries as the last sync left them.
func (r *run) readInventory() {
	for _, entry := range r.Inventory {
		list := &r.wanted
		if entry.Hook {
			list = &r.spent
		} else if entry.Stale {
			list = &r.stale
		}
		*list = append(*list, &item{entry: entry})
	}
}

func changed(it *item) bool {
	entry, live := it.entry, it.live
	switch {
	case troubled(it), it.cleanedUp() && !entry.Stale:
		return false
	case live == nil:
		return !entry.Pinned || !entry.RunOnce
	case entry.Stale:
		return !plan.Marked(live, entry.Owner) && entry.Owner != ""
	case entry.Ignored, entry.Pinned, plan.Ignored(live):
		return false
	default:
		return entry.Content == "" || live.UID != entry.UID || live.Fields != entry.Fields || live.Generation != entry.Generation
	}
}

// rewatchPause spaces out the tries of a watch that the server refuses or drops.
const rewatchPause = 5 * time.Second

// Watch calls stir whenever the health of req.Inventory may have changed, until
// ctx ends. It holds one metadata watch for each kind that has health.
func (e *Engine) Watch(ctx context.Context, req Request, stir func()) error {
	r, err := e.newRun(req)
	if err != nil {
		return err
	}
	r.readInventory()
	var streams sync.WaitGroup
	// A CRD is large, and stays established.
	for scope := range scopes(r.client, filter(r.wanted, func(it *item) bool { return it.entry.Kind != "CustomResourceDefinition" })) {
		streams.Go(func() { r.watchKind(ctx, scope, stir) })
	}
	streams.Wait()
	return nil
}

func (r *run) watchKind(ctx context.Context, scope kube.Ref, stir func()) {
	for {
		watch, err := r.client.Open(ctx, scope, r.owner.Selector(), kube.MetadataOnly)
		if err == nil {
			stir() // for what happened before the watch began
			err = watch.Run(ctx, func(kube.Change) { stir() })
		}
		if fault := kube.Classify(err); fault == kube.Forbidden || ctx.Err() != nil {
			return
		} else if fault == kube.Down {
			stir()
		}
		select {
		case <-time.After(rewatchPause):
		case <-ctx.Done():
			return
		}
	}
}
