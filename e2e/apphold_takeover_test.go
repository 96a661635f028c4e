package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/policy"
)

func TestAnAppHoldKeepsOtherBundlesFromTakingItsObjects(t *testing.T) {
	t.Parallel()
	for name, oldOwner := range map[string]string{
		"the object moves":         `{name: pos, url: "$APP:1.1.0"}`,
		"the old bundle is orphan": "",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newTestFleet(t, cluster, registry)
			f.release("1.0.0", configMap("prices", "1"), configMap("stays", "1"))
			f.release("1.1.0", configMap("stays", "1"))
			f.release("2.0.0", configMap("prices", "2"))
			f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
			b := f.newSite("", "")
			b.start()
			b.awaitObject("ConfigMap/$NS/prices", true)
			b.await(policy.Synced, "1.0.0")
			b.takeLease("$NS", "till-1", "pos", 3600, 0)

			f.publish(`bundles: [{name: till, url: "$APP:2.0.0", signedName: pos}, ` + oldOwner + "]")
			b.awaitSequence(2)
			b.run(0, "sync")
			require.Equal(t, "1", b.value("ConfigMap/$NS/prices", "data", "v"))
			b.awaitHolder("till", "till-1")
			f.awaitCondition(b.name, overview.Busy)

			b.remove(leaseKind + "/$NS/till-1")
			b.eventually(func() error { return is("the prices", b.value("ConfigMap/$NS/prices", "data", "v"), "2") })
		})
	}
}

// An orphan's Leases are not read, so its time as an orphan must not use up the maxAppHold of a later removal.
func TestAnOrphanForgetsItsAppHold(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("prices", "1"))
	f.release("2.0.0", configMap("prices", "2"))
	f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	b := f.newSite("", "")
	b.once(0)
	b.takeLease("$NS", "till-1", "pos", 3600, 0)
	const update = `bundles: [{name: pos, url: "$APP:2.0.0"}]`
	f.publish(update)
	first := b.once(0).Bundles[0].Waiting.Until
	heldAt := time.Now()
	f.publish("bundles: []")
	b.eventually(func() error {
		require.Equal(t, policy.Orphaned, b.once(0).Bundles[0].State)
		return is("an orphan for some seconds", time.Since(heldAt) > 3*time.Second, true)
	})
	f.publish(update)
	require.Greater(t, b.once(0).Bundles[0].Waiting.Until.Sub(first), time.Second)
}
