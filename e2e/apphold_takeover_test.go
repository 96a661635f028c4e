package e2e

import (
	"testing"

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
