package agent

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// The engine has no API server behind it, so the list of the Leases in shop gets no answer.
func TestUnreadableLeasesDelayAReleaseOnlyUpToMaxAppHold(t *testing.T) {
	s := newSite(t)
	s.publish("pos", "v1")
	s.start("pos, namespace: shop")
	require.Equal(t, policy.Synced, s.do(control.Sync, "pos").State)

	s.publish("pos", "v2")
	waiting := s.do(control.Sync, "pos")
	require.Equal(t, policy.Waiting, waiting.State)
	require.Equal(t, policy.ForApp, waiting.Waiting.For)
	require.Empty(t, waiting.Waiting.Holder)
	require.Equal(t, status.InSync, waiting.Verdict())

	s.configure("pos, namespace: shop, maxAppHold: 1ns")
	synced := s.do(control.Sync, "pos")
	require.Equal(t, policy.Synced, synced.State)
	require.Equal(t, problem.AppHoldIgnored, synced.Problems[0].Code)
}
