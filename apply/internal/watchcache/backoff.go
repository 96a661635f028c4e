package watchcache

import (
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
)

const (
	minDelay = 100 * time.Millisecond
	// maxOutageDelay is short, so that the cache soon notices that the server is back.
	maxOutageDelay = 5 * time.Second
	// maxDelay is for the faults that only a person or a new release can fix: RBAC, or a CRD that is gone.
	maxDelay = 5 * time.Minute
)

// backoff spaces a stream's attempts to list and watch.
type backoff struct {
	delay        time.Duration
	failingSince time.Time
}

func newBackoff(now time.Time) backoff { return backoff{delay: minDelay, failingSince: now} }

// next returns the time to wait after an attempt that began at started, and has just ended with a fault.
func (b *backoff) next(fault kube.Fault, started, now time.Time) time.Duration {
	delay := b.delay
	switch {
	case fault == kube.Forbidden:
		delay = maxDelay
	case now.Sub(started) > maxOutageDelay:
		// The attempt worked for a while, so this is a new failure.
		delay = minDelay
		b.failingSince = now
	case fault != kube.Down:
		// The server is up, but the kind is gone or broken. The longer that lasts, the less often it is tried.
		delay = min(max(delay, now.Sub(b.failingSince)/10), maxDelay)
	}
	b.delay = min(2*delay, maxOutageDelay)
	return delay
}
