package sched

import (
	"context"
	"time"
)

// Alarm fires at a time, and never for the zero time.
func Alarm(at time.Time) <-chan time.Time {
	if at.IsZero() {
		return nil
	}
	return time.After(time.Until(at))
}

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Merge returns a context that has the values of ctx, and ends with ctx or with life.
func Merge(ctx, life context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(life, func() { cancel(context.Cause(life)) })
	return ctx, func() {
		detach()
		cancel(nil)
	}
}
