package apply

import (
	"context"
	"sync"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// monitor watches the kinds that a sync waits for. Its goroutines only queue
// what they hear; the sync's own goroutine takes that in.
type monitor struct {
	client   *kube.Client
	selector string
	followed map[kube.Ref]bool
	streams  sync.WaitGroup
	// stirred has a value when there is something new to look at.
	stirred chan struct{}

	mu    sync.Mutex
	queue []kube.Change
	// blind is set once a watch has failed or is not allowed; the sync then polls.
	blind bool
}

func newMonitor(client *kube.Client, selector string) *monitor {
	return &monitor{client: client, selector: selector, followed: map[kube.Ref]bool{}, stirred: make(chan struct{}, 1)}
}

// scopes returns one address for each kind with health among the items: in
// their namespace if they share one, else in all.
func scopes(client *kube.Client, items []*item) map[kube.Ref][]*item {
	kinds := map[kube.Ref][]*item{}
	for _, it := range items {
		if kind := it.ref(); addressed(it) && client.Rules.Applies(kind.GroupKind()) {
			kind.Namespace, kind.Name = "", ""
			kinds[kind] = append(kinds[kind], it)
		}
	}
	scoped := map[kube.Ref][]*item{}
	for kind, members := range kinds {
		kind.Namespace = members[0].entry.Namespace
		for _, it := range members {
			if it.entry.Namespace != kind.Namespace {
				kind.Namespace = ""
			}
		}
		scoped[kind] = members
	}
	return scoped
}

// follow watches the items' kinds, and returns the items that it was not
// watching before. Those must be read afresh, once.
func (m *monitor) follow(ctx context.Context, items []*item) (fresh []*item) {
	for scope, members := range scopes(m.client, items) {
		everywhere := scope
		everywhere.Namespace = ""
		if !m.followed[everywhere] && m.start(ctx, scope, m.selector, kube.WithHealth, m.enqueue) {
			fresh = append(fresh, members...)
		}
	}
	return fresh
}

// followPods only stirs the wait. Pods bear no label of ours, and a workload's
// status stays the same while its pod goes from one failure to another.
func (m *monitor) followPods(ctx context.Context, namespace string) {
	m.start(ctx, kube.Pods(namespace), "", kube.MetadataOnly, func(kube.Change) { m.stir() })
}

func (m *monitor) start(ctx context.Context, scope kube.Ref, selector string, depth kube.Depth, each func(kube.Change)) (isNew bool) {
	key := scope
	if selector == "" {
		key.Name = "*"
	}
	if m.followed[key] {
		return false
	}
	m.followed[key] = true
	watch, err := m.client.Open(ctx, scope, selector, depth)
	if err != nil {
		m.goBlind()
		return true
	}
	m.streams.Go(func() {
		_ = watch.Run(ctx, each) // polling finds out what is wrong
		m.goBlind()
	})
	return true
}

func (m *monitor) enqueue(change kube.Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue = append(m.queue, change)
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
// It reports whether the watches can still be trusted.
func (m *monitor) deliver(items []*item, each func(*item)) (sighted bool) {
	m.mu.Lock()
	queue, blind := m.queue, m.blind
	m.queue = nil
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
		if it.see(change.Live); change.Deleted {
			it.see(nil)
		}
		each(it)
	}
	return !blind
}

// wait returns when the watches have ended, after their context has.
func (m *monitor) wait() { m.streams.Wait() }
