package watchcache

import (
	"context"
	"maps"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/watchdog"
)

// Subscription is one user of the cache.
type Subscription struct {
	cache *Cache
	// notify is called with the cache locked, so events arrive in order.
	notify  func(Event)
	bundle  string
	streams map[scope]*stream
}

// Subscribe returns a Subscription that watches nothing yet. notify must not block, and must not use the cache.
func (c *Cache) Subscribe(notify func(Event)) *Subscription {
	return &Subscription{cache: c, notify: notify}
}

// Watch replaces what the subscription watches. For the kinds of refs, it gets the changes to owner's objects.
// For the kinds of foreign, it gets a gap when anyone's object is created or deleted, or changes its health.
//
// Watch returns once each new stream has listed its kind, or has failed to. A failed stream keeps trying.
func (s *Subscription) Watch(
	ctx context.Context, client *kube.Client, owner plan.Owner, refs []kube.Ref, foreign ...kube.Ref,
) error {
	// Each request of a stream has its own timeout.
	resumeWatchdog := watchdog.Pause(ctx)
	defer resumeWatchdog()
	streams := s.setStreams(client, owner, refs, foreign)
	for {
		for _, stream := range streams {
			select {
			case <-stream.attempted:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		// If a kind was forbidden across all namespaces, this starts a stream for each namespace.
		next := s.setStreams(client, owner, refs, foreign)
		if maps.Equal(streams, next) {
			return nil
		}
		streams = next
	}
}

// Close ends the subscription, and with it each stream that no other subscription uses.
func (s *Subscription) Close() { s.setStreams(nil, plan.Owner{}, nil, nil) }

func (s *Subscription) setStreams(client *kube.Client, owner plan.Owner, refs, foreign []kube.Ref) map[scope]*stream {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	wanted := map[scope]*stream{}
	for _, ref := range refs {
		key := s.cache.scopeOf(client, owner.Site, ref)
		wanted[key] = s.join(client, key)
	}
	for _, ref := range foreign {
		key := s.cache.scopeOf(client, "", ref)
		wanted[key] = s.join(client, key)
	}
	for key, stream := range s.streams {
		if wanted[key] == nil {
			s.leave(stream)
		}
	}
	s.bundle = owner.Bundle
	s.streams = wanted
	return wanted
}

func (s *Subscription) join(client *kube.Client, key scope) *stream {
	stream := s.cache.streams[key]
	if stream == nil {
		stream = startStream(s.cache, client, key)
		s.cache.streams[key] = stream
	}
	stream.subscribers[s] = true
	return stream
}

func (s *Subscription) leave(stream *stream) {
	delete(stream.subscribers, s)
	if len(stream.subscribers) == 0 {
		stream.stop()
		delete(s.cache.streams, stream.scope)
	}
}

// owns reports whether an object, which may be nil, has the label of the subscription's bundle.
func (s *Subscription) owns(live *kube.Live) bool {
	return live != nil && live.Labels[plan.BundleLabel] == s.bundle
}
