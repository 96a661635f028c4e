package view

import (
	"cmp"
	"sync"
	"time"

	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/internal/site/status"
)

// Activity is what a bundle's goroutines publish of their work. It is safe for concurrent use.
type Activity struct {
	changes *sched.Broadcaster

	mu                sync.Mutex
	sync, download    *status.Progress
	isChangingRelease bool
	lastPoll          Poll
}

// Poll is the last poll of a bundle's source that got an answer or gave up.
type Poll struct {
	// RequestedAt is a time before the poll began.
	RequestedAt time.Time
	Succeeded   bool
	// HasAnswer says that the source has told what it offers, even if that is nothing or was refused.
	HasAnswer bool
}

// Status returns what the status shows of the bundle's work.
func (a *Activity) Status() status.Activity {
	a.mu.Lock()
	defer a.mu.Unlock()
	return status.Activity{Progress: cmp.Or(a.sync, a.download), IsChangingRelease: a.isChangingRelease}
}

// SetSyncProgress publishes the reconciler's progress, or nil.
func (a *Activity) SetSyncProgress(progress *status.Progress) {
	defer a.changes.Notify()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sync = progress
}

// SyncProgress returns the reconciler's progress, or nil.
func (a *Activity) SyncProgress() *status.Progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sync
}

// SetDownloadProgress publishes the fetcher's progress, or nil.
func (a *Activity) SetDownloadProgress(progress *status.Progress) {
	defer a.changes.Notify()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.download = progress
}

// SetChangingRelease publishes whether a deploy or a rollback is under way.
func (a *Activity) SetChangingRelease(is bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.isChangingRelease = is
}

// LastPoll returns the zero value until a poll has ended.
func (a *Activity) LastPoll() Poll {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lastPoll
}

// SetLastPoll publishes the end of a poll.
func (a *Activity) SetLastPoll(poll Poll) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastPoll = poll
}
