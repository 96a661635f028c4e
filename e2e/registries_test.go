package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/internal/testenv/fakeregistry"
)

// estateAt returns a fleet at a fake registry, whose repositories are set up as docs/registries.md asks.
func estateAt(t *testing.T, profile fakeregistry.Profile) (*estate, *fakeregistry.Registry) {
	fake := fakeregistry.Start(profile)
	t.Cleanup(fake.Stop)
	e := newEstate(t, cluster, &testenv.Registry{Host: fake.Host})
	fake.AllowMoves(e.name + "/shops")
	fake.AllowMoves(e.name + "/reports")
	fake.Create(e.name + "/reports")
	return e, fake
}

// padding is a ConfigMap that makes its bundle's layer larger than size, packed.
func padding(size int) string {
	var text strings.Builder
	for text.Len() < 2*size {
		text.WriteString(rand.Text())
	}
	return configMap("padding", text.String())
}

func TestTheMainFlowsAtEachRegistry(t *testing.T) {
	t.Parallel()
	for _, profile := range fakeregistry.Profiles {
		t.Run(profile.Name, func(t *testing.T) {
			t.Parallel()
			e, fake := estateAt(t, profile)
			const layerSize = 20 << 10

			t.Log("two releases pass to a second key, which a list of keys makes the only one")
			first := e.release("1.0.0", configMap("prices", "1"), padding(layerSize))
			second := e.release("2.0.0", configMap("prices", "2"))
			e.key = e.newKey("k2")
			for _, revision := range []string{first, second} {
				e.run(0, "sign", revision, "--key", "k2.key", "--no-publish")
			}
			e.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
			e.rotate(1, "k1")
			e.rotate(2, "k2")
			fake.CollectGarbage()

			t.Log("a site installs over a link that drops, and reports")
			b := e.newSite("shop", "")
			fake.DropDownload(layerSize)
			site := b.once(0)
			require.Empty(t, site.Problems)
			require.EqualValues(t, 2, site.KeyList.Number)
			require.Equal(t, "1", b.value(prices, "data", "v"))
			require.Equal(t, map[overview.Condition]int{overview.OK: 1}, nonZero(e.view().Conditions))

			t.Log("a rollout advances on that site's report")
			const rollout = `{url: "$APP:2.0.0", percent: 0, sites: [shop]}`
			e.publish(`bundles: [{name: pos, url: "$APP:1.0.0", rollout: ` + rollout + `}]`)
			b.once(0)
			require.Equal(t, "2", b.value(prices, "data", "v"))
			var advanced struct{ Rollouts []overview.Decision }
			advance := e.command("channel", "advance", e.channel, "--key", "k2.key", "--steps", "100", "-o", "json")
			out, err := advance.Output()
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(out, &advanced))
			require.Equal(t, overview.Advanced, advanced.Rollouts[0].Outcome)

			t.Log("an export carries the signatures to a site with no link")
			fake.CollectGarbage()
			e.run(0, "export", e.channel, "--file", "update.tar", "--key", "k2.pub")
			fake.Stop()
			ship := e.newSite("ship", "report: null")
			ship.run(0, "import", e.path("update.tar"))
			require.Equal(t, "2", ship.value(prices, "data", "v"))
		})
	}
}

func nonZero(counts map[overview.Condition]int) map[overview.Condition]int {
	found := map[overview.Condition]int{}
	for condition, count := range counts {
		if count > 0 {
			found[condition] = count
		}
	}
	return found
}

// releaseAs publishes a revision under a tag, and returns its digest.
func (e *estate) releaseAs(tag string, flags []string, documents ...string) string {
	e.Helper()
	cmd := e.command(append([]string{"push", "-", e.app + ":" + tag, "-o", "json"}, flags...)...)
	cmd.Stdin = strings.NewReader(strings.Join(documents, "\n---\n"))
	out, err := cmd.Output()
	require.NoError(e, err)
	var pushed struct{ Digest string }
	require.NoError(e, json.Unmarshal(out, &pushed))
	return pushed.Digest
}

func TestWhatIsPinnedSurvivesTheRealCollector(t *testing.T) {
	t.Parallel()
	r := ownRegistry(t)
	e := newEstate(t, cluster, r)
	app, tool := r.Host+"/images/app", r.Host+"/images/tool"
	pushImages := func(text string) (toolDigest string) {
		e.pushImage(app+":1", testenv.Image{Text: "app " + text, Architectures: []string{"amd64", "arm64"}})
		return e.pushImage(tool+":1", testenv.Image{Text: "tool " + text})
	}
	signed := []string{"--key", "k1.key"}
	toolDigest := pushImages("1")
	e.releaseAs("stable", append(signed, "--pin-images"),
		configMap("prices", "1"), cronJob("app", app+":1"), cronJob("tool", tool+"@"+toolDigest))
	// The rollout's only signature is a referrer, as after signing with a KMS.
	next := e.releaseAs("2.0.0", []string{"--unsigned"}, configMap("prices", "2"))
	e.outside("cosign2", "import-key-pair", "--key", "k1.key", "--output-key-prefix", "cosign")
	e.outside("cosign3", "sign", "--yes", "--key", "cosign.key", "--use-signing-config=false", "--tlog-upload=false",
		strings.TrimPrefix(e.app, "oci://")+"@"+next)
	const file = `bundles: [{name: pos, url: "$APP:stable", rollout: {url: "$APP:2.0.0", percent: 0, sites: [canary]}}]`
	tags := func() []string { return strings.Fields(e.crane("ls", e.app)) }

	before := tags()
	e.publish(file, "--dry-run")
	require.ElementsMatch(t, before, tags())
	e.publish(file)
	kept := tags()
	e.publish(file)
	require.ElementsMatch(t, kept, tags(), "the same pins need no more tags")
	require.Equal(t, []string{"2.0.0"}, slices.DeleteFunc(kept, semver.IsMoving), "no range may pick a new tag")

	t.Log("every tag moves on, and the registry collects")
	unpinned := e.releaseAs("stable", signed, configMap("prices", "3"))
	e.releaseAs("stable", signed, configMap("prices", "4"))
	e.releaseAs("2.0.0", signed, configMap("prices", "5"))
	pushImages("2")
	require.NoError(t, r.CollectGarbage())
	e.run(1, "export", e.app+"@"+unpinned, "--file", "gone.tar")

	for name, want := range map[string]string{"shop": "1", "canary": "2"} {
		b := e.newSite(name, "")
		b.once(0)
		require.Equal(t, want, b.value(prices, "data", "v"))
	}
	images, _ := e.exported(e.channel, "--images", "--key", "k1.pub")
	require.Len(t, images, 2)
	e.steer(0, "halt")
	// The copy fails if an index names a manifest that is gone. It goes one tag at a time, because
	// the registry may refuse an index while a manifest that the index names is being pushed again.
	e.crane("copy", "--all-tags", "--jobs", "1", e.app, r.Host+"/copy")
}

func TestAPublisherWhoMayNotTagIsWarned(t *testing.T) {
	t.Parallel()
	e, fake := estateAt(t, fakeregistry.GitLab)
	image := fake.Host + "/vendor/app"
	imageDigest := e.pushImage(image+":1", testenv.Image{Text: "1"})
	fake.DenyWrites("vendor/app")
	push := e.command("push", "-", e.app+":stable", "--key", "k1.key", "--pin-images")
	push.Stdin = strings.NewReader(cronJob("app", image+":1"))
	require.Contains(t, exitsWith(t, 0, push), image+"@"+imageDigest)
	moving := e.crane("digest", e.app+":stable")
	fixed := e.releaseAs("1.0.0", []string{"--key", "k1.key"}, configMap("prices", "1"))

	fake.DenyWrites(e.name + "/pos")
	out := e.publish(`bundles: [{name: a, url: "$APP:stable"}, {name: b, url: "$APP:1.0.0"}]`)
	require.Contains(t, out, e.app+":stable@"+moving)
	require.NotContains(t, out, fixed, "a version's tag holds it")
	require.Contains(t, e.run(0, "channel", "show", e.channel, "--key", "k1.pub"), "sequence 1")
}

func TestADryRunMakesNoRepository(t *testing.T) {
	t.Parallel()
	e, _ := estateAt(t, fakeregistry.Quay)
	for range 2 {
		require.Contains(t, e.tryPublish(1, `bundles: []`, "--dry-run"), "401")
	}
	e.publish(`bundles: []`)
	e.publish(`bundles: []`, "--dry-run")
}

func TestSitesThatTheListOfTagsLacksAreStillRead(t *testing.T) {
	t.Parallel()
	profile := fakeregistry.ArtifactRegistry
	profile.Paging.Limit = 1
	e, _ := estateAt(t, profile)
	for _, name := range []string{"a", "b", "c"} {
		e.newSite(name, "channels: []").once(0)
	}
	conditions := func(flags ...string) (all []string) {
		for _, site := range e.view(flags...).Sites {
			all = append(all, fmt.Sprint(site.Name(), " ", site.Condition))
		}
		return all
	}
	require.NoError(t, os.WriteFile(e.path("sites.txt"), []byte("a\nb\nc\nghost"), 0o600))
	listed := conditions("--sites", "sites.txt", "--site-keys", "keys", "--enroll")
	require.Equal(t, []string{"a ok", "b ok", "c ok", "ghost never-seen"}, listed)
	require.Equal(t, listed[:3], conditions("--site-keys", "keys"), "an enrolled site is expected too")
}

func TestTagsOfSignaturesAndPinsAreNoSites(t *testing.T) {
	t.Parallel()
	e, _ := estateAt(t, fakeregistry.Distribution)
	e.reports = e.app
	revision := e.run(0, "push", e.stage(files{"a.yaml": configMap("a", "1")}), e.app, "--key", "k1.key")
	e.publish(fmt.Sprintf(`bundles: [{name: pos, url: "oci://%s"}]`, strings.TrimSpace(revision)))
	require.Len(t, strings.Fields(e.crane("ls", e.app)), 4)
	require.Empty(t, e.view().Sites)
}
