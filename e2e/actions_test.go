package e2e

import (
	"archive/tar"
	"compress/gzip"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/dispatch"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/source"
)

// jsonOf runs a command that prints JSON, and asserts its exit code.
func jsonOf[T any](b *box, code int, args ...string) (value T) {
	b.Helper()
	cmd := b.command(append(args, "-o", "json")...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, _ := cmd.Output()
	require.Equal(b, code, cmd.ProcessState.ExitCode(), "%v:\n%s\n%s", args, out, &stderr)
	require.NoError(b, json.Unmarshal(out, &value))
	return value
}

func (f *testFleet) signing(args ...string) []string {
	return append(append([]string{"site"}, args...), "--channel", f.channel, "--key", f.key+".key")
}

func (f *testFleet) reading(args ...string) []string {
	return append(append([]string{"site"}, args...), "--channel", f.channel, "--trusted", f.key+".pub")
}

// act sends an action, and returns its ID.
func (f *testFleet) act(args ...string) string {
	f.Helper()
	return jsonOf[dispatch.Progress](f.box, 0, f.signing(args...)...).ID
}

func (f *testFleet) actions() []dispatch.Progress {
	f.Helper()
	return jsonOf[struct{ Actions []dispatch.Progress }](f.box, 0, f.reading("list")...).Actions
}

func (f *testFleet) details(site string, flags ...string) dispatch.Details {
	f.Helper()
	return jsonOf[dispatch.Details](f.box, 0, f.reading(append([]string{"show", site}, flags...)...)...)
}

// newRecipient saves an age identity under a name, and returns its public key.
func (f *testFleet) newRecipient(name string) string {
	identity, err := age.GenerateX25519Identity()
	require.NoError(f, err)
	require.NoError(f, os.WriteFile(f.path(name), []byte(identity.String()+"\n"), 0o600))
	return identity.Recipient().String()
}

// outcomeOf returns "" for an action that the site does not list.
func outcomeOf(site status.Site, id string) policy.ActionOutcome {
	for _, a := range site.Channels[0].Actions {
		if a.ID == id {
			return a.Outcome
		}
	}
	return ""
}

func (f *testFleet) publishVersion(version string) {
	f.Helper()
	f.publish(`bundles: [{name: pos, url: "$APP:` + version + `"}]`)
}

// siteOn returns a site that has run the versions 1 to last of the bundle pos, and has reported.
func (f *testFleet) siteOn(last int, config string) *box {
	f.Helper()
	b := f.newSite("", config)
	for version := 1; version <= last; version++ {
		f.release(fmt.Sprint(version, ".0.0"), configMap("prices", fmt.Sprint(version)))
		f.publishVersion(fmt.Sprint(version, ".0.0"))
		b.once(0)
	}
	return b
}

func (b *box) price() string { return b.value(prices, "data", "v") }

func TestActionsReachARunningSite(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	b := f.siteOn(2, "")
	b.start()
	wait := func(code int, args ...string) policy.ActionOutcome {
		return jsonOf[dispatch.Progress](f.box, code, f.signing(append(args, "--wait")...)...).Results[0].Outcome
	}

	require.Equal(t, policy.ActionSucceeded, wait(0, "rollback", b.name, "pos"))
	require.Equal(t, "1", b.price())
	f.run(2, f.signing("rollback", b.name, "pos")...) // The site is on the revision before, so the operator must say.
	require.Equal(t, policy.ActionSucceeded, wait(0, "hold", b.name, "--for", "1h", "--reason", "stocktaking"))
	require.Equal(t, "stocktaking", b.bundle().Hold.Reason)
	require.Equal(t, policy.ActionDeferred, wait(0, "retry", b.name, "pos"))
	require.Equal(t, "1", b.price())
	require.Equal(t, policy.ActionSucceeded, wait(0, "resume", "--selector", "name="+b.name))
	b.await(policy.Synced, "2.0.0")
	unknown := "sha256:" + strings.Repeat("0", 64)
	require.Equal(t, policy.ActionOutdated, wait(1, "rollback", b.name, "pos", "--revision", unknown))

	f.release("3.0.0", configMap("prices", "3"))
	f.publish(`bundles: [{name: pos, url: "$APP:3.0.0", window: ` + closedWindow() + `}]`)
	b.await(policy.Waiting, "2.0.0")
	require.Equal(t, policy.ActionSucceeded, wait(0, "sync", b.name, "pos", "--now", "--revision", "3.0.0"))
	require.Equal(t, "3", b.price())

	all := f.actions()
	require.Len(t, all, 6, "a push keeps the actions")
	for _, a := range all {
		require.True(t, a.Verified)
		require.Equal(t, dispatch.Done, a.State)
		require.Equal(t, []string{b.site().Channels[0].Signer}, a.Signers)
	}
}

func TestAnActionRunsAtMostOnce(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*box){
		"a restart":       func(*box) {},
		"a lost folder":   func(b *box) { require.NoError(b, os.RemoveAll(b.path("state"))) },
		"a lost database": func(b *box) { require.NoError(b, os.Remove(b.path("state/tender.db"))) },
		"a folder from a backup": func(b *box) {
			require.NoError(b, os.RemoveAll(b.path("state")))
			require.NoError(b, os.Rename(b.path("backup"), b.path("state")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newTestFleet(t, cluster, registry)
			b := f.siteOn(1, "")
			require.NoError(t, os.CopyFS(b.path("backup"), os.DirFS(b.path("state"))))
			before := f.crane("digest", f.channel)
			id := f.act("hold", b.name, "--for", "1h")
			require.NotNil(t, b.once(0).Bundles[0].Hold)
			b.run(0, "resume")

			lose(b)
			// A mirror that lags shows the site a version without the action first.
			after := f.crane("digest", f.channel)
			f.retag(f.channel, before)
			_ = b.command("run", "--once").Run()
			f.retag(f.channel, after)
			site := b.once(0)
			require.Nil(t, site.Bundles[0].Hold)
			require.True(t, outcomeOf(site, id).IsFinal())

			f.act("hold", b.name, "--for", "1h")
			require.NotNil(t, b.once(0).Bundles[0].Hold, "a new action runs")
		})
	}
}

func TestAnActionThatACrashCutsOffIsNotRepeated(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	b := f.siteOn(1, "")
	f.release("2.0.0", configMap("prices", "2"), deployment("pos", "image: example.com/pos:1"))
	f.publish(`bundles: [{name: pos, url: "$APP:2.0.0", timeout: 1h, window: ` + closedWindow() + `}]`)
	b.once(0)
	id := f.act("sync", b.name, "pos", "--now")
	b.start()
	b.awaitObject("Deployment/$NS/pos", true)
	require.Equal(t, policy.ActionRunning, outcomeOf(b.site(), id))
	held := f.act("hold", b.name, "--for", "1h")
	b.eventually(func() error { return is("the hold", outcomeOf(b.site(), held), policy.ActionSucceeded) })

	b.daemon.Stop(os.Kill)
	b.start()
	b.eventually(func() error { return is("the outcome", outcomeOf(b.site(), id), policy.ActionInterrupted) })
}

func TestAShipThatReturnsRunsNoOutdatedAction(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	b := f.siteOn(2, "")
	forSecond := f.act("rollback", b.name, "pos")
	cancelled := f.act("hold", b.name, "--for", "1h")
	f.act("cancel", cancelled)
	expired := jsonOf[dispatch.Progress](f.box, 0, f.signing("hold", b.name, "--for", "1h", "--expires", "1s")...)
	// Somebody on board has meanwhile gone back by hand.
	b.run(0, "rollback", "pos")
	f.eventually(func() error { return is("the expiry being past", time.Now().After(expired.ExpiresAt), true) })

	site := b.once(1)
	require.Equal(t, policy.ActionOutdated, outcomeOf(site, forSecond))
	require.Equal(t, policy.ActionOutdated, outcomeOf(site, expired.ID))
	require.Empty(t, outcomeOf(site, cancelled))
	require.Nil(t, site.Bundles[0].Hold)
	require.Equal(t, "1", b.price())
}

func TestAHoldComesBeforeTheChangeThatArrivesWithIt(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("prices", "${{ site.price }}"))
	const bundles = "\nbundles: [{name: pos, url: $APP:1.0.0}]"
	f.publish("variables: {price: 1}" + bundles)
	b := f.newSite("", "")
	b.start()
	f.awaitCondition(b.name, overview.OK)
	var id string
	b.whileSuspended(func() {
		id = f.act("hold", b.name, "--for", "1h")
		f.publish("variables: {price: 2}" + bundles)
	})
	b.eventually(func() error { return is("the outcome", outcomeOf(b.site(), id), policy.ActionSucceeded) })
	require.Equal(t, policy.ForHold, b.await(policy.Waiting, "1.0.0").Waiting.For)
	require.Equal(t, "1", b.price())
}

// smuggle has the trusted key publish the site's channel with one more action, whoever has signed that.
func (f *testFleet) smuggle(sequence uint64, bundleURL string, actions ...channel.SignedAction) {
	f.Helper()
	ref, err := source.ParseRef(f.channel)
	require.NoError(f, err)
	bundle, err := channel.Document{
		Address: f.channel, Sequence: sequence, PublishedAt: time.Now(),
		Bundles: []channel.Entry{{Name: "pos", URL: bundleURL}}, Operations: channel.Operations{Actions: actions},
	}.Pack()
	require.NoError(f, err)
	bundle.Keys = []crypto.Signer{f.signer(f.key)}
	_, err = source.NewClient(source.Options{}).Push(f.Context(), ref, bundle)
	require.NoError(f, err)
}

func TestAForgedOrReplayedActionDoesNothing(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	b := f.siteOn(1, "")
	url := b.bundle().URL
	sign := func(key, channelURL string) channel.SignedAction {
		now := time.Now()
		signed, err := channel.Action{
			Channel: channelURL, Verb: channel.Hold, Site: b.name,
			IssuedAt: now, Until: now.Add(time.Hour), ExpiresAt: now.Add(time.Hour),
		}.Sign([]crypto.Signer{f.signer(key)})
		require.NoError(t, err)
		return signed
	}
	byStranger := sign(f.newKey("stranger"), f.channel)
	forOtherChannel := sign(f.key, f.channel+"-beta")
	f.smuggle(10, url, byStranger, forOtherChannel)
	site := b.once(0)
	require.Equal(t, policy.ActionRefused, outcomeOf(site, byStranger.Open().ID))
	require.Equal(t, policy.ActionRefused, outcomeOf(site, forOtherChannel.Open().ID))
	require.Nil(t, site.Bundles[0].Hold)

	genuine := sign(f.key, f.channel)
	f.smuggle(11, url, genuine)
	require.NotNil(t, b.once(0).Bundles[0].Hold)
	b.run(0, "resume")
	f.smuggle(12, url, sign("stranger", f.channel))
	b.once(0)
	f.smuggle(13, url, genuine, genuine)
	require.Nil(t, b.once(0).Bundles[0].Hold)

	f.key = "stranger"
	f.smuggle(14, url, sign("stranger", f.channel))
	require.Nil(t, b.once(1).Bundles[0].Hold)
}

func TestActionsStayWithinTheirChannelAndTheSitesConfig(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("local", configMap("local", "1"))
	b := f.siteOn(2, "disabledActions: [rollback]\nvariables: {region: north}\nbundles: [{name: own, url: $APP:local}]")
	f.run(2, f.signing("hold", b.name, "own", "--for", "1h")...)
	f.run(1, f.signing("hold", "no-such-site", "--for", "1h")...)
	rollback := f.act("rollback", b.name, "pos")
	elsewhere := f.act("rollback", "pos", "--selector", "region=south")
	f.act("hold", "--selector", "region=north", "--for", "1h")

	site := b.once(0)
	require.Equal(t, policy.ActionRefused, outcomeOf(site, rollback))
	require.Empty(t, outcomeOf(site, elsewhere))
	require.Equal(t, "2", b.price())
	require.NotNil(t, named(t, site, "pos").Hold)
	require.Nil(t, named(t, site, "own").Hold)
}

func TestAnActionSkipsTheRingsAndTravelsByFile(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	const rings = "rings: [{name: first, sites: [other]}, {name: rest}]\n"
	b := f.newSite("", "report: off")
	carry := func(file string) {
		f.run(0, "export", f.channel, "--file", file)
		b.run(0, "import", f.path(file))
	}
	f.release("1.0.0", configMap("prices", "1"))
	f.release("2.0.0", configMap("prices", "2"))
	f.publish(rings + "bundles: [{name: pos, url: $APP:1.0.0}]")
	carry("1.tar")
	f.publish(rings + "bundles: [{name: pos, url: $APP:2.0.0}]")
	f.run(2, f.signing("retry", b.name, "pos", "--no-report")...) // Two revisions are in flight.
	id := f.act("hold", b.name, "--for", "1h", "--no-report")
	carry("2.tar")

	require.Equal(t, policy.ActionSucceeded, outcomeOf(b.site(), id))
	require.NotNil(t, b.bundle().Hold)
	require.Equal(t, "1", b.price())
}

func TestARemotePruneDeletesOnlyWhatTheOperatorSaw(t *testing.T) {
	t.Parallel()
	const (
		claim     = "{apiVersion: v1, kind: Namespace, metadata: {name: %s-%s}}"
		namespace = "Namespace/$NS-data"
	)
	f := newTestFleet(t, cluster, registry)
	b := f.newSite("", "")
	f.release("1.0.0", configMap("prices", "1"), fmt.Sprintf(claim, b.name, "data"))
	f.release("2.0.0", configMap("prices", "2"))
	f.release("other", configMap("other", "1"))
	f.publishVersion("1.0.0")
	b.once(0)
	f.run(1, f.signing("prune", b.name, "pos", "--yes")...) // Nothing is blocked yet.
	f.publishVersion("2.0.0")
	require.Contains(t, codesOf(b.once(0).Bundles[0].Problems), problem.PruneHeld)
	require.Equal(t, b.expand(namespace), f.details(b.name).BlockedDeletes[0].Objects[0].Object)
	f.run(2, f.signing("prune", b.name, "pos")...) // There is no terminal to confirm on.
	isKept := func() bool { return b.uid(namespace) != "" && b.value(namespace, "status", "phase") == "Active" }

	// A new bundle may need the object, and the operator has not seen that.
	early := f.act("prune", b.name, "pos", "--yes")
	f.publish(`bundles: [{name: pos, url: "$APP:2.0.0", pruneTimeout: 1s}, {name: other, url: "$APP:other"}]`)
	require.Equal(t, policy.ActionOutdated, outcomeOf(b.once(0), early))
	require.True(t, isKept())

	f.act("prune", b.name, "pos", "--yes")
	b.once(0)
	require.True(t, f.actions()[0].HasSucceeded(), f.actions()[0].Results)
	require.False(t, isKept())
}

func TestASupportArchiveLeavesTheSiteOnlyEncrypted(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	b := f.siteOn(1, "")
	f.run(1, f.signing("support", b.name)...) // The channel has no recipients.
	f.publish("recipients: [" + f.newRecipient("ops.key") + "]\nbundles: [{name: pos, url: $APP:1.0.0}]")
	f.newRecipient("other.key")
	b.start()
	f.run(0, f.signing("support", b.name, "--wait")...)

	digest := f.details(b.name).Archive.Digest
	require.True(t, strings.HasPrefix(f.crane("blob", f.reports+"@"+digest), "age-encryption.org/"))
	f.run(1, f.reading("show", b.name, "--identity", "other.key", "--support", "support.tar.gz")...)
	require.NoFileExists(t, f.path("support.tar.gz"))
	f.run(0, f.reading("show", b.name, "--identity", "ops.key", "--support", "support.tar.gz")...)
	require.Subset(t, namesInArchive(t, f.path("support.tar.gz")), []string{
		"tender-support/doctor.json", "tender-support/status.json", "tender-support/history/pos.json",
		"tender-support/config.yaml", "tender-support/daemon.log",
	})
}

func namesInArchive(t *testing.T, path string) (names []string) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return names
		}
		require.NoError(t, err)
		names = append(names, header.Name)
	}
}
