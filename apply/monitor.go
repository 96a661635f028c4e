package apply

import (
	"context"
	"slices"
	"sync"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/watchcache"
)

// monitor watches the kinds that a sync waits for, through the Engine's cache.
// What it hears is only queued; the sync's own goroutine takes that in.
type monitor struct {
	run      *run
	follower *watchcache.Subscription
	// kinds are those followed, each with a namespace, and pods the namespaces whose pods are.
	kinds   []kube.Ref
	pods    map[string]bool
	streams sync.WaitGroup
	// stirred has a value when there is something new to look at.
	stirred chan struct{}

	mu    sync.Mutex
	queue []kube.Change
	// gap says that events may have been missed, and blind that the sync must poll from now on.
	gap, blind bool
}

func newMonitor(r *run) *monitor {
	m := &monitor{run: r, pods: map[string]bool{}, stirred: make(chan struct{}, 1)}
	m.follower = r.engine.cache.Subscribe(m.hear)
	return m
}

// hasHealth includes a Service that has no address yet, so that its warning is not out of date when the wait ends.
func (r *run) hasHealth(it *item) bool {
	lacksAddress := it.live != nil && it.live.Health.Cause == health.NoAddress
	return addressed(it) && (lacksAddress || r.client.Rules.CanBlock(it.ref().GroupKind()))
}

// follow has the monitor hear of the items that have health, from now on.
func (m *monitor) follow(ctx context.Context, items []*item) error {
	for _, it := range filter(items, m.run.hasHealth) {
		kind := it.ref()
		kind.Name = ""
		if !slices.Contains(m.kinds, kind) {
			m.kinds = append(m.kinds, kind)
		}
	}
	return m.follower.Watch(ctx, m.run.client, m.run.owner, m.kinds)
}

// catchUp brings followed items up to date with what happened while nobody listened.
// It reports whether the cache is in sync for them all.
func (m *monitor) catchUp(ctx context.Context, items []*item) (bool, error) {
	r, inSync := m.run, true
	var unsure []*item
	for _, it := range filter(items, r.hasHealth) {
		live, known := r.engine.cache.Get(r.client, r.owner.Site, it.ref())
		// The cache may not have heard of our write yet, and would show the old spec as healthy.
		inSync = inSync && known
		if live != nil && it.live != nil && live.UID == it.live.UID && live.Generation >= it.live.Generation {
			it.see(live)
		} else {
			unsure = append(unsure, it)
		}
	}
	return inSync, r.observe(ctx, unsure)
}

// followPods only stirs the wait. Pods bear no label of ours, and a workload's
// status stays the same while its pod goes from one failure to another.
func (m *monitor) followPods(ctx context.Context, namespace string) {
	if m.pods[namespace] {
		return
	}
	m.pods[namespace] = true
	watch, err := m.run.client.Open(ctx, kube.Pods(namespace), "", kube.MetadataOnly)
	if err != nil {
		m.goBlind()
		return
	}
	m.streams.Go(func() {
		_ = watch.Run(ctx, func() {}, func(kube.Change) { m.stir() }) // polling finds out what is wrong
		m.goBlind()
	})
}

func (m *monitor) hear(event watchcache.Event) {
	if event.Unmanaged {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gap = m.gap || event.Gap
	if !event.Gap {
		m.queue = append(m.queue, event.Change)
	}
	m.stir()
}

func (m *monitor) goBlind() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blind = true
	m.stir()
}

func (m *monitor) stir() {
	select {
	case m.stirred <- struct{}{}:
	default:
	}
}

// deliver brings items up to date, and calls each after every change to one.
// It reports whether there was a gap, and whether the sync must poll.
func (m *monitor) deliver(items []*item, each func(*item)) (gap, blind bool) {
	m.mu.Lock()
	queue, gap, blind := m.queue, m.gap, m.blind
	m.queue, m.gap = nil, false
	m.mu.Unlock()
	byUID := map[string]*item{}
	for _, it := range items {
		if it.live != nil {
			byUID[it.live.UID] = it
		} else if it.entry.UID != "" {
			byUID[it.entry.UID] = it
		}
	}
	for _, change := range queue {
		// An event from before our write would show the old spec as healthy.
		it := byUID[change.Live.UID]
		if it == nil || (it.live != nil && change.Live.Generation < it.live.Generation) {
			continue
		}
		it.see(change.Live)
		if change.Deleted {
			it.see(nil)
		}
		each(it)
	}
	return gap, blind
}

// close returns when the watches have ended, after their context has.
func (m *monitor) close() {
	m.follower.Close()
	m.streams.Wait()
}
