package sched

import (
	"time"

	"github.com/tender-edge/tender/internal/base/backoff"
)

const (
	// FirstPollRetry is short because a signature often lands just after its tag.
	FirstPollRetry = 5 * time.Second
	// A registry's Retry-After counts for up to maxSkippedPolls intervals, or for minPauseLimit if that is longer.
	// So a registry cannot silence a site for long.
	maxSkippedPolls = 10
	minPauseLimit   = 30 * time.Second
)

// PollTimer says when a source is polled next. The zero value is due at once.
type PollTimer struct {
	backoff.Timer
	// pausedUntil obeys the registry's Retry-After. Not even Expire shortens it.
	pausedUntil time.Time
}

// AfterPoll sets the timer. pause is what the registry has asked for, or zero.
func (t *PollTimer) AfterPoll(succeeded bool, interval, pause time.Duration) {
	now := backoff.Now()
	if succeeded {
		t.Succeed(now, interval)
	} else {
		t.Fail(now, FirstPollRetry, interval)
	}
	pause = min(pause, max(maxSkippedPolls*interval, minPauseLimit))
	t.pausedUntil = now.Time.Add(now.Jitter(pause) + pause/10) // the jitter only ever lengthens a pause
}

// Next returns when the next poll is due.
func (t *PollTimer) Next() time.Time {
	if t.pausedUntil.After(t.Due) {
		return t.pausedUntil
	}
	return t.Due
}
