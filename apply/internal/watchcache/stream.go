package watchcache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"unique"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

const (
	firstRetry = 100 * time.Millisecond
	// longestRetry is for a server that is down and a CRD that has gone; refusedRetry for RBAC.
	longestRetry = 5 * time.Second
	refusedRetry = 5 * time.Minute
)

type name struct {
	namespace unique.Handle[string]
	name      string
}

func nameOf(id kube.ID) name { return name{unique.Make(id.Namespace), id.Name} }

// stream is one list and watch. The cache's lock guards what follows stop.
type stream struct {
	cache  *Cache
	client *kube.Client
	scope  scope
	// tried is closed once the first try has got in sync, or has failed.
	tried  chan struct{}
	retry  chan struct{}
	cancel context.CancelFunc

	// endTry ends the list or the watch that is under way.
	endTry    context.CancelFunc
	followers map[*Subscription]bool
	// objects is nil while the stream is not in sync.
	objects map[name]summary
	shapes  shapes
	// version is the resourceVersion that it has come to, and lists counts its fresh starts.
	version string
	lists   int
}

func startStream(c *Cache, client *kube.Client, key scope) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	s := &stream{cache: c, client: client, scope: key, tried: make(chan struct{}), retry: make(chan struct{}, 1), cancel: cancel, followers: map[*Subscription]bool{}}
	go s.run(ctx)
	return s
}

// stop is called with the cache locked.
func (s *stream) stop() {
	s.cancel()
	s.forget()
}

func (s *stream) forget() {
	if s.objects == nil {
		return
	}
	s.objects = nil
	s.cache.inSync--
	if s.cache.inSync == 0 {
		s.cache.epoch++
	}
}

func (s *stream) run(ctx context.Context) {
	settled := sync.OnceFunc(func() { close(s.tried) })
	defer settled()
	for pause, whole := firstRetry, time.Now(); ; pause = min(2*pause, longestRetry) {
		began := time.Now()
		err := s.try(ctx, settled)
		if ctx.Err() != nil {
			return
		}
		s.broke(err)
		settled()
		switch fault := kube.Classify(err); {
		case fault == kube.Forbidden:
			pause = refusedRetry
		case time.Since(began) > longestRetry:
			pause, whole = firstRetry, time.Now()
		case fault != kube.Down: // the longer that a kind has been gone, the less is it asked for
			pause = min(max(pause, time.Since(whole)/10), refusedRetry)
		}
		select {
		case <-time.After(pause):
		case <-s.retry:
		case <-ctx.Done():
			return
		}
	}
}

func (s *stream) try(ctx context.Context, settled func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	ctx, end := context.WithCancel(ctx)
	defer end()
	s.cache.mu.Lock()
	s.endTry = end
	s.cache.mu.Unlock()
	if err := s.cache.ready(ctx); err != nil {
		return err
	}
	objects, table := map[name]summary{}, shapes{}
	selector := plan.BundleLabel
	if s.scope.site == "" {
		selector = ""
	}
	watch, err := s.client.ListAndOpen(ctx, s.scope.kind, selector, kube.WithHealth, func(live *kube.Live) {
		if s.holds(live) {
			objects[nameOf(live.ID)] = table.summarise(live)
		}
	})
	if err != nil {
		return err
	}
	return watch.Run(ctx, func() {
		defer settled()
		s.cache.mu.Lock()
		defer s.cache.mu.Unlock()
		if ctx.Err() == nil {
			s.objects = objects
			s.shapes = table
			s.version = watch.Version()
			s.lists++
			s.cache.inSync++
			s.tellGap()
		}
	}, func(change kube.Change) {
		s.cache.mu.Lock()
		defer s.cache.mu.Unlock()
		s.version = change.Live.ResourceVersion
		s.take(change)
	})
}

func (s *stream) holds(live *kube.Live) bool {
	return s.scope.site == "" || plan.OfSite(live, s.scope.site)
}

func (s *stream) broke(err error) {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	wasWhole := s.objects != nil
	s.forget()
	if wasWhole && !errors.Is(err, kube.ErrExpired) {
		s.cache.epoch++
	}
	narrowed := kube.Classify(err) == kube.Forbidden && s.scope.kind.Namespace == "" && !s.cache.narrow[s.scope]
	if narrowed {
		s.cache.narrow[s.scope] = true
	}
	if wasWhole || narrowed {
		s.tellGap()
	}
}

func (s *stream) tellGap() {
	for f := range s.followers {
		f.tell(Event{Gap: true})
	}
}

func (s *stream) offer(live *kube.Live) {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	if s.objects == nil {
		select {
		case s.retry <- struct{}{}: // a write has worked, so its kind is back
		default:
		}
	} else if kube.IsLater(live.ResourceVersion, s.version) {
		s.take(kube.Change{Live: live})
	}
}

// take is called with the cache locked.
func (s *stream) take(change kube.Change) {
	key := nameOf(change.Live.ID)
	old := s.objects[key].expand(key)
	change.Deleted = change.Deleted || !s.holds(change.Live)
	if s.objects == nil || (old == nil && change.Deleted) ||
		(old != nil && kube.IsLater(old.ResourceVersion, change.Live.ResourceVersion)) {
		return
	}
	if len(s.shapes) > len(s.objects)+16 {
		clear(s.shapes) // those of a status that keeps changing must not pile up
	}
	s.objects[key] = s.shapes.summarise(change.Live)
	change.Live = s.objects[key].expand(key)
	if change.Deleted {
		delete(s.objects, key)
	}
	if s.scope.site == "" {
		if old == nil || change.Deleted || old.Health != change.Live.Health {
			s.lists++
			s.tellGap()
		}
		return
	}
	event := Event{Change: change, Drift: old == nil || change.Deleted || drifts(old, change.Live)}
	if event.Unmanaged = !event.Drift && old.Health == change.Live.Health; event.Unmanaged && old.Stamp == change.Live.Stamp {
		return
	}
	for f := range s.followers {
		if f.bundle == change.Live.Labels[plan.BundleLabel] || (old != nil && f.bundle == old.Labels[plan.BundleLabel]) {
			f.tell(event)
		}
	}
}
