package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/evidence"
	"github.com/tender-edge/tender/internal/base/term"
)

func TestEvidenceStaysTextInATerminal(t *testing.T) {
	const bad = "a\x1b[2J\r\u202e\nOutcome: Succeeded"
	gap := evidence.Gap{Cause: bad, Message: bad}
	var out strings.Builder
	printEvidence(term.NewPrinter(&out), &evidence.Evidence{
		Containers: []evidence.Container{
			{Pod: bad, Name: bad, State: bad, Reason: bad, Message: bad, Log: []string{bad, "FATAL"}, LogGap: &gap},
		},
		Events: []evidence.Event{{Object: bad, Reason: bad, Message: bad}},
		Gaps:   []evidence.Gap{gap},
	})
	require.Contains(t, out.String(), "| FATAL\n")
	require.NotRegexp(t, "[\x1b\r\u202e]|(?m)^ *Outcome", out.String())
}
