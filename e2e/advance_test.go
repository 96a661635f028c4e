package e2e

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/publisher"
)

// outcomes runs `channel advance`, and returns the outcome of each bundle's rollout.
func (f *testFleet) outcomes(flags ...string) map[string]overview.Outcome {
	f.Helper()
	args := []string{"channel", "advance", f.channel, "--key", f.key + ".key", "--steps", "100", "-o", "json"}
	out, _ := f.command(append(args, flags...)...).Output() // a halt exits with 1
	var result publisher.Advanced
	require.NoError(f, json.Unmarshal(out, &result))
	outcomes := map[string]overview.Outcome{}
	for _, d := range result.Rollouts {
		outcomes[d.Bundle] = d.Outcome
	}
	return outcomes
}

// haltedBundles returns the bundles whose rollouts the channel has halted.
func (f *testFleet) haltedBundles() (names []string) {
	f.Helper()
	var shown struct{ Bundles []channel.Entry }
	out := f.run(0, "channel", "show", f.channel, "--key", f.key+".pub", "-o", "json")
	require.NoError(f, json.Unmarshal([]byte(out), &shown))
	for _, entry := range shown.Bundles {
		if entry.Rollout != nil && entry.Rollout.Halted != "" {
			names = append(names, entry.Name)
		}
	}
	return names
}

func TestAnObjectThatMovesInARolloutSurvivesItsNewOwnersFailure(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("giver-1", configMap("a", "1"), configMap("db", "1"))
	f.release("giver-2", configMap("a", "1"))
	f.release("taker-1", configMap("b", "1"))
	f.release("taker-2", configMap("b", "1"), configMap("db", "1"), slowApp)
	f.publish(`bundles: [{name: giver, url: "$APP:giver-1"}, {name: taker, url: "$APP:taker-1"}]`)
	canary := f.newSite("canary", "")
	other := f.newSite("other", "")
	canary.once(0)
	other.once(0)
	db := other.uid("ConfigMap/$NS/db")

	const oldOwner = `{name: giver, url: "$APP:giver-1", rollout: {url: "$APP:giver-2", sites: [canary]}}`
	f.publish(`bundles: [` + oldOwner + `,
  {name: taker, url: "$APP:taker-1", timeout: 1s, rollout: {url: "$APP:taker-2", sites: [canary]}}]`)
	canary.once(1)
	halted := map[string]overview.Outcome{"giver": overview.Halted, "taker": overview.Halted}
	require.Equal(t, halted, f.outcomes("--bundle", "giver"))
	other.once(0)
	require.Equal(t, db, other.uid("ConfigMap/$NS/db"))

	f.runChannel(0, "resume", "--bundle", "giver")
	require.Empty(t, f.haltedBundles())
	f.runChannel(0, "halt", "--bundle", "taker")
	require.Equal(t, []string{"giver", "taker"}, f.haltedBundles())

	withoutTaker := `bundles: [` + oldOwner + `, {name: taker, url: "$APP:taker-1"}]`
	f.tryPublish(1, withoutTaker)
	f.publish(withoutTaker, "--split")
}

func TestAdvanceRemembersEachSitesKey(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("prices", "1"))
	f.release("2.0.0", configMap("prices", "2"))
	f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	first := f.newSite("shop", "")
	first.once(0)
	require.Empty(t, f.outcomes())

	// The record goes with the channel to a new key.
	const file = `bundles: [{name: pos, url: "$APP:1.0.0", rollout: {url: "$APP:2.0.0", sites: [shop]}}]`
	f.publish(file, "--key", f.newKey("k2")+".key", "--min-signatures", "1")
	f.key = "k2"
	onRecord := []string{"--channel", f.channel, "--key", "k2.pub"}
	require.True(t, f.awaitCondition("shop", overview.OK, onRecord...).Verified)

	f.newSite("shop", "").once(0)
	require.Equal(t, overview.Waiting, f.outcomes()["pos"])
	f.awaitCondition("shop", overview.Forged, onRecord...)
	f.runChannel(0, "accept", "shop")
	require.Equal(t, overview.Advanced, f.outcomes("--dry-run")["pos"])

	require.NoError(t, os.WriteFile(f.path("first.pub"), []byte(first.run(0, "site-key")), 0o600))
	f.runChannel(0, "accept", "shop", "--site-key", "first.pub")
	f.awaitCondition("shop", overview.Forged, onRecord...)
	f.runChannel(0, "accept", "shop", "--forget")
	f.awaitCondition("shop", overview.Unenrolled, onRecord...)
	f.runChannel(1, "accept", "nobody")
}

func TestAPushSaysWhichValuesItChanges(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.publish("variables: {pool: a}\nbundles: []")
	const file = "variables: {pool: b}\nsites: {shop: {pin: s3cret}}\nbundles: []"
	require.NotContains(t, f.publish(file, "--dry-run"), "s3cret")
	for _, flags := range [][]string{{"-o", "json", "--dry-run"}, {"-o", "json"}} {
		out, err := f.publishing(file, flags...).Output()
		require.NoError(t, err)
		var pushed struct{ ValueChanges []channel.ValueChange }
		require.NoError(t, json.Unmarshal(out, &pushed))
		require.Equal(t, []channel.ValueChange{
			{Variable: "pool", Edit: channel.Changed, Scope: channel.ForAll},
			{Variable: "pin", Edit: channel.Added, Scope: channel.ForSite, For: []string{"shop"}},
		}, pushed.ValueChanges)
	}
}
