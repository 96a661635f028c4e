package e2e

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/notify"
)

func TestASiteWithoutTheWatchedBundleRecoversFromSilence(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	sites, in := f.newReporter(1), newInbox(t)
	for _, age := range []time.Duration{72 * time.Hour, 0} {
		sites.send(simulated("shop-0"), age)
		f.run(0, "fleet", f.reports, "--site-keys", "keys", "--bundle", "other", "--notify", in.url,
			"--state-file", "state")
	}
	require.Equal(t, "silent 1, recovered 1", in.summary())
}

func TestAWatcherThatLosesItsKeysCountsAsBlind(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.newReporter(1)
	w := f.watch(f.reports, "--site-keys", "keys", "--notify", newInbox(t).url, "--state-file", "state")
	w.awaitMetric("tender_fleet_read_success 1")
	require.NoError(t, os.Rename(f.path("keys"), f.path("unmounted")))
	w.awaitMetric("tender_fleet_read_success 0")
	var state notify.State
	require.NoError(t, json.Unmarshal([]byte(contents(t, f.path("state"))), &state))
	require.NotZero(t, state.BlindSince)
}
