package health

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASummaryKeepsKnownPhrasesAndDropsTheRest(t *testing.T) {
	for _, c := range []struct {
		verdict       Verdict
		keeps         string
		quotesProcess bool
	}{
		{judgeCount("Available", 1, 2), "Available: 1/2", false},
		{Verdict{Reason: "Available: 1/2: hunter2"}, "not ready", false},
		{Verdict{Reason: "0/1 nodes are available: hunter2, Insufficient cpu"}, "cpu", false},
		{Verdict{Cause: CrashLoop, Reason: `StartError: exec: "hunter2": executable file not found`}, "not found",
			true},
		{Verdict{Cause: Starting, Reason: "Unhealthy: Readiness probe failed: hunter2"}, "readiness probe", true},
		{Verdict{Cause: Starting, Reason: "ProbeWarning: Readiness probe warning: hunter2"}, "readiness probe", true},
		{Verdict{Cause: Starting, Reason: "FailedPreStopHook: hunter2"}, "not ready", true},
		{Verdict{Cause: Starting, Reason: "Failed: Error: OCI runtime create failed: hunter2"}, "not ready", true},
		{Verdict{Cause: Failing, Reason: "ExitCode3: Container failed with: hunter2"}, "failure", true},
	} {
		require.Contains(t, c.verdict.Summary(), c.keeps)
		require.NotContains(t, c.verdict.Summary(), "hunter2")
		require.Equal(t, c.quotesProcess, c.verdict.QuotesProcess(), c.verdict.Reason)
	}
}

func TestAStaleStatusIsShownInFullUntilAQuoteIsAdded(t *testing.T) {
	staleCondition := withStatus("conditions: [{type: Ready, status: 'True', observedGeneration: 1}]")
	for kind, body := range map[string]string{
		"Deployment.apps":             withStatus("observedGeneration: 1"),
		"Widget.example.com":          staleCondition,
		"Certificate.cert-manager.io": staleCondition,
	} {
		v := judge(t, kind, body)
		require.Equal(t, v.Reason, v.Summary(), kind)
		v.Reason += ": hunter2"
		require.NotContains(t, v.Summary(), "hunter2", kind)
	}
}
