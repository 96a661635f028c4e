package publisher

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/overview"
)

func TestWaitRepeatsUntilTheRolloutEnds(t *testing.T) {
	type answer struct {
		outcome overview.Outcome
		err     error
	}
	waiting := answer{outcome: overview.Waiting}
	done := answer{outcome: overview.Done}
	halted := answer{outcome: overview.Halted}
	moved := answer{err: ErrMoved}
	for name, c := range map[string]struct {
		timeout time.Duration
		// The wait must use all the answers, and return the last one.
		answers           []answer
		progress, retries int
	}{
		"no timeout is one step":          {0, []answer{waiting}, 0, 0},
		"a repeated result is shown once": {time.Hour, []answer{waiting, waiting, done}, 1, 0},
		"a halt ends the wait":            {time.Hour, []answer{waiting, halted}, 1, 0},
		"a conflict is retried":           {time.Hour, []answer{moved, done}, 0, 1},
		"a lost state is not retried":     {time.Hour, []answer{{err: ErrBehind}}, 0, 0},
		"the time runs out":               {90 * time.Second, []answer{waiting, waiting, waiting}, 1, 0},
		"the last error is returned":      {time.Minute, []answer{moved, moved}, 0, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls, progress, retries int
			wait := Wait{
				Timeout:    c.timeout,
				Interval:   time.Minute,
				OnProgress: func(Advanced) { progress++ },
				OnRetry:    func(error) { retries++ },
			}
			result, err := wait.Run(t.Context(), func() (Advanced, error) {
				next := c.answers[calls]
				calls++
				return Advanced{Rollouts: []overview.Decision{{Outcome: next.outcome}}}, next.err
			})
			require.Len(t, c.answers, calls, name)
			require.Equal(t, c.answers[calls-1], answer{result.Rollouts[0].Outcome, err}, name)
			require.Equal(t, c.progress, progress, name)
			require.Equal(t, c.retries, retries, name)
		})
	}
}
