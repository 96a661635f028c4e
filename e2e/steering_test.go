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
func (e *estate) outcomes(flags ...string) map[string]overview.Outcome {
	e.Helper()
	args := []string{"channel", "advance", e.channel, "--key", e.key + ".key", "--steps", "100", "-o", "json"}
	out, _ := e.command(append(args, flags...)...).Output() // a halt exits with 1
	var result publisher.Advanced
	require.NoError(e, json.Unmarshal(out, &result))
	outcomes := map[string]overview.Outcome{}
	for _, d := range result.Rollouts {
		outcomes[d.Bundle] = d.Outcome
	}
	return outcomes
}

// haltedBundles returns the bundles whose rollouts the channel has halted.
func (e *estate) haltedBundles() (names []string) {
	e.Helper()
	var shown struct{ Bundles []channel.Entry }
	out := e.run(0, "channel", "show", e.channel, "--key", e.key+".pub", "-o", "json")
	require.NoError(e, json.Unmarshal([]byte(out), &shown))
	for _, entry := range shown.Bundles {
		if entry.Rollout != nil && entry.Rollout.Halted != "" {
			names = append(names, entry.Name)
		}
	}
	return names
}

func TestAnObjectThatMovesInARolloutSurvivesItsTakersFailure(t *testing.T) {
	t.Parallel()
	e := newEstate(t, cluster, registry)
	e.release("giver-1", configMap("a", "1"), configMap("db", "1"))
	e.release("giver-2", configMap("a", "1"))
	e.release("taker-1", configMap("b", "1"))
	e.release("taker-2", configMap("b", "1"), configMap("db", "1"), slowApp)
	e.publish(`bundles: [{name: giver, url: "$APP:giver-1"}, {name: taker, url: "$APP:taker-1"}]`)
	canary := e.newSite("canary", "")
	other := e.newSite("other", "")
	canary.once(0)
	other.once(0)
	db := other.uid("ConfigMap/$NS/db")

	const giver = `{name: giver, url: "$APP:giver-1", rollout: {url: "$APP:giver-2", sites: [canary]}}`
	e.publish(`bundles: [` + giver + `,
  {name: taker, url: "$APP:taker-1", timeout: 1s, rollout: {url: "$APP:taker-2", sites: [canary]}}]`)
	canary.once(1)
	halted := map[string]overview.Outcome{"giver": overview.Halted, "taker": overview.Halted}
	require.Equal(t, halted, e.outcomes("--bundle", "giver"))
	other.once(0)
	require.Equal(t, db, other.uid("ConfigMap/$NS/db"))

	e.steer(0, "resume", "--bundle", "giver")
	require.Empty(t, e.haltedBundles())
	e.steer(0, "halt", "--bundle", "taker")
	require.Equal(t, []string{"giver", "taker"}, e.haltedBundles())

	withoutTaker := `bundles: [` + giver + `, {name: taker, url: "$APP:taker-1"}]`
	e.tryPublish(1, withoutTaker)
	e.publish(withoutTaker, "--split")
}

func TestAdvanceRemembersEachSitesKey(t *testing.T) {
	t.Parallel()
	e := newEstate(t, cluster, registry)
	e.release("1.0.0", configMap("prices", "1"))
	e.release("2.0.0", configMap("prices", "2"))
	e.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	first := e.newSite("shop", "")
	first.once(0)
	require.Empty(t, e.outcomes())

	// The record goes with the channel to a new key.
	const file = `bundles: [{name: pos, url: "$APP:1.0.0", rollout: {url: "$APP:2.0.0", sites: [shop]}}]`
	e.publish(file, "--key", e.newKey("k2")+".key", "--min-signatures", "1")
	e.key = "k2"
	onRecord := []string{"--channel", e.channel, "--key", "k2.pub"}
	require.True(t, e.awaitCondition("shop", overview.OK, onRecord...).Verified)

	e.newSite("shop", "").once(0)
	require.Equal(t, overview.Waiting, e.outcomes()["pos"])
	e.awaitCondition("shop", overview.Forged, onRecord...)
	e.steer(0, "accept", "shop")
	require.Equal(t, overview.Advanced, e.outcomes("--dry-run")["pos"])

	require.NoError(t, os.WriteFile(e.path("first.pub"), []byte(first.run(0, "site-key")), 0o600))
	e.steer(0, "accept", "shop", "--site-key", "first.pub")
	e.awaitCondition("shop", overview.Forged, onRecord...)
	e.steer(0, "accept", "shop", "--forget")
	e.awaitCondition("shop", overview.Unenrolled, onRecord...)
	e.steer(1, "accept", "nobody")
}

func TestAPushSaysWhichValuesItChanges(t *testing.T) {
	t.Parallel()
	e := newEstate(t, cluster, registry)
	e.publish("variables: {pool: a}\nbundles: []")
	const file = "variables: {pool: b}\nsites: {shop: {pin: s3cret}}\nbundles: []"
	require.NotContains(t, e.publish(file, "--dry-run"), "s3cret")
	for _, flags := range [][]string{{"-o", "json", "--dry-run"}, {"-o", "json"}} {
		out, err := e.publishing(file, flags...).Output()
		require.NoError(t, err)
		var pushed struct{ ValueChanges []channel.ValueChange }
		require.NoError(t, json.Unmarshal(out, &pushed))
		require.Equal(t, []channel.ValueChange{
			{Variable: "pool", Edit: channel.Changed, Scope: channel.ForAll},
			{Variable: "pin", Edit: channel.Added, Scope: channel.ForSite, For: []string{"shop"}},
		}, pushed.ValueChanges)
	}
}
