package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

func (b *box) awaitCode(code string) {
	b.Helper()
	b.eventually(func() error {
		return is("the problem "+code, slices.Contains(codesOf(b.bundle().Problems), code), true)
	})
}

func TestAReleaseThatSkipsAPausedObjectIsNotSynced(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry,
		"healthyFor: 0s, healthChecks: [{kind: ConfigMap, field: data.v, healthy: [ok, fine], failed: [bad]}]")
	pause := func(value string) {
		b.patch("kubectl-annotate", "ConfigMap/$NS/app",
			"{metadata: {annotations: {kustomize.toolkit.fluxcd.io/reconcile: "+value+"}}}")
	}
	b.push("1.0.0", configMap("app", "ok"), configMap("a", "ok"), configMap("old", "ok"))
	b.start()
	b.await(policy.Synced, "1.0.0")
	pause("disabled")

	b.Log("a release that does not change the paused object is in place")
	b.push("1.1.0", configMap("app", "ok"), configMap("a", "fine"), configMap("old", "ok"))
	b.run(0, "sync")
	b.await(policy.Synced, "1.1.0")

	b.push("2.0.0", configMap("app", "bad"), configMap("a", "ok"))
	b.run(0, "sync")
	require.Equal(t, policy.ForPause, b.await(policy.Waiting, "1.1.0").Waiting.For)
	require.Equal(t, "ok", b.value("ConfigMap/$NS/a", "data", "v"))
	require.NotEmpty(t, b.uid("ConfigMap/$NS/old"), "nothing is pruned")

	pause("null")
	b.await(policy.RolledBack, "1.1.0")
	require.Equal(t, "ok", b.value("ConfigMap/$NS/app", "data", "v"))
}

func TestOnlyABoxThatRunsNothingInstallsOutsideItsWindow(t *testing.T) {
	t.Parallel()
	b, second, third := newBox(t, cluster, registry, ""), newBox(t, cluster, registry, ""),
		newBox(t, cluster, registry, "")
	b.edit("defaults: {", "defaults: {window: "+closedWindow()+", ")
	b.edit("", fmt.Sprintf("- {name: second, url: %q, dependsOn: $NS}", second.url))
	b.push("1.0.0", configMap("a", "1"))
	second.push("1.0.0", configMap("b", "1"))
	third.push("1.0.0", configMap("c", "1"))
	b.once(0)
	require.NotEmpty(t, b.uid("ConfigMap/$NS/b"))

	b.push("2.0.0", configMap("a", "2"))
	b.edit("", fmt.Sprintf("- {name: third, url: %q}", third.url))
	site := b.once(0)
	require.Equal(t, policy.ForWindow, named(t, site, b.name).Waiting.For)
	require.Equal(t, policy.ForWindow, named(t, site, "third").Waiting.For)

	b.Log("a box that has only lost its state folder runs something")
	require.NoError(t, os.RemoveAll(b.path("state")))
	b.push("3.0.0", configMap("renamed", "3"))
	require.Equal(t, policy.ForWindow, named(t, b.once(0), b.name).Waiting.For)
	require.Empty(t, b.uid("ConfigMap/$NS/renamed"))
}

func TestDriftIsRepairedWhileAReleaseWaitsForHealth(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "timeout: 1h, healthyFor: 0s, interval: 200ms")
	late := func(name, value string) string { return annotate(configMap(name, value), "sync-wave: '1'") }
	b.push("1.0.0", configMap("early", "1"), late("same", "1"), late("changed", "1"), configMap("dropped", "1"))
	b.start()
	b.await(policy.Synced, "1.0.0")
	b.push("2.0.0", configMap("early", "2"), slowApp, late("same", "1"), late("changed", "2"), late("added", "2"))
	b.awaitObject("Deployment/$NS/app", true)

	// Each object is restored from the release that last applied it.
	for name, value := range map[string]string{"early": "2", "same": "1", "changed": "1", "dropped": "1"} {
		b.remove("ConfigMap/$NS/" + name)
		b.awaitValue("ConfigMap/$NS/"+name, value, "data", "v")
	}
	require.Empty(t, b.uid("ConfigMap/$NS/added"))

	b.setStatus(available)
	require.Empty(t, b.await(policy.Synced, "2.0.0").Problems)
	require.Equal(t, "2", b.value("ConfigMap/$NS/changed", "data", "v"))
	require.Empty(t, b.uid("ConfigMap/$NS/dropped"))
}

func TestDiffAsksTheChannelAndTakesNothing(t *testing.T) {
	t.Parallel()
	f, b := withPos(t, "prices offers", `{name: kiosk, url: "$APP:1.0.0", namespace: kiosk-of-diff}`)
	f.publishBundles(`{name: pos, url: "$APP:prices"}`, `{name: till, url: "$APP:offers"}`,
		`{name: kiosk, remove: true, replacedBy: []}`)
	before, writes := b.site().Channels[0].Sequence, b.writes()

	var found status.Diff
	require.NoError(t, json.Unmarshal([]byte(b.run(1, "diff", "-o", "json")), &found))
	var changes []string
	for _, bundle := range found.Bundles {
		for _, change := range bundle.Changes {
			changes = append(changes, bundle.Name+" "+change.Action+" "+change.Object)
		}
	}
	require.ElementsMatch(t, []string{
		b.expand("pos updated " + prices), b.expand("pos held " + offers), b.expand("till adopted " + offers),
		"kiosk deleted ConfigMap/kiosk-of-diff/prices", "kiosk deleted ConfigMap/kiosk-of-diff/offers",
	}, changes)
	require.Equal(t, before, b.site().Channels[0].Sequence)
	require.Equal(t, writes, b.writes())
}

// This waits for one probe, which takes a minute and no CPU.
func TestADatastoreThatIsRestoredOrDownShows(t *testing.T) {
	t.Parallel()
	c := ownCluster(t)
	b := newBox(t, c, registry, "interval: 200ms")
	b.push("1.0.0", configMap("app", "1"), "{apiVersion: v1, kind: Secret, metadata: {name: retired}}")
	b.start()
	b.await(policy.Synced, "1.0.0")
	require.NoError(t, c.BackUp())
	// This release changes nothing that stays, so only what it has pruned can reveal the restore.
	b.push("2.0.0", configMap("app", "1"))
	b.await(policy.Synced, "2.0.0")

	c.StopServer()
	require.NoError(t, c.Restore())
	require.NoError(t, c.StartServer())
	b.awaitCode(problem.ClusterRestored)
	b.awaitCode(problem.PruneHeld)
	b.run(0, "prune", b.name, "--yes")
	require.Empty(t, b.uid("Secret/$NS/retired"))

	b.awaitPolls()
	require.NoError(t, c.FreezeDatastore())
	checked := b.bundle().CheckedAt
	b.awaitCode(problem.ClusterUnreachable)
	require.Equal(t, apply.Unknown, b.bundle().Health)
	require.Equal(t, checked, b.bundle().CheckedAt)
	b.run(1, "status", "--check")
	require.NoError(t, c.ThawDatastore())
	b.eventually(func() error { return is("the health", b.bundle().Health, apply.Healthy) })
}

func TestNothingIsInstalledOnAnotherSitesCluster(t *testing.T) {
	t.Parallel()
	c := ownCluster(t)
	b := newBox(t, c, registry, "")
	neighbour := newBox(t, c, registry, "")
	neighbour.edit("site: test", "site: neighbour")
	b.push("1.0.0", configMap("a", "1"))
	neighbour.push("1.0.0", configMap("theirs", "1"))
	b.once(0)

	require.NoError(t, c.Rebuild())
	neighbour.once(0)
	writes := b.writes()
	require.Equal(t, []string{problem.WrongCluster}, codesOf(b.once(1).Bundles[0].Problems))
	require.Equal(t, writes, b.writes())

	b.run(0, "retry", b.name)
	require.NotEmpty(t, b.uid("ConfigMap/$NS/a"))
	require.Equal(t, []string{problem.ClusterChanged}, codesOf(b.bundle().Problems))
}
