package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/internal/site/policy"
)

var reshuffleSeeds = flag.Uint64("seeds", 2, "how many seeds TestRandomRenamesSplitsAndMerges tries")

const reshuffleRounds = 12

var (
	reshuffleBundles = []string{"kiosk", "pos", "till"}
	// reshuffleObjects are ConfigMaps. A revision's tag is the names of those that it has, in a row.
	reshuffleObjects = strings.Split("abcde", "")
)

// part is what a channel says of one bundle. The zero value leaves it out.
type part struct {
	objects string
	// removed has a replacedBy of successors, unless that is nil.
	removed    bool
	successors []string
	// windowClosed closes its window. With elsewhere it is for other sites, and with early its rollout has not begun.
	windowClosed, elsewhere, early, urgent bool
}

func (p part) isGiven() bool { return p.objects != "" && !p.elsewhere && !p.early }

func (p part) entry(name string) string {
	fields := []string{"name: " + name}
	url := `url: "$APP:` + p.objects + `"`
	switch {
	case p.removed && p.successors != nil:
		fields = append(fields, "remove: true", "replacedBy: ["+strings.Join(p.successors, ", ")+"]")
	case p.removed:
		fields = append(fields, "remove: true")
	case p.early:
		fields = append(fields, "rollout: {"+url+", percent: 0}")
	default:
		fields = append(fields, url)
	}
	if p.windowClosed {
		fields = append(fields, "window: "+closedWindow())
	}
	if p.urgent {
		fields = append(fields, "urgent: true")
	}
	if p.elsewhere {
		fields = append(fields, "selector: pilot=yes")
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// reshuffle is a site whose channel keeps reassigning the same objects to its bundles.
type reshuffle struct {
	*box
	testFleet *testFleet
	random    *rand.Rand
	// released has the tag of each digest.
	released map[string]string
	parts    map[string]part
	held     map[string]bool
}

// TestRandomRenamesSplitsAndMerges checks after each pass that nothing is deleted which is
// wanted or has to wait, and in the end that the site reaches the channel's last state by itself.
func TestRandomRenamesSplitsAndMerges(t *testing.T) {
	t.Parallel()
	c := ownCluster(t) // for a short audit log, which is read in a tight loop
	for seed := range *reshuffleSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f := newTestFleet(t, c, registry)
			r := &reshuffle{
				box: f.newSite("", ""), testFleet: f, random: rand.New(rand.NewPCG(seed, 11)),
				released: map[string]string{}, held: map[string]bool{},
			}
			r.downloads(true)
			require.True(t, r.publish(r.assignObjects(true)))
			r.once(0)
			for range reshuffleRounds {
				r.round()
			}
			r.settle()
		})
	}
}

func (r *reshuffle) oneIn(n int) bool { return r.random.IntN(n) == 0 }

// assignObjects gives each object to one bundle at most. A plain channel makes nothing wait.
func (r *reshuffle) assignObjects(plain bool) map[string]part {
	parts := map[string]part{}
	count := 1 + r.random.IntN(len(reshuffleBundles))
	newOwners := r.random.Perm(len(reshuffleBundles))[:count]
	for i, object := range reshuffleObjects {
		name := reshuffleBundles[newOwners[r.random.IntN(count)]]
		if i == 0 || !r.oneIn(4) {
			parts[name] = part{objects: parts[name].objects + object}
		}
	}
	given := slices.Sorted(maps.Keys(parts))
	for _, name := range reshuffleBundles {
		p := parts[name]
		switch p.removed = p.objects == ""; {
		case plain:
			p.successors = []string{}
			p.urgent = p.removed // or its last window would count
		case p.removed && r.oneIn(5):
			continue
		case p.removed && !r.oneIn(3):
			p.successors = slices.DeleteFunc(slices.Clone(given), func(string) bool { return r.oneIn(4) })
		}
		if !plain {
			p.windowClosed = r.oneIn(6)
			p.elsewhere = r.oneIn(8)
			p.early = !p.removed && r.oneIn(8)
		}
		parts[name] = p
	}
	return parts
}

// publish reports whether the publisher's guard has let the channel through.
func (r *reshuffle) publish(parts map[string]part) bool {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if tag := parts[name].objects; tag != "" && !slices.Contains(slices.Collect(maps.Values(r.released)), tag) {
			var documents []string
			for _, object := range strings.Split(tag, "") {
				documents = append(documents, configMap(object, tag))
			}
			_, digest, _ := strings.Cut(r.testFleet.release(tag, documents...), "@")
			r.released[digest] = tag
		}
		entries = append(entries, parts[name].entry(name))
	}
	text := "bundles: [" + strings.Join(entries, ", ") + "]"
	if out, err := r.testFleet.publishing(text).CombinedOutput(); err != nil {
		require.Regexp(r, "may be waiting for|hint: .*rollout", string(out), text)
		return false
	}
	r.Log(text)
	r.parts = parts
	return true
}

func (r *reshuffle) downloads(open bool) {
	more := "defaults: {namespace: $NS, createNamespace: true, maxPrune: 100%}"
	if !open {
		r.Log("downloads wait")
		more += "\ndownload: {window: " + closedWindow() + "}"
	}
	r.testFleet.setUp(r.box, "", more)
}

func (r *reshuffle) round() {
	clear(r.held)
	for _, bundle := range r.site().Bundles {
		if r.held[bundle.Name] = bundle.Hold != nil && r.oneIn(2); bundle.Hold != nil && !r.held[bundle.Name] {
			r.Log("resume", bundle.Name)
			r.run(0, "resume", bundle.Name)
		} else if r.oneIn(8) {
			r.Log("hold", bundle.Name)
			r.run(0, "hold", bundle.Name, "--for", "1h")
			r.held[bundle.Name] = true
		}
	}
	r.downloads(!r.oneIn(6))
	if !r.oneIn(5) {
		r.publish(r.assignObjects(false))
	}
	r.pass(r.oneIn(3))
}

func (r *reshuffle) live() map[string]unstructured.Unstructured {
	all, err := r.objects.List(r.Context(), "ConfigMap", r.name)
	require.NoError(r, err)
	found := map[string]unstructured.Unstructured{}
	for _, object := range all {
		found[object.GetName()] = object
	}
	return found
}

func ownerOf(object unstructured.Unstructured) string { return object.GetLabels()["tender/bundle"] }

// running returns the objects of each bundle's good revision.
func (r *reshuffle) running() map[string]string {
	tags := map[string]string{}
	for _, b := range r.site().Bundles {
		if b.Running != nil {
			tags[b.Name] = r.released[b.Running.Digest]
			require.NotEmpty(r, tags[b.Name])
		}
	}
	return tags
}

// pass runs a sync, perhaps after a killed one, and asserts that no deleted object had a reason to stay.
func (r *reshuffle) pass(killed bool) {
	before, ran := r.live(), r.running()
	if killed {
		r.killedAfter(1 + r.random.IntN(30))
	}
	out, _ := r.command("run", "--once").CombinedOutput() // much may be left waiting
	after, runs := r.live(), r.running()
	owners := map[string]string{}
	for name, object := range after {
		owners[name] = ownerOf(object)
	}
	r.Log("now", owners)
	for name, was := range before {
		if now := after[name]; now.GetUID() != was.GetUID() {
			require.Empty(r, r.whyItStays(name, ownerOf(was), ran, runs), "%s of %s was deleted:\n%s", name,
				ownerOf(was), out)
		}
	}
}

func (r *reshuffle) whyItStays(object, owner string, ran, runs map[string]string) string {
	for name, p := range r.parts {
		if p.isGiven() && strings.Contains(p.objects, object) {
			return "the channel gives it to " + name
		} else if p.isGiven() && strings.Contains(runs[name], object) {
			return name + " runs a revision that has it"
		}
	}
	switch p := r.parts[owner]; {
	case ran[owner] != "" && !strings.Contains(ran[owner], object):
		return "" // its bundle had dropped it before
	case !p.isGiven() && (!p.removed || p.elsewhere):
		return "its bundle is neither given nor removed here"
	case p.removed && (r.held[owner] || p.windowClosed):
		return "the removal has to wait for a hold or a window"
	case slices.ContainsFunc(p.successors, func(name string) bool { return !r.parts[name].isGiven() }):
		return "a successor is not given here"
	default:
		return ""
	}
}

// settle removes every reason to wait, and asserts that the cluster converges on the channel.
func (r *reshuffle) settle() {
	r.run(0, "resume")
	clear(r.held)
	r.downloads(true)
	require.True(r, r.publish(r.assignObjects(true)))
	r.pass(false)
	r.pass(false)
	live := r.live()
	for name, p := range r.parts {
		for _, object := range strings.Split(p.objects, "") {
			require.Equal(r, name+" "+p.objects, ownerOf(live[object])+" "+r.value("ConfigMap/$NS/"+object, "data",
				"v"), "%s in\n%s", object, r.run(0, "status"))
			delete(live, object)
		}
	}
	require.Empty(r, slices.Collect(maps.Keys(live)), r.run(0, "status"))
	for _, b := range r.site().Bundles {
		require.Equal(r, policy.Synced, b.State, r.run(0, "status"))
	}
	writes := r.writes()
	r.once(0)
	require.Equal(r, writes, r.writes())
}
