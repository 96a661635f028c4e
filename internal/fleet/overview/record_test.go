package overview

import (
	"crypto"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/report"
)

func TestARecordKeepsEachSitesKeyAndFailure(t *testing.T) {
	dir := t.TempDir()
	send := func(name, words string, sequence uint64, signer crypto.Signer) {
		r := report.New(site(name, words).Site, time.Hour, "", signer.Public())
		r.Sequence = sequence
		r.ReportedAt = now
		envelope, err := r.Sign(signer)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".json"), envelope, 0o600))
	}
	rollout := &channel.Rollout{URL: "oci://r/pos@new", Percent: 100}
	rollout.Publisher.Step.Sequence = 5
	entry := channel.Entry{Name: "pos", Rollout: rollout}
	var record map[string]channel.SiteKey
	expect := func(condition Condition, outcome Outcome) {
		t.Helper()
		keyring := NewKeyring(record, true)
		sites, err := Collector{Evaluator: Evaluator{Now: now, Keyring: keyring}}.Collect(t.Context(), Folder(dir))
		require.NoError(t, err)
		keyring.RememberFailures(url, []channel.Entry{entry}, sites)
		record = keyring.Record()
		require.Equal(t, condition, sites[0].Condition)
		require.Equal(t, outcome, Rules{Steps: []float64{100}, Healthy: 10}.Decide(url, entry, sites, now).Outcome)
	}
	send("canary", "well", 1, key)
	send("other", "well", 1, key)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "stray.json"), nil, 0o600))
	expect(OK, Done)

	send("canary", "RolledBack", 2, key)
	expect(Failing, Halted)
	send("canary", "well", 3, ed25519.NewKeyFromSeed([]byte("a bench box with the site's name")))
	expect(Forged, Waiting)
	send("canary", "well", 1, key)
	expect(Replayed, Waiting)
	require.NoError(t, os.Remove(filepath.Join(dir, "canary.json")))
	expect(Replayed, Waiting)
	send("canary", "well", 4, key)
	expect(OK, Done)
}
