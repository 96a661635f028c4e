package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/site/policy"
)

// noise returns text that does not compress below 16 bytes for each unit.
func noise(units int) (text string) {
	for range units {
		text += rand.Text()
	}
	return text
}

func TestAChannelSetsTheLinkWhereTheConfigDoesNot(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("prices", "1"))
	f.release("2.0.0", configMap("prices", noise(10_000)))
	f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	b := f.newSite("", "")
	own := f.newSite("", "download: {window: always, rateLimit: off}\nreport: {url: "+f.reports+", interval: 24h}")
	b.start()
	b.awaitSequence(1)
	b.await(policy.Synced, "1.0.0")

	const update = "\n" + `bundles: [{name: pos, url: "$APP:2.0.0"}]`
	closed := time.Now().UTC().Add(6*time.Hour).Format("15:04-") + time.Now().UTC().Add(7*time.Hour).Format("15:04 UTC")
	f.publish("report: {interval: 1h}\ndownload: {rateLimit: 500B/s, window: " + closed + "}" + update)
	require.Equal(t, policy.ForDownload, b.await(policy.Waiting, "1.0.0").Waiting.For)
	b.eventually(func() error {
		b.run(0, "sync")
		return is("the interval", f.sentReport(b.name).Interval, 3600)
	})
	require.Equal(t, "2.0.0", own.once(0).Bundles[0].Running.Version)
	require.InDelta(t, 24*3600, f.sentReport(own.name).Interval, 0)

	// At 500 B/s, the revision and this channel would each need five minutes.
	f.publish("download: {rateLimit: 500B/s}\nvariables: {noise: " + noise(10_000) + "}" + update)
	b.awaitSequence(3)
	b.eventually(func() error {
		progress := b.bundle().Progress
		return is("a slow download", progress != nil && progress.Done < progress.Total, true)
	})
	f.publish(update)
	b.await(policy.Synced, "2.0.0")
}

func TestPushPlanAndShowTellOfSettings(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("prices", "1"))
	const rest = "rings: [{name: first, percent: 10}, {name: all}]\n" + `bundles: [{name: pos, url: "$APP:1.0.0"}]`
	const recipient = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
	const settings = "maxAge: 48h\nrecipients: [" + recipient + "]\n"
	f.publish("maxAge: 24h\n" + rest)
	require.NoError(t, os.WriteFile(f.path("sites.csv"), []byte("site\nshop-1\n"), 0o600))
	plan := []string{"channel", "plan", "channel.yaml", f.channel, "--trusted", "k1.pub", "--sites", "sites.csv"}
	f.run(0, plan...)

	require.Contains(t, f.publish(settings+rest, "--dry-run"), recipient)
	var planned struct{ SettingChanges []channel.SettingChange }
	require.NoError(t, json.Unmarshal([]byte(f.run(1, append(plan, "-o", "json")...)), &planned))
	require.Equal(t, []channel.SettingChange{
		{Key: "maxAge", From: "24h", To: "48h"}, {Key: "recipients", To: recipient},
	}, planned.SettingChanges)
	for _, format := range []string{"text", "markdown"} {
		require.Contains(t, f.run(1, append(plan, "-o", format)...), recipient)
	}
	f.publish(settings + rest)
	require.Contains(t, f.run(0, "channel", "show", f.channel, "--key", "k1.pub"), "maxAge: 48h")
	require.NotContains(t, f.runChannel(0, "advance", "-o", "json"), "renewed")
}

func TestAStaleChannelOnlyWarns(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("prices", "1"), configMap("old", "1"))
	f.release("2.0.0", configMap("prices", "2"))
	f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	b := f.newSite("", fmt.Sprintf("channels: [{url: %q, interval: 24h}]", f.channel))
	b.start()
	b.awaitSequence(1)
	b.await(policy.Synced, "1.0.0")
	b.run(0, "hold", "--for", "1h")
	f.publish("maxAge: 15s\n" + `bundles: [{name: pos, url: "$APP:1.0.0", rollout: {url: "$APP:2.0.0", percent: 100}}]`)
	b.run(0, "sync")

	// No poll and no command tells the daemon that the time has passed.
	require.Contains(t, f.awaitCondition(b.name, overview.Warning).Reason, problem.ChannelStale)
	b.run(0, "status", "--check")
	b.run(0, "resume")
	b.await(policy.Synced, "2.0.0")
	b.awaitObject("ConfigMap/$NS/old", false)
	f.awaitSummary("2.0.0 Synced 1")
	f.awaitCondition(b.name, overview.Warning)

	var advanced publisher.Advanced
	out, err := f.command("channel", "advance", f.channel, "--key", "k1.key", "-o", "json").Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(out, &advanced))
	require.Equal(t, overview.Done, advanced.Rollouts[0].Outcome)
	require.True(t, advanced.Renewed)
	b.run(0, "sync")
	site := b.site()
	require.Equal(t, uint64(3), site.Channels[0].Sequence)
	require.Empty(t, site.Problems)
}
