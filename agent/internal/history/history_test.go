package history

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/store"
)

func TestARepeatedFailureRenewsItsEvidenceAndNeverLosesALog(t *testing.T) {
	db, err := store.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer db.Close()
	bundle := &state.Bundle{Name: "pos", Log: slog.Default()}
	for i, c := range []struct {
		sealed    string
		hasOutput bool
		want      string
	}{
		{"no kubelet", false, "no kubelet"},
		{"a log", true, "a log"},
		{"a later log", true, "a later log"},
		{"the pod is gone", false, "a later log"},
	} {
		run := &Run{
			Run: store.Run{Kind: "install", Outcome: "Failed"}, SealedEvidence: []byte(c.sealed),
			HasOutput: c.hasOutput,
		}
		require.Equal(t, i == 0, Add(db, bundle, run))
		require.NoError(t, db.View("pos", func(tx *store.Tx) error {
			require.Equal(t, c.want, string(tx.Evidence(1)))
			return nil
		}))
	}
}
