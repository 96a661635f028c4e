// Package watchdog tells a loop that makes progress from one that hangs.
//
// The work sends heartbeats through its context, because only the work itself
// can tell a long wait that is intended from a hang.
package watchdog

import (
	"context"
	"sync/atomic"
	"time"
)

// origin makes the times monotonic.
var origin = time.Now()

// Monitor belongs to one loop. The zero value is idle.
type Monitor struct {
	lastHeartbeat atomic.Int64
	working       atomic.Bool
	pauses        atomic.Int32
}

type contextKey struct{}

// Begin starts a unit of work, which must send heartbeats through the returned context.
func (m *Monitor) Begin(ctx context.Context) (_ context.Context, done func()) {
	m.beat()
	m.working.Store(true)
	return context.WithValue(ctx, contextKey{}, m), func() { m.working.Store(false) }
}

// SinceHeartbeat returns the time since the last heartbeat. It is zero while the loop is idle or paused.
func (m *Monitor) SinceHeartbeat() time.Duration {
	if !m.working.Load() || m.pauses.Load() > 0 {
		return 0
	}
	return time.Since(origin) - time.Duration(m.lastHeartbeat.Load())
}

func (m *Monitor) beat() { m.lastHeartbeat.Store(int64(time.Since(origin))) }

// Heartbeat reports progress to the context's Monitor, if it has one.
func Heartbeat(ctx context.Context) {
	if m, ok := ctx.Value(contextKey{}).(*Monitor); ok {
		m.beat()
	}
}

// Pause stops the monitoring during a wait that has its own timeout, or that is for work with its own Monitor.
func Pause(ctx context.Context) (resume func()) {
	m, ok := ctx.Value(contextKey{}).(*Monitor)
	if !ok {
		return func() {}
	}
	m.pauses.Add(1)
	return func() {
		m.beat()
		m.pauses.Add(-1)
	}
}
