// Package watchcache keeps what is known of a cluster's marked objects, by watch.
//
// There is one stream for each kind in use, shared by all who follow it, and it
// ends with its last follower. It holds a summary of each object, never the object.
package watchcache

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/watchdog"
)

// Cache is one cluster's. It is safe for concurrent use.
type Cache struct {
	// ready returns nil when the server's lists can be believed.
	ready func(context.Context) error

	mu      sync.Mutex
	streams map[scope]*stream
	// narrow has the scopes that may not be watched across namespaces.
	narrow map[scope]bool
	// epoch rises whenever a stream breaks, and inSync counts the streams that are whole.
	epoch  uint64
	inSync int
}

// scope is all that two followers must have in common to share a stream.
type scope struct {
	kind kube.Ref // with the namespace, if only one is watched
	// site is empty for a stream of everyone's objects, which tells only of their coming, going and health.
	site, user, rule string
}

func scopeOf(client *kube.Client, site string, kind kube.Ref) scope {
	kind.Namespace, kind.Name = "", ""
	return scope{kind, site, client.User, client.Rules.For(kind.GroupKind())}
}

func (s scope) in(namespace string) scope {
	s.kind.Namespace = namespace
	return s
}

// New returns a Cache that follows nothing yet.
func New(ready func(context.Context) error) *Cache {
	return &Cache{ready: ready, streams: map[scope]*stream{}, narrow: map[scope]bool{}, epoch: 1}
}

// Epoch stays the same, and above zero, for as long as the cache is sure that it
// has been talking to one and the same running server.
func (c *Cache) Epoch() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inSync == 0 {
		return 0
	}
	return c.epoch
}

func (c *Cache) streamFor(client *kube.Client, site string, ref kube.Ref) *stream {
	key := scopeOf(client, site, ref)
	if c.narrow[key] {
		key = key.in(ref.Namespace)
	}
	return c.streams[key]
}

// Get returns an object as last seen, or nil if it is gone or has lost the
// site's marks. known is false if no stream is in sync for it. The Live has only
// the marks among its labels and annotations, and they must not be changed.
func (c *Cache) Get(client *kube.Client, site string, ref kube.Ref) (live *kube.Live, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.streamFor(client, site, ref)
	if s == nil || s.objects == nil {
		return nil, false
	}
	return s.objects[nameOf(ref.ID)].expand(nameOf(ref.ID)), true
}

// RecordWrite takes in the answer to a write, so that nobody mistakes the state
// before it, whose event may still be on its way, for drift.
func (c *Cache) RecordWrite(client *kube.Client, site string, ref kube.Ref, live *kube.Live) {
	c.mu.Lock()
	s := c.streamFor(client, site, ref)
	c.mu.Unlock()
	if s != nil {
		s.offer(live)
	}
}

// Event is a change to an object, beyond the churn of its status.
type Event struct {
	kube.Change
	// Drift says that it is more than a change of health.
	Drift bool
	// Unmanaged says that it is neither: somebody has changed a field of their own.
	Unmanaged bool
	// Gap says that a stream has broken or is whole again, so that anything may have changed. Live is nil then.
	Gap bool
}

// Subscription is one user of the cache.
type Subscription struct {
	cache *Cache
	// tell is called with the cache locked, and so in order.
	tell    func(Event)
	bundle  string
	streams map[scope]*stream
}

// Subscribe returns one that follows nothing yet. tell must not block, nor use the cache.
func (c *Cache) Subscribe(tell func(Event)) *Subscription {
	return &Subscription{cache: c, tell: tell}
}

// Watch has the follower hear of owner's objects of the kinds of refs, and when
// anyone's object of the kinds of foreign comes, goes or changes its health. It returns
// once each new stream has listed its kind, or has failed to.
func (f *Subscription) Watch(ctx context.Context, client *kube.Client, owner plan.Owner, refs []kube.Ref, foreign ...kube.Ref) error {
	defer watchdog.Pause(ctx)() // each try of a stream has its timeout
	for {
		streams := f.adjust(client, owner, refs, foreign)
		for _, s := range streams {
			select {
			case <-s.tried:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		// A kind that was refused across namespaces is now asked for in each.
		if maps.Equal(streams, f.adjust(client, owner, refs, foreign)) {
			return nil
		}
	}
}

// Close lets go of all streams.
func (f *Subscription) Close() { f.adjust(nil, plan.Owner{}, nil, nil) }

func (f *Subscription) adjust(client *kube.Client, owner plan.Owner, refs, foreign []kube.Ref) map[scope]*stream {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := map[scope]*stream{}
	for i, ref := range slices.Concat(refs, foreign) {
		key := scopeOf(client, owner.Site, ref)
		if i >= len(refs) {
			key.site = ""
		}
		if c.narrow[key] {
			key = key.in(ref.Namespace)
		}
		if c.streams[key] == nil {
			c.streams[key] = startStream(c, client, key)
		}
		wanted[key] = c.streams[key]
		wanted[key].followers[f] = true
	}
	for key, s := range f.streams {
		if wanted[key] != nil {
			continue
		}
		delete(s.followers, f)
		if len(s.followers) == 0 {
			s.stop()
			delete(c.streams, key)
		}
	}
	f.bundle, f.streams = owner.Bundle, wanted
	return wanted
}

// ListToken returns something that changes whenever the stream of ref's kind has listed it
// anew. With no site, it also changes when an object comes or goes.
func (c *Cache) ListToken(client *kube.Client, site string, ref kube.Ref) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.streamFor(client, site, ref); s != nil {
		return fmt.Sprint(s.lists)
	}
	return ""
}

// Newest returns the object that was changed last among those that the streams have, with a client
// that may read it. newest is nil if there is none.
func (c *Cache) Newest() (_ *kube.Client, _ kube.Ref, newest *kube.Live) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var client *kube.Client
	var ref kube.Ref
	for key, s := range c.streams {
		for name, summary := range s.objects {
			if newest == nil || kube.IsLater(summary.version(), newest.ResourceVersion) {
				newest = summary.expand(name)
				client, ref = s.client, key.kind
				ref.ID = newest.ID
			}
		}
	}
	return client, ref, newest
}

// Relist has every stream list its kind again. A watch can stay open, and silent, while the
// API server's datastore is down or has gone back in time.
func (c *Cache) Relist() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epoch++
	for _, s := range c.streams {
		if s.objects != nil {
			s.endTry()
			s.forget()
			s.tellGap()
		}
	}
}
