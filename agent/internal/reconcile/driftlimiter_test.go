package reconcile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

func TestDriftThatKeepsReturningIsThrottledAndReportedOnce(t *testing.T) {
	id := apply.ID{Kind: "ConfigMap", Name: "a"}
	now := time.Unix(1e9, 0)
	queue := driftLimiter{}
	suspects := []apply.Suspect{{Object: id, State: "drifted"}}
	var pauses []time.Duration
	told := 0
	for range 16 {
		var pause time.Duration
		if len(queue.due(suspects, now)) == 0 {
			pause = queue.wakeAt(now).Sub(now)
			now = now.Add(pause)
			require.Equal(t, suspects, queue.due(suspects, now))
		}
		pauses = append(pauses, pause/time.Second)
		if queue.record(suspects, []apply.Outcome{{Object: id, Action: apply.Repaired, Manager: "operator"}}, now) {
			told++
		}
	}
	require.Equal(t, []time.Duration{0, 0, 0, 0, 0, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600}, pauses)
	require.Equal(t, 5, told)
	require.Len(t, queue.problems("pos"), 1)

	queue.due(nil, queue.wakeAt(now))
	require.Empty(t, queue.problems("pos"))
	require.Empty(t, queue.due(suspects, now.Add(time.Minute)))
	require.Len(t, queue.problems("pos"), 1, "a throttled object is reported while it waits")
	queue.due(nil, now.Add(time.Hour))
	require.Empty(t, queue)
}

func TestASuspectIsLookedIntoOnceForEachState(t *testing.T) {
	now := time.Unix(1e9, 0)
	queue := driftLimiter{}
	first := []apply.Suspect{{State: "1"}}
	second := []apply.Suspect{{State: "2"}}
	require.False(t, queue.record(queue.due(first, now), nil, now))
	require.Empty(t, queue.due(first, now.Add(time.Hour)))
	require.Zero(t, queue.wakeAt(now))
	require.Empty(t, queue.due(second, now))
	require.Equal(t, second, queue.due(second, queue.wakeAt(now)))
}
