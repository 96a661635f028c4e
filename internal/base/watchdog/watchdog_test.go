package watchdog

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyRunningWorkNeedsHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Monitor
		after := func(d time.Duration) time.Duration {
			time.Sleep(d)
			return p.SinceHeartbeat()
		}
		require.Zero(t, after(time.Hour))
		ctx, done := p.Begin(t.Context())
		require.Equal(t, time.Minute, after(time.Minute))
		Heartbeat(ctx)
		require.Equal(t, time.Second, after(time.Second))
		resume := Pause(ctx)
		require.Zero(t, after(time.Hour))
		resume()
		require.Equal(t, time.Second, after(time.Second))
		done()
		require.Zero(t, after(time.Hour))
	})
}
