package apply

import (
	"context"
	"sync"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/watchcache"
)

// Watch is one owner's share of the Engine's cache of live objects. The cache holds one watch on the API server for
// each kind that any Watch follows. It keeps only the metadata of each object, and its health.
//
// A request that names a Watch is answered from the cache for each kind that is in sync, and from the server for the
// others. So missing rights or an outage never make an answer wrong.
type Watch struct {
	conn         *connection
	subscription *watchcache.Subscription

	mu sync.Mutex
	// absent has the objects that the server has confirmed as gone.
	absent map[kube.ID]bool
	// lateBinding has the storage classes that bind a claim only once a pod uses it.
	lateBinding map[string]bool
	// suspects is what Engine.Suspects last returned.
	suspects map[kube.ID]bool
}

// Notice tells of a change to one of the owner's objects. A change to a status that leaves the health as it is, or to
// fields that are not the owner's, gives no Notice.
type Notice struct {
	// Object is zero when anything may have changed, as after a break in the watches.
	Object ID
	// Gone says that the object was deleted, or has lost the owner's mark.
	Gone bool
	// HealthOnly says that only the object's health has changed.
	HealthOnly bool
}

// Watch returns a Watch that follows nothing yet. Calls of notify do not overlap.
// notify must return at once, and must not panic or call the Engine.
func (e *Engine) Watch(notify func(Notice)) *Watch {
	w := &Watch{conn: e.conn, absent: map[kube.ID]bool{}, lateBinding: map[string]bool{}}
	w.subscription = e.conn.cache.Subscribe(func(event watchcache.Event) {
		if notice, matters := w.handle(event); matters {
			notify(notice)
		}
	})
	return w
}

func (w *Watch) handle(event watchcache.Event) (_ Notice, matters bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if event.Gap {
		clear(w.absent)
		return Notice{}, true
	}
	id := event.Live.ID
	delete(w.absent, id)
	notice := Notice{Object: ID(id), Gone: event.Deleted, HealthOnly: !event.Drift && !event.Unmanaged}
	// Every change to a suspect matters: a manager that has taken a field can change it again with no other sign.
	return notice, !event.Unmanaged || w.suspects[id]
}

// Follow has the Watch follow the kinds of req.Inventory, and returns once they are listed. Call it again when the
// inventory has changed, and after a break. It makes no request for a kind that is followed already.
func (w *Watch) Follow(ctx context.Context, req Request) error {
	c, err := newCall(w.conn, req)
	if err != nil {
		return err
	}
	// Of the foreign kinds, the objects of all owners are watched.
	var kinds, foreign []kube.Ref
	isListed := map[kube.Ref]bool{}
	for _, entry := range req.Inventory {
		kind := entry.ref()
		kind.Name = ""
		if !entry.Hook && !isListed[kind] {
			isListed[kind] = true
			kinds = append(kinds, kind)
		}
		// tender sets the replicas again when the autoscaler is deleted.
		if entry.Autoscaled {
			foreign = append(foreign, kube.AutoscalersIn(entry.Namespace))
		}
		// A HelmChart is judged by its Job.
		if kind.GroupKind() == health.HelmChart {
			foreign = append(foreign, kube.Jobs(entry.Namespace))
		}
	}
	return w.subscription.Watch(ctx, c.client, c.owner, kinds, foreign...)
}

// Close ends the watches that no other Watch follows.
func (w *Watch) Close() { w.subscription.Close() }

func (w *Watch) isKnownAbsent(id kube.ID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.absent[id]
}

func (w *Watch) setAbsent(id kube.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.absent[id] = true
}

func (w *Watch) isKnownToBindLate(class string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lateBinding[class]
}

func (w *Watch) setBindsLate(class string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lateBinding[class] = true
}

func (w *Watch) setSuspects(suspects []Suspect) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.suspects = map[kube.ID]bool{}
	for _, suspect := range suspects {
		w.suspects[kube.ID(suspect.Object)] = true
	}
}
