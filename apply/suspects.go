package apply

import (
	"context"
	"fmt"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// Suspect is an object that may have drifted. Engine.Repair finds out whether it has. A workload whose replicas are
// left to an autoscaler is always a Suspect, and its State changes when autoscalers come or go.
type Suspect struct {
	Object ID
	// State changes whenever there is something new to find out.
	State string
}

// Suspects compares req.Inventory with the live objects. It needs no manifests.
// Where req.Watch is in sync, it makes no request.
func (e *Engine) Suspects(ctx context.Context, req Request) ([]Suspect, error) {
	c, err := newCall(e.conn, req)
	if err != nil {
		return nil, err
	}
	var items []*item
	for _, entry := range filter(req.Inventory, req.Role.covers) {
		items = append(items, &item{entry: entry})
	}
	reader := &reader{call: c}
	if err := reader.readThroughCache(ctx, items, func(*item, *kube.Live) bool { return true }); err != nil {
		return nil, err
	}
	var suspects []Suspect
	for _, it := range items {
		if isSuspect(c, it) {
			suspects = append(suspects, Suspect{Object: it.entry.ID(), State: suspectState(c, it)})
		}
	}
	if req.Watch != nil {
		req.Watch.setSuspects(suspects)
	}
	return suspects, nil
}

func isSuspect(c *call, it *item) bool {
	entry := it.entry
	switch {
	case hasError(it), it.isExpiredJob():
		return false
	case it.live == nil:
		return !entry.Pinned || !entry.RunOnce
	case entry.Content == "" && c.Role != OnlyRelease: // An unfinished sync is writing the object.
		return false
	case entry.Ignored, entry.Pinned, plan.Ignored(it.live):
		return false
	case it.live.Terminating: // The object can be created again only when it is gone.
		return false
	default:
		return entry.Autoscaled || !c.matchesEntry(it, it.live)
	}
}

func suspectState(c *call, it *item) string {
	cache := c.conn.cache
	var state string
	if live := it.live; live != nil {
		state = fmt.Sprint(live.UID, live.Fields, live.Generation, live.ManualFields, live.Stamp, it.entry.Fields)
	} else {
		state = "gone " + it.entry.UID + " " + cache.ListToken(c.client, c.owner.Site, it.ref())
	}
	if it.entry.Autoscaled {
		state += " " + cache.ListToken(c.client, "", kube.AutoscalersIn(it.entry.Namespace))
	}
	return state
}
