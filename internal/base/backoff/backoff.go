// Package backoff says when work is due: after an interval if it succeeded, and after a doubling wait if it failed.
package backoff

import (
	"math/rand/v2"
	"time"
)

// Instant is a time with a random number for the jitter, so that the methods of Timer are pure.
type Instant struct {
	Time time.Time
	// Random is from 0 to 1.
	Random float64
}

// Now returns the present Instant.
func Now() Instant { return Instant{time.Now(), rand.Float64()} }

// Jitter changes a duration by up to a tenth each way. That spreads a fleet, even of boxes cloned from one image.
func (i Instant) Jitter(d time.Duration) time.Duration {
	return d - d/10 + time.Duration(i.Random*float64(d/5))
}

// Timer says when something is due. The zero value is due at once.
// Its times are monotonic and are never stored, so after a restart everything is due.
type Timer struct {
	Due time.Time
	// SetAt is when the timer was last set.
	SetAt time.Time
	// Failures counts the failures since the last success.
	Failures int
}

// Succeed sets the timer for the next interval.
func (t *Timer) Succeed(now Instant, interval time.Duration) {
	*t = Timer{Due: now.Time.Add(now.Jitter(interval)), SetAt: now.Time}
}

// Fail sets the timer for a retry. The wait doubles with each failure, from first up to limit.
func (t *Timer) Fail(now Instant, first, limit time.Duration) {
	wait := min(first<<min(t.Failures, 20), limit)
	*t = Timer{Due: now.Time.Add(now.Jitter(wait)), SetAt: now.Time, Failures: t.Failures + 1}
}

// IsDue reports whether the time has come.
func (t Timer) IsDue(now time.Time) bool { return !now.Before(t.Due) }

// Expire makes the timer due, and keeps its count of failures.
func (t *Timer) Expire() { t.Due = time.Time{} }

// ExpireIfSetBefore makes the timer due, unless the work has been done since a request for it.
func (t *Timer) ExpireIfSetBefore(requested time.Time) {
	if t.SetAt.Before(requested) {
		t.Expire()
	}
}

// Shorten makes the timer due no later than wait after it was set.
func (t *Timer) Shorten(wait time.Duration) {
	if soon := t.SetAt.Add(wait); soon.Before(t.Due) {
		t.Due = soon
	}
}
