// Package peers answers the engine's questions about the other bundles of a cluster:
// whether one of them needs an object that is to be deleted, or keeps an object that is to be adopted.
package peers

import (
	"cmp"
	"context"
	"sync"
	"time"
	"weak"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/feed"
	"github.com/tender-edge/tender/agent/internal/fetch"
	"github.com/tender-edge/tender/agent/internal/view"
)

// Tracker has what all syncs of a site share. It is safe for concurrent use.
type Tracker struct {
	env    *env.Env
	site   *view.Holder
	stager *fetch.Stager
	poller *poller

	mu sync.Mutex
	// indexes has each cluster's index under indexedSite. An index lives only while some sync uses it,
	// so an idle daemon has none.
	indexes     map[string]weak.Pointer[index]
	indexedSite *view.Site
	claimLocks  map[string]*sync.Mutex
}

// NewTracker returns the Tracker of a site.
func NewTracker(env *env.Env, site *view.Holder, feeds *feed.Set, stager *fetch.Stager) *Tracker {
	return &Tracker{
		env: env, site: site, stager: stager, claimLocks: map[string]*sync.Mutex{},
		poller: &poller{site: site, feeds: feeds, round: make(chan struct{}, 1)},
	}
}

// ForPreview returns a Tracker with indexes of its own, for a preview of the site.
func (t *Tracker) ForPreview(preview *view.Holder) *Tracker {
	return NewTracker(t.env, preview, t.poller.feeds, t.stager)
}

// indexOf returns the ownership index of a cluster.
func (t *Tracker) indexOf(cluster string) *index {
	t.mu.Lock()
	defer t.mu.Unlock()
	if site := t.site.Current(); site != t.indexedSite {
		t.indexedSite = site
		t.indexes = map[string]weak.Pointer[index]{}
	}
	found := t.indexes[cluster].Value()
	if found == nil {
		found = &index{store: t.env.Store, slots: map[string]*slot{}}
		t.indexes[cluster] = weak.Make(found)
	}
	return found
}

// LockClaims lets one bundle of a cluster at a time check its new objects and put them on record.
func (t *Tracker) LockClaims(cluster string) (unlock func()) {
	t.mu.Lock()
	lock := cmp.Or(t.claimLocks[cluster], &sync.Mutex{})
	t.claimLocks[cluster] = lock
	t.mu.Unlock()

	lock.Lock()
	return lock.Unlock
}

// PollBundles polls those of the named bundles that have not been polled since a time. It waits only briefly.
func (t *Tracker) PollBundles(ctx context.Context, since time.Time, names []string) {
	t.poller.pollBundles(ctx, since, names)
}
