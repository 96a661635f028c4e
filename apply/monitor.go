package apply

import (
	"context"
	"slices"
	"sync"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/watchcache"
)

// monitor watches the kinds that a sync waits for, through the Engine's watch cache.
// It only queues the events. The sync's own goroutine applies them to the items, in deliver.
type monitor struct {
	call         *call
	reader       *reader
	subscription *watchcache.Subscription
	// kinds are the watched kinds, each with a namespace. podNamespaces are the namespaces whose pods are watched.
	kinds         []kube.Ref
	podNamespaces map[string]bool
	podWatches    sync.WaitGroup
	// changed has a value when there is something new to check.
	changed chan struct{}

	mu    sync.Mutex
	queue []kube.Change
	// hadGap says that events may have been missed.
	hadGap bool
	// mustPoll says that a watch of pods has failed, so that the sync must poll from then on.
	mustPoll bool
}

func newMonitor(c *call, reader *reader) *monitor {
	m := &monitor{call: c, reader: reader, podNamespaces: map[string]bool{}, changed: make(chan struct{}, 1)}
	m.subscription = c.conn.cache.Subscribe(m.enqueue)
	return m
}

// watch adds the kinds of those items that have health.
func (m *monitor) watch(ctx context.Context, items []*item) error {
	for _, it := range filter(items, m.call.hasHealth) {
		kind := it.ref()
		kind.Name = ""
		if !slices.Contains(m.kinds, kind) {
			m.kinds = append(m.kinds, kind)
		}
	}
	return m.subscription.Watch(ctx, m.call.client, m.call.owner, m.kinds)
}

// catchUp brings watched items up to date after events may have been missed.
// It reports whether the cache is in sync for them all.
func (m *monitor) catchUp(ctx context.Context, items []*item) (bool, error) {
	areAllInSync := true
	var toRead []*item
	for _, it := range filter(items, m.call.hasHealth) {
		live, isInSync := m.reader.fromCache(it)
		areAllInSync = areAllInSync && isInSync
		// A cache that has not seen the sync's write yet would show the old spec as healthy.
		if live != nil && it.live != nil && live.UID == it.live.UID && live.Generation >= it.live.Generation {
			it.setLive(live)
		} else {
			toRead = append(toRead, it)
		}
	}
	return areAllInSync, m.reader.readLive(ctx, toRead)
}

// watchPods signals changed whenever a pod of the namespace changes. Pods do not have tender's label, and a
// workload's status stays the same while its pod goes from one failure to another.
func (m *monitor) watchPods(ctx context.Context, namespace string) {
	if m.podNamespaces[namespace] {
		return
	}
	m.podNamespaces[namespace] = true
	watch, err := m.call.client.Open(ctx, kube.Pods(namespace), "", kube.MetadataOnly)
	if err != nil {
		m.fallBackToPolling()
		return
	}
	m.podWatches.Go(func() {
		_ = watch.Run(ctx, func() {}, func(kube.Change) { m.signal() }) // Polling will report what is wrong.
		m.fallBackToPolling()
	})
}

func (m *monitor) enqueue(event watchcache.Event) {
	if event.Unmanaged {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if event.Gap {
		m.hadGap = true
	} else {
		m.queue = append(m.queue, event.Change)
	}
	m.signal()
}

func (m *monitor) fallBackToPolling() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mustPoll = true
	m.signal()
}

func (m *monitor) signal() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// deliver applies the queued events to the items, and calls onChange after each.
func (m *monitor) deliver(items []*item, onChange func(*item)) (hadGap, mustPoll bool) {
	m.mu.Lock()
	queue := m.queue
	hadGap = m.hadGap
	mustPoll = m.mustPoll
	m.queue = nil
	m.hadGap = false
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
		it := byUID[change.Live.UID]
		// An event from before the sync's write would show the old spec as healthy.
		if it == nil || (it.live != nil && change.Live.Generation < it.live.Generation) {
			continue
		}
		it.setLive(change.Live) // The last state of a deleted Job says how the Job ended.
		if change.Deleted {
			it.setLive(nil)
		}
		onChange(it)
	}
	return hadGap, mustPoll
}

// close returns when the watches have ended. Their context must have been cancelled first.
func (m *monitor) close() {
	m.subscription.Close()
	m.podWatches.Wait()
}
