package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/testenv"
)

// pushTo pushes a reproducible revision to a tag of the box's repository, and returns REPOSITORY@DIGEST.
func (b *box) pushTo(tag, version string) string {
	b.Helper()
	url := strings.TrimSuffix(b.url, "stable") + tag
	cmd := b.command("push", "-", url, "--key", privateKey, "--version", version)
	cmd.Stdin = strings.NewReader(configMap("app", version) + "\n---\n" + configMap("only-"+version, "1"))
	cmd.Env = append(cmd.Env, "SOURCE_DATE_EPOCH=1790000000")
	return strings.TrimSpace(exitsWith(b, 0, cmd))
}

// moveTag is what a mirror that lags, or a registry that was restored, does to the tag.
func (b *box) moveTag(pinned string) {
	b.Helper()
	shell(b, b.dir, `"$1" tag "$2" stable`, testenv.NeedProgram(b, "crane"), pinned)
}

func (b *box) requireRefusedDowngrade(running string) {
	b.Helper()
	bundle := b.once(1).Bundles[0]
	require.Equal(b, []string{problem.Downgrade}, codesOf(bundle.Problems))
	require.Equal(b, running, bundle.Running.Version)
	require.Equal(b, running, b.value("ConfigMap/$NS/app", "data", "v"))
}

func TestATagTakesASiteBackOnlyWhenAKeyAsks(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	one := b.pushTo("stable", "1.0.0")
	b.once(0)
	two := b.pushTo("stable", "2.0.0")
	b.once(0)
	b.moveTag(one)
	b.requireRefusedDowngrade("2.0.0")
	b.run(0, "sign", "oci://"+one, "--key", privateKey, "--no-publish")
	b.requireRefusedDowngrade("2.0.0")

	b.Log("the running daemon finds a signature that comes after the tag has moved")
	b.edit(`:stable",`, `:stable", interval: 200ms,`)
	b.start()
	b.await(policy.Refused, "2.0.0")
	b.run(0, "sign", "oci://"+one, "--key", privateKey)
	b.await(policy.Synced, "1.0.0")
	b.daemon.Stop(os.Kill)

	b.moveTag(two)
	b.requireRefusedDowngrade("1.0.0")
	require.Equal(t, two, b.pushTo("stable", "2.0.0"), "the digest is reproducible")
	require.Equal(t, "2.0.0", b.once(0).Bundles[0].Running.Version)

	b.moveTag(one)
	b.edit("interval: 200ms", "allowDowngrade: true")
	require.Equal(t, "1.0.0", b.once(0).Bundles[0].Running.Version)
}

func TestAnArtifactOfOtherToolsComesBackOnlyWithANewSignature(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	repository := registry.Host + "/" + b.name
	sign := func(pinned string, flags ...string) {
		cosign := b.command()
		cosign.Path = testenv.NeedProgram(t, "cosign2")
		cosign.Env = append(cosign.Env, "HTTPS_PROXY=http://127.0.0.1:1")
		cosign.Args = append([]string{"cosign", "sign", "--yes", "--tlog-upload=false", "--key", privateKey, pinned},
			flags...)
		exitsWith(t, 0, cosign)
	}
	publish := func(value string) string {
		b.write("app.yaml", configMap("app", value))
		pinned := shell(t, b.dir, `tar -czf app.tgz app.yaml; "$1" append -f app.tgz -t "$2:stable" 2>/dev/null`,
			testenv.NeedProgram(t, "crane"), repository)
		sign(strings.TrimSpace(pinned))
		b.once(0)
		require.Equal(t, value, b.value("ConfigMap/$NS/app", "data", "v"))
		return strings.TrimSpace(pinned)
	}
	one := publish("1")
	publish("2")
	b.moveTag(one)
	require.Equal(t, []string{problem.Downgrade}, codesOf(b.once(1).Bundles[0].Problems))
	sign(one, "-a", "reason=back")
	b.once(0)
	require.Equal(t, "1", b.value("ConfigMap/$NS/app", "data", "v"))
}

func TestAnImportMustBeOfTheSitesTagOrAHigherVersion(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	b.pushTo("stable", "1.8.0")
	b.once(0)
	for _, c := range []struct {
		tag, version string
		code         int
	}{{"staging", "2.0.0", 1}, {"1.7.3", "1.7.3", 1}, {"1.9.0", "1.9.0", 0}} {
		b.pushTo(c.tag, c.version)
		b.run(0, "export", strings.TrimSuffix(b.url, "stable")+c.tag, "--file", c.tag+".tar")
		b.run(c.code, "import", c.tag+".tar")
	}
	require.Equal(t, "1.9.0", b.value("ConfigMap/$NS/app", "data", "v"))
}

// restoredBox returns a box whose state folder has been restored from before its last release, and whose link is down.
func restoredBox(t *testing.T, lastRelease ...string) (*box, *testenv.Link) {
	t.Parallel()
	b := newBox(t, cluster, registry, "timeout: 100ms")
	link := newLink(t, registry.Host)
	b.pullFrom(link.Host)
	b.push("1.0.0", configMap("app", "1"), configMap("old", "1"))
	b.once(0)
	shell(t, b.dir, "cp -a state backup")
	if lastRelease != nil {
		b.push("2.0.0", lastRelease...)
		b.once(0)
	}
	shell(t, b.dir, "rm -r state; cp -a backup state")
	link.Set(testenv.Faults{Down: true})
	return b, link
}

func TestARestoredStateFolderUndoesNoLaterRelease(t *testing.T) {
	t.Parallel()
	const added = "{apiVersion: v1, kind: Secret, metadata: {name: added}}"
	for name, release := range map[string][]string{
		"it changed an object": {configMap("app", "2"), configMap("old", "1"), added},
		"it only added one":    {configMap("app", "1"), configMap("old", "1"), added},
		"it only deleted one":  {configMap("app", "1")},
	} {
		t.Run(name, func(t *testing.T) {
			b, link := restoredBox(t, release...)
			writes := b.writes()
			require.Contains(t, codesOf(b.once(1).Bundles[0].Problems), problem.StateOutdated)
			require.Equal(t, writes, b.writes())

			link.Set(testenv.Faults{})
			b.push("3.0.0", configMap("app", "3"))
			bundle := b.once(0).Bundles[0]
			require.Equal(t, "3.0.0", bundle.Running.Version)
			if len(release) > 1 {
				require.Equal(t, []string{problem.PruneHeld}, codesOf(bundle.Problems))
				require.Equal(t, b.expand("Secret/$NS/added"), bundle.Problems[0].Object)
			}
		})
	}
}

func TestAFailedReleaseDoesNotRollBackToARestoredState(t *testing.T) {
	b, link := restoredBox(t, configMap("app", "2"), configMap("old", "1"), configMap("added", "1"))
	link.Set(testenv.Faults{})
	b.push("3.0.0", configMap("app", "3"), slowApp)
	require.Equal(t, policy.Failed, b.once(1).Bundles[0].State)
	require.Equal(t, "3", b.value("ConfigMap/$NS/app", "data", "v"))
}

func TestAPersonCanHaveARestoredStateApplied(t *testing.T) {
	b, _ := restoredBox(t, configMap("app", "2"), configMap("old", "1"))
	b.once(1)
	b.run(3, "retry", b.name)
	require.Equal(t, "1", b.value("ConfigMap/$NS/app", "data", "v"))
}

func TestACopyOfACurrentStateFolderWorksOffline(t *testing.T) {
	b, _ := restoredBox(t)
	b.once(3)
	b.remove("ConfigMap/$NS/app")
	b.once(3)
	require.Equal(t, "1", b.value("ConfigMap/$NS/app", "data", "v"))
}

func TestAStateRestoredInPlaceUndoesNothingWhileTheSourceLags(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	one := b.pushTo("stable", "1.0.0")
	b.once(0)
	shell(t, b.dir, "cp -a state backup; rm backup/origin*")
	// The API server dates an apply to the second.
	backedUpAt := time.Now().Unix()
	b.eventually(func() error { return is("a later second", time.Now().Unix() > backedUpAt, true) })
	b.pushTo("stable", "2.0.0")
	b.once(0)
	shell(t, b.dir, "cp -r backup/. state")
	b.moveTag(one)
	require.Contains(t, codesOf(b.once(1).Bundles[0].Problems), problem.StateOutdated)
	require.Equal(t, "2.0.0", b.value("ConfigMap/$NS/app", "data", "v"))
}

func TestAfterARestoreOnlyAKeyTakesASiteBack(t *testing.T) {
	b, link := restoredBox(t, configMap("app", "2"), configMap("old", "1"))
	b.run(1, "rollback", b.name)
	link.Set(testenv.Faults{})
	b.push("3.0.0", configMap("app", "3"))
	b.once(0)
	b.run(1, "rollback", b.name)
	b.push("2.0.0", configMap("app", "2"))
	require.Equal(t, "2.0.0", b.once(0).Bundles[0].Running.Version)
}

func TestARestoredStateTakesAChannelsLaterValues(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("app", "${{ site.v }}"))
	b := f.newSite("", "")
	f.publish("variables: {v: a}\nbundles: [" + posRuns + "]")
	b.once(0)
	shell(t, b.dir, "cp -a state backup")
	f.publish("variables: {v: b}\nbundles: [" + posRuns + "]")
	b.once(0)
	shell(t, b.dir, "rm -r state; cp -a backup state")
	require.Equal(t, policy.Synced, b.once(0).Bundles[0].State)
}
