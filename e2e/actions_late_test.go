package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/site/policy"
)

// In these tests, an action meets a site that is not as the operator has last seen it.

func TestAHoldActionDelaysTheRemovalOfAnOrphan(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	b := f.siteOn(1, "")
	f.publishBundles()
	b.once(0)
	b.start()
	var id string
	b.whileSuspended(func() {
		id = f.act("hold", b.name, "--for", "1h")
		f.publishBundles("{name: pos, remove: true}")
	})
	b.eventually(func() error { return is("the outcome", outcomeOf(b.site(), id), policy.ActionSucceeded) })
	b.run(0, "sync")
	require.NotEmpty(t, b.uid(prices))
	f.act("resume", b.name, "pos")
	b.awaitObject(prices, false)
}

func TestAPruneActionThatWaitsForAGateIsDeferred(t *testing.T) {
	t.Parallel()
	const till = "ConfigMap/$NS/till-0421"
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap(`"till-${{ site.store }}"`, "1"), configMap("prices", "1"))
	f.publishVersion("1.0.0")
	b := f.newSite("", "variables: {store: '0421'}")
	b.once(0)
	b.edit("'0421'", "'04'")
	b.once(0)
	b.run(0, "hold", "--for", "1h")
	b.once(0)
	id := f.act("prune", b.name, "pos", "--yes")
	require.Equal(t, policy.ActionDeferred, outcomeOf(b.once(0), id))
	require.NotEmpty(t, b.uid(till))
	b.run(0, "resume")
	b.once(0)
	require.Empty(t, b.uid(till))
}

func TestALaterValueSetsOffNoAction(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	b := f.siteOn(2, "variables: {region: south}")
	id := f.act("rollback", "pos", "--selector", "region=north")
	b.once(0)
	b.edit("region: south", "region: north")
	require.Empty(t, outcomeOf(b.once(0), id))
	require.Equal(t, "2", b.price())
}

func TestARollbackActionGivesWayToTheFix(t *testing.T) {
	t.Parallel()
	const added = "ConfigMap/$NS/added"
	f := newTestFleet(t, cluster, registry)
	b := f.siteOn(1, "")
	f.release("2.0.0", configMap("prices", "2"), configMap("added", "1"))
	f.release("3.0.0", configMap("prices", "3"), configMap("added", "1"))
	f.publishVersion("2.0.0")
	b.once(0)
	uid := b.uid(added)
	id := f.act("rollback", b.name, "pos")
	f.publishVersion("3.0.0")
	require.Equal(t, policy.ActionOutdated, outcomeOf(b.once(0), id))
	require.Equal(t, uid, b.uid(added))
}

func TestARollbackActionDoesNotWaitForASync(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	b := f.siteOn(1, "")
	f.release("2.0.0", configMap("prices", "2"), deployment("pos", "image: example.com/pos:1"))
	f.publish(`bundles: [{name: pos, url: "$APP:2.0.0", timeout: 1h}]`)
	b.start()
	b.awaitObject("Deployment/$NS/pos", true)
	sync := f.act("sync", b.name)
	b.eventually(func() error { return is("the sync", outcomeOf(b.site(), sync), policy.ActionRunning) })
	rollback := f.act("rollback", b.name, "pos", "--revision", "2.0.0")
	b.eventually(func() error { return is("the rollback", outcomeOf(b.site(), rollback), policy.ActionSucceeded) })
	b.eventually(func() error { return is("the sync", outcomeOf(b.site(), sync), policy.ActionFailed) })
	require.Equal(t, "1", b.price())
}
