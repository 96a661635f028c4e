package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/policy"
)

func TestAFleetOfTwenty(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, ownCluster(t), ownRegistry(t))
	f.release("1.0.0", configMap("prices", "1"))
	good := f.release("1.1.0", configMap("prices", "2"))
	f.release("1.2.0", configMap("prices", "3"), deployment("kiosk", "image: example.com/kiosk:1"))
	f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	var names []string
	sites := map[string]*box{}
	for i := 1; i <= 20; i++ {
		name := fmt.Sprintf("shop-%02d", i)
		names = append(names, name)
		sites[name] = f.newSite(name, "")
		sites[name].start()
	}
	within := func(percent float64) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !channel.Within(name, percent) })
	}
	having := func(value string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return sites[name].value("ConfigMap/$NS/prices", "data", "v") != value
		})
	}
	require.NoError(t, os.WriteFile(f.path("sites.txt"), []byte(strings.Join(names, "\n")), 0o600))
	roster := []string{"--sites", "sites.txt", "--site-keys", "site-keys"}
	f.awaitSummary("1.0.0 Synced 20", append(roster, "--enroll")...)
	f.run(0, append([]string{"fleet", f.reports, "--check"}, roster...)...)

	t.Log("a good release goes out step by step")
	steps := append([]string{"--steps", "20%,50%,100", "--healthy", "100", "-o", "json"}, roster...)
	f.publish(`bundles: [{name: pos, url: "$APP:1.0.0", rollout: {url: "$APP:1.1.0", percent: 20}}]`)
	require.True(t, len(within(20)) > 0 && len(within(20)) < len(within(50)) && len(within(50)) < 20)
	before := 0
	for _, percent := range []float64{20, 50, 100} {
		f.eventually(func() error {
			return is("the updated sites", fmt.Sprint(having("2")), fmt.Sprint(within(percent)))
		})
		f.eventually(func() error {
			var result struct{ Rollouts []overview.Decision }
			require.NoError(t, json.Unmarshal([]byte(f.runChannel(0, "advance", steps...)), &result))
			if d := result.Rollouts[0]; d.Outcome != overview.Waiting {
				require.Equal(t, len(within(percent))-before, d.Step.Healthy)
				before = len(within(percent))
				require.Equal(t, percent == 100, d.Outcome == overview.Done)
				return nil
			}
			require.Equal(t, within(percent), having("2"))
			return fmt.Errorf("it waits: %s", result.Rollouts[0].Reason)
		})
	}
	f.awaitSummary("1.1.0 Synced 20")
	earlier := f.crane("digest", f.channel)

	t.Log("a bad one is halted at its first step")
	f.publish(`bundles: [{name: pos, url: "$APP:1.1.0", timeout: 2s, rollout: {url: "$APP:1.2.0", percent: 20}}]`)
	require.Contains(t, f.runChannel(1, "advance", append(steps, "--wait", "2m", "--interval", "500ms")...),
		`"outcome": "halted"`)
	for _, name := range names {
		sites[name].awaitSequence(6)
		sites[name].await(policy.Synced, "1.1.0")
		tried := strings.Contains(sites[name].run(0, "history", "pos"), "1.2.0")
		if !channel.Within(name, 20) {
			require.False(t, tried, name)
		}
	}
	require.Equal(t, names, having("2"))
	f.eventually(func() error {
		view := f.view(roster...)
		return is("the halt in\n"+f.run(0, "fleet", f.reports), len(view.Rollouts) == 1 &&
			view.Rollouts[0].Halted != "" && view.Conditions[overview.Failing] > 0, true)
	})
	require.Contains(t, f.run(1, "fleet", f.reports, "--check"), "Deployment/")

	t.Log("the key is rotated twice while a ship is away")
	ship := sites["shop-20"]
	require.Zero(t, ship.daemon.Stop(syscall.SIGTERM))
	kept := sites["shop-01"].uid("ConfigMap/$NS/prices")
	for number, key := range []string{"k2", "k3"} {
		old := f.key
		f.key = f.newKey(key)
		f.run(0, "sign", good, "--key", key+".key")
		f.rotate(number+1, key)
		f.publish(`bundles: [{name: pos, url: "$APP:1.1.0"}]`, "--trusted", old+".pub")
		sites["shop-01"].awaitSequence(uint64(7 + number))
	}
	f.release("1.3.0", configMap("prices", "4"))
	f.publish(`bundles: [{name: pos, url: "$APP:1.3.0"}]`)
	f.awaitSummary("1.1.0 Synced 1, 1.3.0 Synced 19")
	require.Equal(t, kept, sites["shop-01"].uid("ConfigMap/$NS/prices"))
	ship.start()
	f.awaitSummary("1.3.0 Synced 20")
	require.EqualValues(t, 2, ship.site().KeyList.Number)

	refusedByAll := func(code string) {
		t.Helper()
		f.eventually(func() error {
			refusing := slices.DeleteFunc(f.view().Sites, func(s *overview.Site) bool {
				return !slices.Contains(codesOf(s.Problems), code)
			})
			return is("the sites that say "+code, len(refusing), 20)
		})
		for _, name := range names {
			require.EqualValues(t, 9, sites[name].site().Channels[0].Sequence)
		}
		require.Equal(t, names, having("4"))
		ship.run(1, "sync")
	}
	t.Log("an old channel comes back: under a revoked key, and then under today's")
	f.retag(f.channel, earlier)
	refusedByAll(problem.Untrusted)
	f.run(0, "sign", strings.TrimSuffix(f.channel, ":stable")+"@"+earlier, "--key", "k3.key")
	refusedByAll(problem.Replayed)

	t.Log("a channel with a higher sequence was signed for another address")
	staging := strings.Replace(f.channel, ":stable", ":staging", 1)
	require.NoError(t, os.WriteFile(f.path("staging.yaml"), []byte(f.fill(`bundles: [{name: pos, url: "$APP:1.1.0"}]`)),
		0o600))
	f.run(0, "channel", "push", "staging.yaml", staging, "--key", "k3.key", "--sequence", "100")
	f.retag(f.channel, f.crane("digest", staging))
	refusedByAll(problem.WrongAddress)

	t.Log("the old content goes back out under a new sequence")
	f.publish(`bundles: [{name: pos, url: "$APP:1.1.0"}]`, "--sequence", "10")
	f.awaitSummary("1.1.0 Synced 20")
	f.eventually(func() error { return f.command(append([]string{"fleet", f.reports, "--check"}, roster...)...).Run() })
	require.Equal(t, names, having("2"))
}
