package sched

import (
	"context"
	"sync"
	"time"
)

// Broadcaster wakes all who wait for a change. While nobody waits, Notify costs one lock. The zero value is ready.
type Broadcaster struct {
	mu      sync.Mutex
	changed chan struct{}
}

// Next returns a channel that is closed at the next change.
func (b *Broadcaster) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

// Notify tells of a change.
func (b *Broadcaster) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// OnChange calls step after each change and at the time that step has returned, until ctx ends.
// It waits for debounce before each call, so that a burst of changes counts as one.
func (b *Broadcaster) OnChange(ctx context.Context, debounce time.Duration, step Step) {
	for Sleep(ctx, debounce) {
		changed := b.Next()
		select {
		case <-Alarm(step(ctx)):
		case <-changed:
		case <-ctx.Done():
		}
	}
}
