package overview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/channel"
)

func TestABatchGoesAsFarAsItsSlowestRollout(t *testing.T) {
	// Each rollout is its percent, and the outcome and percent that it would have alone.
	for alone, want := range map[string]string{
		"10 advanced 50":                 "advanced 50",
		"10 advanced 50, 10 advanced 50": "advanced 50, advanced 50",
		"10 advanced 50, 10 halted 10":   "halted 10, halted 10",
		"100 done 100, 100 halted 100":   "halted 100, halted 100",
		"10 waiting 10, 10 halted 10":    "halted 10, halted 10",
		"10 advanced 50, 10 waiting 10":  "waiting 10, waiting 10",
		"100 done 100, 100 waiting 100":  "waiting 100, waiting 100",
		"50 advanced 100, 1 advanced 10": "waiting 50, advanced 10",
		"5 advanced 10, 1 advanced 10":   "advanced 10, advanced 10",
		"100 done 100, 50 advanced 100":  "waiting 100, advanced 100",
		"100 done 100, 100 done 100":     "done 100, done 100",
	} {
		var batch []channel.Entry
		var decisions []Decision
		for words := range strings.SplitSeq(alone, ", ") {
			var r channel.Rollout
			var d Decision
			_, err := fmt.Sscan(words, &r.Percent, &d.Outcome, &d.Percent)
			require.NoError(t, err)
			batch = append(batch, channel.Entry{Rollout: &r})
			decisions = append(decisions, d)
		}
		var got []string
		for _, d := range alignBatch(batch, decisions) {
			got = append(got, fmt.Sprint(d.Outcome, " ", d.Percent))
		}
		require.Equal(t, want, strings.Join(got, ", "), alone)
	}
}
