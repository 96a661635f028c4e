// Package watchcache keeps the state of tender's objects in one cluster, by listing and watching them.
//
// There is one stream for each kind in use. All subscriptions to the kind share that stream, and it ends with the last
// of them. A stream keeps a small summary of each object, and never the object itself.
//
// client-go's Reflector is not enough here: subscribers must learn of gaps, and a kind that may not be watched in all
// namespaces is watched in each namespace instead.
package watchcache

import (
	"context"
	"strconv"
	"sync"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// Cache is the watch cache of one cluster. It is safe for concurrent use.
type Cache struct {
	// ready returns nil when the server's lists can be trusted.
	ready func(context.Context) error

	// mu guards the fields below, and the mutable fields of all streams and subscriptions.
	mu      sync.Mutex
	streams map[scope]*stream
	// perNamespace has the scopes for which RBAC forbids a watch across all namespaces.
	perNamespace map[scope]bool
	// epoch rises whenever the cache may have lost contact with the server.
	epoch uint64
	// syncedCount is the number of streams that are in sync.
	syncedCount int
}

// scope is all that two subscriptions must have in common to share a stream.
type scope struct {
	// kind has a Namespace only if the stream watches a single namespace.
	kind kube.Ref
	// site is the site whose objects the stream keeps. If it is empty, the stream keeps every object of the kind.
	site string
	// user is the impersonated user, and healthRule identifies the user's health rule for the kind.
	user, healthRule string
}

func (s scope) isForeign() bool { return s.site == "" }

// includes reports whether a stream of this scope keeps the object.
func (s scope) includes(live *kube.Live) bool { return s.isForeign() || plan.OfSite(live, s.site) }

// New returns a Cache that watches nothing yet. Each list waits for ready to return nil.
func New(ready func(context.Context) error) *Cache {
	return &Cache{ready: ready, streams: map[scope]*stream{}, perNamespace: map[scope]bool{}, epoch: 1}
}

// scopeOf returns the scope of the stream that covers ref. The caller must hold mu.
func (c *Cache) scopeOf(client *kube.Client, site string, ref kube.Ref) scope {
	key := scope{kind: ref, site: site, user: client.User, healthRule: client.Rules.For(ref.GroupKind())}
	key.kind.Namespace = ""
	key.kind.Name = ""
	if c.perNamespace[key] {
		key.kind.Namespace = ref.Namespace
	}
	return key
}

// Epoch keeps its value for as long as the cache is sure that it has been talking to the same running server.
// It is zero while no stream is in sync.
func (c *Cache) Epoch() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.syncedCount == 0 {
		return 0
	}
	return c.epoch
}

// Get returns an object as it was last seen, or nil if it is gone or has lost the site's marks.
// known is false if no stream is in sync for the object, and the caller must then ask the server.
//
// Of its labels and annotations, the result has only those for which plan.IsMark is true. They must not be modified.
func (c *Cache) Get(client *kube.Client, site string, ref kube.Ref) (live *kube.Live, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.streams[c.scopeOf(client, site, ref)]
	if s == nil || !s.isSynced() {
		return nil, false
	}
	return s.objects.get(keyOf(ref.ID)), true
}

// RecordWrite stores the server's answer to a write. The write's watch event may come later, and until then the
// object's previous state would look like drift.
func (c *Cache) RecordWrite(client *kube.Client, site string, ref kube.Ref, live *kube.Live) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.streams[c.scopeOf(client, site, ref)]; s != nil {
		s.recordWrite(live)
	}
}

// ListToken returns a value that changes whenever the stream for ref has listed its kind again.
// If site is empty, the value also changes when an object is created or deleted, or its health changes.
func (c *Cache) ListToken(client *kube.Client, site string, ref kube.Ref) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.streams[c.scopeOf(client, site, ref)]; s != nil {
		return strconv.Itoa(s.listCount)
	}
	return ""
}

// Newest returns the cached object with the highest resourceVersion, and a client that may read it.
// newest is nil if the cache is empty.
func (c *Cache) Newest() (client *kube.Client, ref kube.Ref, newest *kube.Live) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.streams {
		if !s.isSynced() {
			continue
		}
		for key, summary := range s.objects.summaries {
			if newest == nil || kube.IsLater(summary.resourceVersion(), newest.ResourceVersion) {
				newest = s.objects.get(key)
				client = s.client
				ref = s.scope.kind
				ref.ID = newest.ID
			}
		}
	}
	return client, ref, newest
}

// Relist makes every stream list its kind again. It is needed because a watch can stay open, and silent,
// while the API server's datastore is down or has been restored.
func (c *Cache) Relist() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epoch++
	for _, s := range c.streams {
		if s.isSynced() {
			s.cancelAttempt()
			s.dropObjects()
			s.notifyGap()
		}
	}
}
