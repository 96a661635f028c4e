package kube

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// InFlight is the limit on concurrent requests. An API server on two cores gets no faster with more.
	InFlight = 16
	// A request that takes longer than slowAfter is waiting for a webhook, and not for the server.
	// It then stops counting against InFlight, so that it cannot hold up other bundles.
	slowAfter     = 2 * time.Second
	maxRetryAfter = 30 * time.Second
)

// limiter bounds the load that all of an engine's requests together put on the server.
// When a write gets a 429, all requests wait for its Retry-After.
type limiter struct {
	next        http.RoundTripper
	slots       chan struct{}
	pausedUntil atomic.Pointer[time.Time]
}

func newLimiter(next http.RoundTripper) http.RoundTripper {
	return &limiter{next: next, slots: make(chan struct{}, InFlight)}
}

func (l *limiter) RoundTrip(req *http.Request) (*http.Response, error) {
	// The probe tells a busy server from a dead one, so it must not wait behind other requests.
	if req.URL.Path == "/readyz" {
		return l.next.RoundTrip(req)
	}
	select {
	case l.slots <- struct{}{}:
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	release := sync.OnceFunc(func() { <-l.slots })
	defer release()
	if err := l.waitForPause(req.Context()); err != nil {
		return nil, err
	}
	slow := time.AfterFunc(slowAfter, release)
	defer slow.Stop()
	resp, err := l.next.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusTooManyRequests {
		delay := normalizeRetryAfter(resp.Header)
		// A read also gets a 429 when only its own kind is broken, and other kinds must not wait for that.
		if req.Method != http.MethodGet {
			l.pause(delay)
		}
	}
	return resp, err
}

// WrappedRoundTripper lets client-go reach the transport below.
func (l *limiter) WrappedRoundTripper() http.RoundTripper { return l.next }

func (l *limiter) pause(delay time.Duration) {
	until := time.Now().Add(delay)
	if current := l.pausedUntil.Load(); current == nil || until.After(*current) {
		l.pausedUntil.Store(&until)
	}
}

func (l *limiter) waitForPause(ctx context.Context) error {
	for {
		until := l.pausedUntil.Load()
		if until == nil || !time.Now().Before(*until) {
			return nil
		}
		select {
		case <-time.After(time.Until(*until)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// normalizeRetryAfter sets the header to between a second and maxRetryAfter, and returns that delay.
// client-go repeats a request only if the header is there.
func normalizeRetryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.Atoi(header.Get("Retry-After")) // A missing or malformed value gives 0.
	seconds = min(max(seconds, 1), int(maxRetryAfter/time.Second))
	header.Set("Retry-After", strconv.Itoa(seconds))
	return time.Duration(seconds) * time.Second
}
