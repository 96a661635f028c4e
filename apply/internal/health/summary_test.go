package health

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSummary(t *testing.T) {
	for _, c := range []struct {
		verdict       Verdict
		keeps         string
		quotesProcess bool
	}{
		{Verdict{Reason: "Available: 1/2"}, "Available: 1/2", false},
		{Verdict{Reason: "Available: 1/2: hunter2"}, "not ready", false},
		{Verdict{Reason: "0/1 nodes are available: hunter2, Insufficient cpu"}, "cpu", false},
		{Verdict{Cause: CrashLoop, Reason: `StartError: exec: "hunter2": executable file not found`}, "not found",
			true},
		{Verdict{Cause: Starting, Reason: "Unhealthy: Readiness probe failed: hunter2"}, "readiness probe", true},
	} {
		require.Contains(t, c.verdict.Summary(), c.keeps)
		require.NotContains(t, c.verdict.Summary(), "hunter2")
		require.Equal(t, c.quotesProcess, c.verdict.QuotesProcess(), c.verdict.Reason)
	}
}
