package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

func TestOneSignatureIsNotMadeIntoTwo(t *testing.T) {
	t.Parallel()
	e := newEstate(t, cluster, registry)
	e.release("1.0.0", configMap("prices", "1"))
	e.publish(`bundles: [{name: pos, rollout: {url: "$APP:1.0.0", percent: 1}}]`)
	second := []string{"--key", e.newKey("k2") + ".key"}
	require.Contains(t, e.steer(1, "halt", second...), "--min-signatures")
	e.steer(0, "halt", append(second, "--min-signatures", "1")...)
	e.steer(1, "resume", append(second, "--if-sequence", "1")...)
	e.steer(0, "resume", append(second, "--if-sequence", "2")...)
}

func TestAReplayAtThePublisherDoesNotUndoAHalt(t *testing.T) {
	t.Parallel()
	e := newEstate(t, cluster, registry)
	e.release("1.0.0", configMap("prices", "1"))
	e.release("2.0.0", configMap("prices", "2"))
	const file = `bundles: [{name: pos, url: "$APP:1.0.0", rollout: {url: "$APP:2.0.0", percent: 0}}]`
	b := e.newSite("", "")
	e.publish(file)
	running := e.crane("digest", e.channel)
	e.steer(0, "halt")
	halted := e.crane("digest", e.channel)
	b.once(0)
	e.retag(e.channel, running)
	e.steer(1, "advance", "--steps", "100")
	require.Equal(t, []string{"pos"}, e.haltedBundles(), "the tag is put right")
	require.EqualValues(t, 3, b.once(0).Channels[0].Sequence)

	// A registry that was restored has lost the later states, and the tags that recorded them.
	repaired := e.crane("digest", e.channel)
	e.retag(e.channel, running)
	for _, digest := range []string{halted, repaired} {
		e.crane("delete", strings.TrimSuffix(e.channel, ":stable")+"@"+digest)
	}
	require.Contains(t, e.steer(1, "advance", "--steps", "100"), "--sequence 4")
	require.Contains(t, e.tryPublish(1, file), "--sequence 4")
	require.Equal(t, running, e.crane("digest", e.channel))
	require.Contains(t, e.publish(file, "--sequence", "4"), "starts halted")
	require.NotEmpty(t, b.once(0).Bundles[0].Rollout.Halted)
}

func TestAListOfKeysCountsOnlyAtItsAddress(t *testing.T) {
	t.Parallel()
	e := newEstate(t, cluster, registry)
	e.release("1.0.0", configMap("prices", "1"))
	e.rotate(5, "k1")
	e.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	b := e.newSite("", "")
	b.once(0)
	first := e.channel

	e.channel, e.list = strings.Replace(e.channel, "shops", "prod", 1), strings.Replace(e.list, "shops", "prod", 1)
	e.publish(`bundles: []`)
	e.setUp(b, "", fmt.Sprintf("channels: [{url: %q}, {url: %q}]", e.channel, first))
	require.EqualValues(t, 5, b.once(0).KeyList.Number, "a channel that is added above does not move it")

	e.release("2.0.0", configMap("prices", "2"))
	e.publish(`bundles: [{name: pos, url: "$APP:2.0.0"}]`)
	e.setUp(b, "", "")
	b.once(1)
	e.rotate(1, e.newKey("prod"))
	site := b.once(1)
	require.EqualValues(t, 1, site.KeyList.Number)
	require.Contains(t, codesOf(site.Problems), problem.Untrusted)
	require.Equal(t, "1", b.value(prices, "data", "v"))
}

func TestNothingHidesASiteFromTheCheck(t *testing.T) {
	t.Parallel()
	e := newEstate(t, cluster, registry)
	e.release("1.0.0", configMap("prices", "1"))
	e.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	well := e.newSite("", "")
	cutOff := e.newSite("", "keys: "+e.path("root.pub"))
	well.once(0)
	cutOff.once(1)
	require.Contains(t, e.run(1, "fleet", e.reports, "--check", "--bundle", "pos", "--site-keys", "keys", "--enroll"),
		cutOff.name)

	e.crane("delete", e.reports+"@"+e.crane("digest", e.reports+":"+cutOff.name))
	require.Contains(t, e.awaitCondition(cutOff.name, overview.Replayed, "--site-keys", "keys").Reason, "deleted")
	e.crane("copy", e.app+":1.0.0", e.reports+":stray")
	e.awaitCondition("stray", overview.Unenrolled, "--site-keys", "keys")
	require.NoError(t, os.WriteFile(e.path("sites.txt"), []byte(well.name), 0o600))
	e.run(0, "fleet", e.reports, "--check", "--sites", "sites.txt")
}

func TestAPublisherSignsNothingThatItHasNotVerified(t *testing.T) {
	t.Parallel()
	e := newEstate(t, cluster, registry)
	revision := e.release("1.0.0", configMap("prices", "1"))
	const file = `bundles: [{name: pos, url: "$APP:1.0.0"}]`
	require.Contains(t, e.tryPublish(1, `bundles: [{name: pos, url: "$APP:9.9.9"}]`), `has no tag "9.9.9"`)
	e.publish(file, "--dry-run")
	require.Contains(t, e.steer(1, "halt"), "there is no channel")
	e.publish(file, "--if-sequence", "0")
	require.Contains(t, e.tryPublish(1, file, "--if-sequence", "0"), "another publisher has moved the channel")
	require.Contains(t, e.tryPublish(2, file, "--sequence", "1"), "sites would refuse")
	require.Contains(t, e.run(0, "channel", "show", e.channel, "--key", "k1.pub"), "sequence 1")
	exitsWith(t, 0, cosign(e.box, "cosign2", "verify", "--key", "k1.pub", "--insecure-ignore-tlog",
		strings.TrimPrefix(e.channel, "oci://")))

	e.forge(e.newKey("stranger"), 2, fmt.Sprintf(`"bundles": [{"name": "pos", "rollout": {"url": %q, "percent": 1}}]`,
		revision))
	forged := e.crane("digest", e.channel)
	for _, verb := range []string{"halt", "resume", "advance"} {
		require.Contains(t, e.steer(1, verb), "was not signed by any key")
	}
	require.Equal(t, forged, e.crane("digest", e.channel))
}
