package watchcache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// stream lists and watches one kind, and starts again with a new list after any break.
//
// Its own goroutine calls run, listAndWatch and the on... methods, which lock the cache when they need to.
// The caller of any other method must hold the cache's lock.
type stream struct {
	cache  *Cache
	client *kube.Client
	scope  scope
	cancel context.CancelFunc
	// attempted is closed, by markAttempted, once the first attempt has got in sync or has failed.
	attempted     chan struct{}
	markAttempted func()
	// retryNow ends the wait between two attempts.
	retryNow chan struct{}

	// The cache's lock guards the fields below.

	// cancelAttempt ends the list or the watch that is in progress.
	cancelAttempt context.CancelFunc
	subscribers   map[*Subscription]bool
	// objects is nil while the stream is not in sync.
	objects *objectSet
	// version is the resourceVersion that the watch has reached.
	version string
	// listCount is the value behind Cache.ListToken.
	listCount int
}

func startStream(cache *Cache, client *kube.Client, key scope) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	s := &stream{
		cache:       cache,
		client:      client,
		scope:       key,
		cancel:      cancel,
		attempted:   make(chan struct{}),
		retryNow:    make(chan struct{}, 1),
		subscribers: map[*Subscription]bool{},
	}
	s.markAttempted = sync.OnceFunc(func() { close(s.attempted) })
	go s.run(ctx)
	return s
}

func (s *stream) run(ctx context.Context) {
	defer s.markAttempted()
	delays := newBackoff(time.Now())
	for {
		started := time.Now()
		err := s.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		s.onBreak(err)
		s.markAttempted()
		select {
		case <-time.After(delays.next(kube.Classify(err), started, time.Now())):
		case <-s.retryNow:
		case <-ctx.Done():
			return
		}
	}
}

// listAndWatch is one attempt. It always returns an error.
func (s *stream) listAndWatch(ctx context.Context) (err error) {
	// No caller could recover a panic in this goroutine, so one odd object would end the whole process.
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.cache.mu.Lock()
	s.cancelAttempt = cancel
	s.cache.mu.Unlock()

	if err := s.cache.ready(ctx); err != nil {
		return err
	}
	selector := plan.BundleLabel
	if s.scope.isForeign() {
		selector = ""
	}
	objects := newObjectSet()
	watch, err := s.client.ListAndOpen(ctx, s.scope.kind, selector, kube.WithHealth, func(live *kube.Live) {
		if s.scope.includes(live) {
			objects.put(live)
		}
	})
	if err != nil {
		return err
	}
	// The list counts only once the watch is accepted, because RBAC may allow the list alone.
	return watch.Run(ctx, func() { s.onSync(ctx, objects, watch.Version()) }, s.onChange)
}

func (s *stream) onSync(ctx context.Context, objects *objectSet, version string) {
	defer s.markAttempted()
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	if ctx.Err() != nil {
		return // The stream was stopped during the list.
	}
	s.objects = objects
	s.version = version
	s.listCount++
	s.cache.syncedCount++
	s.notifyGap()
}

func (s *stream) onChange(change kube.Change) {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.version = change.Live.ResourceVersion
	if s.isSynced() {
		s.update(change)
	}
}

func (s *stream) onBreak(err error) {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	wasSynced := s.isSynced()
	s.dropObjects()
	// Only an expired watch proves that the server has kept running.
	if wasSynced && !errors.Is(err, kube.ErrExpired) {
		s.cache.epoch++
	}
	isClusterWide := s.scope.kind.Namespace == ""
	fallsBack := kube.Classify(err) == kube.Forbidden && isClusterWide && !s.cache.perNamespace[s.scope]
	if fallsBack {
		s.cache.perNamespace[s.scope] = true
	}
	if wasSynced || fallsBack {
		s.notifyGap()
	}
}

func (s *stream) isSynced() bool { return s.objects != nil }

func (s *stream) stop() {
	s.cancel()
	s.dropObjects()
}

func (s *stream) dropObjects() {
	if !s.isSynced() {
		return
	}
	s.objects = nil
	s.cache.syncedCount--
	// With no watch open, a restart of the server would go unnoticed.
	if s.cache.syncedCount == 0 {
		s.cache.epoch++
	}
}

func (s *stream) recordWrite(live *kube.Live) {
	if !s.isSynced() {
		// A write has succeeded, so the kind is available again.
		select {
		case s.retryNow <- struct{}{}:
		default:
		}
		return
	}
	// If the watch has passed this write already, it may also have seen the object's deletion.
	if kube.IsLater(live.ResourceVersion, s.version) {
		s.update(kube.Change{Live: live})
	}
}

// update stores a change, and notifies the subscribers. The stream must be in sync.
func (s *stream) update(change kube.Change) {
	key := keyOf(change.Live.ID)
	old := s.objects.get(key)
	change.Deleted = change.Deleted || !s.scope.includes(change.Live)
	if old == nil && change.Deleted {
		return
	}
	// recordWrite may have stored a later state than the watch has reached.
	if old != nil && kube.IsLater(old.ResourceVersion, change.Live.ResourceVersion) {
		return
	}
	s.objects.put(change.Live)
	change.Live = s.objects.get(key)
	if change.Deleted {
		s.objects.delete(key)
	}
	s.notifyChange(old, change)
}

func (s *stream) notifyChange(old *kube.Live, change kube.Change) {
	if s.scope.isForeign() {
		if old == nil || change.Deleted || old.Health != change.Live.Health {
			s.listCount++
			s.notifyGap()
		}
		return
	}
	event, matters := eventFor(old, change)
	if !matters {
		return
	}
	for subscriber := range s.subscribers {
		if subscriber.owns(change.Live) || subscriber.owns(old) {
			subscriber.notify(event)
		}
	}
}

func (s *stream) notifyGap() {
	for subscriber := range s.subscribers {
		subscriber.notify(Event{Gap: true})
	}
}
