package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
)

func TestALocalChangeDeletesNothingUntilItIsConfirmed(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "variables: {store: '0421', note: a}")
	require.NoError(t, os.Mkdir(b.path("app"), 0o700))
	b.write("app/till.yaml", configMap(`"till-${{ site.store }}"`, "1"))
	b.write("app/kustomization.yaml",
		"resources: [till.yaml]\nconfigMapGenerator: [{name: notes, literals: ['a=${{ site.note }}']}]")
	b.run(0, "push", "app", b.url, "--key", privateKey)
	b.once(0)
	count := func() int { return len(must(b.objects.List(t.Context(), "ConfigMap", b.name))) }

	b.Log("a generated object that has a new hash goes")
	b.edit("note: a", "note: b")
	require.Empty(t, b.once(0).Bundles[0].Problems)
	require.Equal(t, 2, count())

	b.edit("'0421'", "'04'")
	writes, bundle := b.writes(), b.once(0).Bundles[0]
	require.Equal(t, policy.ForConfirmation, bundle.Waiting.For)
	require.Equal(t, []string{problem.PruneHeld}, codesOf(bundle.Problems))
	require.Equal(t, writes, b.writes())

	b.Log("the file is whole again")
	b.edit("'04'", "'0421'")
	require.Equal(t, policy.Synced, b.once(0).Bundles[0].State)

	b.edit("'0421'", "'0500'")
	b.once(0)
	require.Contains(t, b.run(0, "prune", b.name, "--yes"), "till-0421")
	require.Empty(t, b.uid("ConfigMap/$NS/till-0421"))
	require.NotEmpty(t, b.uid("ConfigMap/$NS/till-0500"))
	require.Equal(t, policy.Synced, b.bundle().State)
}

func TestANewRevisionDoesNotConfirmALocalChange(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "variables: {store: '0421'}")
	till := configMap(`"till-${{ site.store }}"`, "1")
	b.push("1.0.0", till, configMap("retired", "1"))
	b.once(0)
	b.edit("'0421'", "'04'")
	b.push("2.0.0", till)
	require.Equal(t, []string{problem.PruneHeld}, codesOf(b.once(0).Bundles[0].Problems))
	require.NotEmpty(t, b.uid("ConfigMap/$NS/till-0421"))
	require.Empty(t, b.uid("ConfigMap/$NS/retired"))
}

func TestAConfigThatLosesAGuardDeletesNothing(t *testing.T) {
	t.Parallel()
	t.Run("prune: false", func(t *testing.T) {
		m := newMove(t)
		m.edit("timeout: 100ms", "prune: false")
		m.drop()
		m.once(0)
		m.edit("prune: false", "")
		m.once(0)
		m.requireHeld(m.name)
	})
	t.Run("the bundle that is to take an object", func(t *testing.T) {
		m := newMove(t)
		m.run(0, "hold", "taker", "--for", "1h")
		m.newOwner.push("2.0.0", configMap("db", "2"))
		m.drop()
		m.once(0)
		m.edit("- {name: taker", "# ")
		m.once(0)
		m.requireHeld(m.name)
	})
}

func TestAChannelsValuesPruneUnasked(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap(`"till-${{ site.pool }}"`, "1"))
	b := f.newSite("", "variables: {unused: a}")
	f.publish("variables: {pool: a}\nbundles: [" + posRuns + "]")
	b.once(0)
	f.setUp(b, "", "variables: {unused: b}")
	b.once(0)
	f.publish("variables: {pool: b}\nbundles: [" + posRuns + "]")
	b.once(0)
	require.Empty(t, b.uid("ConfigMap/$NS/till-a"))
}

func TestAConfigThatLosesItsChannelDeletesNothing(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap(`'till-${{ site.pool | default "none" }}'`, "1"))
	f.release("apart", configMap("own", "1"))
	const own = `bundles: [{name: pos, url: "$APP:1.0.0"}]`
	b := f.newSite("", own)
	f.publish("variables: {pool: a}\nbundles: [" + tillRuns + "]")
	b.once(0)
	b.edit("channels:", "# ")
	require.Equal(t, policy.ForConfirmation, named(t, b.once(0), "pos").Waiting.For)
	require.NotEmpty(t, b.uid("ConfigMap/$NS/till-a"))
}

func TestALocalChangeSetsNoRemovalOff(t *testing.T) {
	t.Parallel()
	f, b := withPos(t, "")
	f.setUp(b, "", "variables: {region: north}")
	f.publishBundles(`{name: pos, remove: true, replacedBy: [], selector: "region!=north"}`)
	b.once(0)
	f.setUp(b, "", "")
	b.once(1)
	f.publishBundles(`{name: pos, remove: true, replacedBy: [], selector: "region!=north", timeout: 1m}`)
	require.Contains(t, codesOf(b.once(1).Problems), problem.PruneHeld)
	require.NotEmpty(t, b.uid(prices))

	b.Log("another selector is the channel's own word")
	f.publishBundles(`{name: pos, remove: true, replacedBy: []}`)
	b.once(0)
	require.Empty(t, b.uid(prices))
}

func TestAnAddressThatLeadsBackOrAsideDeletesNothing(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		b.pushTo(version, version)
	}
	b.edit(":stable", ":2.0.0")
	b.once(0)
	b.edit(":2.0.0", ":3.0.0")
	require.Empty(t, b.once(0).Bundles[0].Problems)
	require.Empty(t, b.uid("ConfigMap/$NS/only-2.0.0"))

	b.edit(":3.0.0", ":1.0.0")
	require.Equal(t, []string{problem.PruneHeld}, codesOf(b.once(0).Bundles[0].Problems))
	require.NotEmpty(t, b.uid("ConfigMap/$NS/only-3.0.0"))

	b.url = strings.Replace(b.url, ":stable", "-small:stable", 1)
	b.push("4.0.0", configMap("small", "1"))
	b.edit(":1.0.0", "-small:stable")
	b.once(0)
	require.NotEmpty(t, b.uid("ConfigMap/$NS/only-1.0.0"))
}

func TestALocalChangeScalesNoClaimAway(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "wait: false, variables: {copies: 3}")
	b.push("1.0.0", `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: ${{ site.copies | default "1" | int }}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  volumeClaimTemplates: [{metadata: {name: data},
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}}`)
	b.once(0)
	b.edit("copies: 3", "copies: 4")
	b.once(0)

	b.edit("copies: 4", "")
	writes, bundle := b.writes(), b.once(0).Bundles[0]
	require.Equal(t, policy.ForConfirmation, bundle.Waiting.For)
	require.Equal(t, writes, b.writes())
	require.Contains(t, b.run(0, "prune", b.name, "--yes"), "data-db-3")
	require.Greater(t, b.writes(), writes)
	require.Nil(t, b.bundle().Waiting)

	b.Log("with the stored render lost, nothing says how many replicas ran")
	b.edit("variables: {", "variables: {copies: 3")
	b.once(0)
	shell(t, b.dir, "rm -r state/renders")
	b.edit("copies: 3", "copies: 2")
	writes = b.writes()
	require.Contains(t, codesOf(b.once(0).Bundles[0].Problems), problem.PruneHeld)
	require.Equal(t, writes, b.writes())
	require.Contains(t, b.run(0, "prune", b.name, "--yes"), "data-db-2")
	require.Equal(t, policy.Synced, b.bundle().State)
}
