package backoff

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var start = time.Unix(1e9, 0)

func TestTheWaitDoublesUpToItsLimitAndASuccessResetsIt(t *testing.T) {
	noJitter := Instant{start, 0.5}
	var timer Timer
	var waits []time.Duration
	for range 70 {
		timer.Fail(noJitter, time.Second, 5*time.Second)
		waits = append(waits, timer.Due.Sub(start)/time.Second)
	}
	require.Equal(t, []time.Duration{1, 2, 4, 5, 5}, waits[:5])
	require.EqualValues(t, 5, waits[69])

	timer.Succeed(noJitter, time.Minute)
	require.Equal(t, Timer{Due: start.Add(time.Minute), SetAt: start}, timer)
}

func TestJitterIsATenthEachWay(t *testing.T) {
	require.Equal(t, 90*time.Second, Instant{Random: 0}.Jitter(100*time.Second))
	require.Equal(t, 110*time.Second, Instant{Random: 1}.Jitter(100*time.Second))
}

func TestARequestExpiresOnlyWorkFromBeforeIt(t *testing.T) {
	var timer Timer
	timer.Succeed(Instant{Time: start}, time.Hour)
	timer.ExpireIfSetBefore(start.Add(-time.Second))
	require.False(t, timer.IsDue(start))
	timer.ExpireIfSetBefore(start.Add(time.Second))
	require.True(t, timer.IsDue(start))
}

func TestShortenNeverLengthens(t *testing.T) {
	var timer Timer
	timer.Succeed(Instant{start, 0.5}, time.Minute)
	timer.Shorten(time.Hour)
	require.Equal(t, start.Add(time.Minute), timer.Due)
	timer.Shorten(time.Second)
	require.Equal(t, start.Add(time.Second), timer.Due)
}
