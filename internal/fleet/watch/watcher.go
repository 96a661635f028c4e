// Package watch reads a fleet again and again, and passes each result to a notifier and to a web server.
// It never writes to a registry.
package watch

import (
	"context"
	"time"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/notify"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

// Status is the result of one read. Nothing changes it afterwards.
type Status struct {
	// View is from the last read that has succeeded. Its time is zero if none has.
	View overview.View
	// ReadError is nil if this read has succeeded.
	ReadError error
	// NotifyError is from the last attempt to notify, and Unsent is the number of messages that it has left.
	NotifyError error
	Unsent      int

	// isMistake says that the first read has found a mistake in the flags.
	isMistake bool
}

// Watcher polls a fleet.
type Watcher struct {
	Fleet    Fleet
	Interval time.Duration
	// Notifier may be nil.
	Notifier *notify.Notifier
}

// Once reads the fleet, and sends the notifications that are due. last is zero for the first read.
func (w Watcher) Once(ctx context.Context, last Status) Status {
	status := Status{View: last.View}
	view, reading, err := w.Fleet.read(ctx)
	status.ReadError = err
	if err == nil {
		status.View = view
	}
	// Later, the same error means that a file has broken while nobody looks, so it counts as any failed read does.
	status.isMistake = problem.IsUsage(err) && last.ReadError == nil && last.View.At.IsZero()
	if w.Notifier != nil && ctx.Err() == nil && !status.isMistake {
		status.NotifyError = w.Notifier.Update(ctx, reading)
		status.Unsent = w.Notifier.Unsent()
	}
	return status
}

// Run calls show after each read, until ctx ends. It fails only if the first read shows a mistake in the flags.
func (w Watcher) Run(ctx context.Context, show func(Status)) error {
	var status Status
	for {
		status = w.Once(ctx, status)
		if ctx.Err() != nil {
			return nil
		}
		if status.isMistake {
			return status.ReadError
		}
		show(status)
		select {
		case <-time.After(w.Interval):
		case <-ctx.Done():
			return nil
		}
	}
}

// Page returns a page with the given settings that shows the status.
func (s Status) Page(settings overview.Page) overview.Page {
	settings.View = s.View
	if s.ReadError != nil {
		message, _ := problem.Split(s.ReadError)
		settings.Error = mask.Logins(message, mask.Hidden)
	}
	return settings
}
