package apply

import (
	"context"
	"fmt"
	"sync"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/apply/internal/watchcache"
)

// Watch is one owner's share of the Engine's cache of live objects. The cache
// holds one watch on the API server for each kind that any Watch follows: of
// metadata, or for kinds with health of whole objects, reduced at once.
//
// A request that names a Watch is answered from it wherever it is in sync, and
// from the server elsewhere, so it is never wrong for want of rights or for an outage.
type Watch struct {
	engine   *Engine
	follower *watchcache.Subscription

	mu sync.Mutex
	// absent has the objects that the server has confirmed as gone, and late the storage classes that bind late.
	absent map[kube.ID]bool
	late   map[string]bool
	// suspected is what Suspects last returned.
	suspected map[kube.ID]bool
}

// Notice tells of a change to one of the owner's objects. The churn of a
// status, or of fields that are not the owner's, gives none.
type Notice struct {
	// Object is zero when anything may have changed, as after a break in the watches.
	Object ID
	// Gone says that it was deleted, or has lost the owner's marks.
	Gone bool
	// HealthOnly says that nothing but its health has changed.
	HealthOnly bool
}

// Watch returns a Watch that follows nothing yet. Calls of notify do not
// overlap; it must return at once, and must not panic or call the Engine.
func (e *Engine) Watch(notify func(Notice)) *Watch {
	w := &Watch{engine: e, absent: map[kube.ID]bool{}, late: map[string]bool{}}
	w.follower = e.cache.Subscribe(func(event watchcache.Event) {
		if notice, matters := w.hear(event); matters {
			notify(notice)
		}
	})
	return w
}

func (w *Watch) hear(event watchcache.Event) (_ Notice, matters bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if event.Gap {
		clear(w.absent)
		return Notice{}, true
	}
	id := event.Live.ID
	delete(w.absent, id)
	// Whoever has taken one of our fields can change it again, or back, with no other sign.
	return Notice{Object: ID(id), Gone: event.Deleted, HealthOnly: !event.Drift && !event.Unmanaged}, !event.Unmanaged || w.suspected[id]
}

// Follow has the Watch follow the kinds of req.Inventory, and returns once they
// are listed. Call it again when the inventory has changed, and after a break.
// It makes no request for a kind that is followed already.
func (w *Watch) Follow(ctx context.Context, req Request) error {
	r, err := w.engine.newRun(req)
	if err != nil {
		return err
	}
	var kinds, foreign []kube.Ref
	seen := map[kube.Ref]bool{}
	for _, entry := range req.Inventory {
		entry.Name = ""
		if !entry.Hook && !seen[entry.ref()] {
			seen[entry.ref()], kinds = true, append(kinds, entry.ref())
		}
		if entry.Autoscaled { // its count is ours again when that goes
			foreign = append(foreign, kube.AutoscalersIn(entry.Namespace))
		}
		if entry.ref().GroupKind() == health.HelmChart { // it is judged by its Job
			foreign = append(foreign, kube.Jobs(entry.Namespace))
		}
	}
	return w.follower.Watch(ctx, r.client, r.owner, kinds, foreign...)
}

// Close ends the watches that nobody else follows.
func (w *Watch) Close() { w.follower.Close() }

// cached returns the item's object by the request's Watch; see watchcache.Cache.Get.
func (r *run) cached(it *item) (*kube.Live, bool) {
	if r.Watch == nil {
		return nil, false
	}
	return r.engine.cache.Get(r.client, r.owner.Site, it.ref())
}

// recall is observe, with no request for what the cache has and trust accepts.
func (r *run) recall(ctx context.Context, items []*item, trust func(*item, *kube.Live) bool) error {
	var rest []*item
	for _, it := range items {
		if live, known := r.cached(it); known && trust(it, live) {
			it.see(live)
			it.trouble = nil
		} else {
			rest = append(rest, it)
		}
	}
	return r.observe(ctx, rest)
}

// glance is recall for a look that leads to no write.
func (r *run) glance(ctx context.Context, items []*item) error {
	var unseen []*item
	err := r.recall(ctx, items, func(it *item, live *kube.Live) bool {
		if live != nil {
			return true
		}
		r.Watch.mu.Lock()
		defer r.Watch.mu.Unlock()
		if !r.Watch.absent[it.ref().ID] {
			unseen = append(unseen, it)
		}
		return r.Watch.absent[it.ref().ID]
	})
	for _, it := range unseen {
		r.Watch.mu.Lock()
		if err == nil && it.live == nil && !troubled(it) {
			r.Watch.absent[it.ref().ID] = true
		}
		r.Watch.mu.Unlock()
	}
	return err
}

// bindsLate is asked once of a class for which it holds, since that cannot change.
func (r *run) bindsLate(ctx context.Context, class string) (bool, error) {
	if r.Watch == nil {
		return r.client.BindsLate(ctx, class)
	}
	r.Watch.mu.Lock()
	late := r.Watch.late[class]
	r.Watch.mu.Unlock()
	if late {
		return true, nil
	}
	late, err := r.client.BindsLate(ctx, class)
	r.Watch.mu.Lock()
	defer r.Watch.mu.Unlock()
	r.Watch.late[class] = late
	return late, err
}

// Suspect is an object that may have drifted. Repair finds out. One that is left to
// an autoscaler always is, and its State changes when autoscalers come or go.
type Suspect struct {
	Object ID
	// State changes whenever there is something new to find out.
	State string
}

// Suspects holds req.Inventory against the live objects. It needs no manifests
// and, where req.Watch is in sync, no request.
func (e *Engine) Suspects(ctx context.Context, req Request) ([]Suspect, error) {
	r, err := e.newRun(req)
	if err != nil {
		return nil, err
	}
	for _, entry := range filter(req.Inventory, req.Role.covers) {
		r.wanted = append(r.wanted, &item{entry: entry})
	}
	if err := r.recall(ctx, r.wanted, func(*item, *kube.Live) bool { return true }); err != nil {
		return nil, err
	}
	var suspects []Suspect
	suspected := map[kube.ID]bool{}
	for _, it := range filter(r.wanted, r.suspect) {
		state := "gone " + it.entry.UID + " " + e.cache.ListToken(r.client, r.owner.Site, it.ref())
		if live := it.live; live != nil {
			state = fmt.Sprint(live.UID, live.Fields, live.Generation, live.ManualFields, live.Stamp, it.entry.Fields)
		}
		if it.entry.Autoscaled {
			state += " " + e.cache.ListToken(r.client, "", kube.AutoscalersIn(it.entry.Namespace))
		}
		suspects = append(suspects, Suspect{it.entry.ID(), state})
		suspected[it.ref().ID] = true
	}
	if r.Watch != nil {
		r.Watch.mu.Lock()
		defer r.Watch.mu.Unlock()
		r.Watch.suspected = suspected
	}
	return suspects, nil
}

func (r *run) suspect(it *item) bool {
	entry, live := it.entry, it.live
	switch {
	case troubled(it), it.cleanedUp():
		return false
	case live == nil:
		return !entry.Pinned || !entry.RunOnce
	case entry.Content == "" && r.Role != OnlyRelease: // an unfinished sync is writing it
		return false
	case entry.Ignored, entry.Pinned, plan.Ignored(live), live.Terminating: // nothing can be done until it has gone
		return false
	default:
		return entry.Autoscaled || !r.asLeft(it, live)
	}
}
