package argocd

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/render"
)

func waveOf(o render.Object) int {
	annotations := o.GetAnnotations()
	text := cmp.Or(annotations["argocd.argoproj.io/sync-wave"], annotations["helm.sh/hook-weight"])
	wave, _ := strconv.Atoi(strings.TrimSpace(text)) // Argo CD also takes any other text for 0.
	return wave
}

// splitAtChildren splits a parent's own objects wherever the wave of a child app lies between them.
// In one bundle, a Namespace that a child needs would wait with an object that needs the child's CRD.
func splitAtChildren(objects []manifests.Object, argoObjects []render.Object) [][]manifests.Object {
	parts := map[int][]manifests.Object{}
	for _, o := range objects {
		earlier := 0
		for _, child := range argoObjects {
			if isApp(child) && waveOf(child) < waveOf(o.Object) {
				earlier++
			}
		}
		parts[earlier] = append(parts[earlier], o)
	}
	var all [][]manifests.Object
	for _, key := range slices.Sorted(maps.Keys(parts)) {
		all = append(all, parts[key])
	}
	return all
}

// orderWaves turns the sync waves of each parent's children into dependencies.
func (t *tree) orderWaves() {
	for _, n := range t.nodes {
		t.order(n, n.children)
	}
	// The source folder is usually that of a root app. A dump tells nothing about apps with no parent.
	if t.repositories.in.Objects == nil {
		hasRealParent := func(n *node) bool { return len(n.parents) > 1 }
		t.order(t.top, slices.DeleteFunc(slices.Clone(t.top.children), hasRealParent))
	}
	for _, n := range t.nodes {
		for _, d := range n.bundles {
			d.dropIndirect()
		}
	}
}

func (t *tree) order(parent *node, children []*node) {
	if len(children) == 0 {
		return
	}
	byWave := map[int][]*draft{}
	for _, d := range parent.bundles {
		if !d.isNamespace {
			byWave[d.wave] = append(byWave[d.wave], d)
		}
	}
	// In a cycle, the app that was found first is the parent.
	above := slices.DeleteFunc(slices.Clone(t.nodes[:slices.Index(t.nodes, parent)+1]), func(n *node) bool {
		return !slices.Contains(n.descendants(), parent)
	})
	for _, child := range children {
		if slices.Contains(above, child) {
			continue
		}
		wave := waveOf(child.object)
		for _, n := range child.descendants(above...) {
			byWave[wave] = append(byWave[wave], n.bundles...)
		}
	}
	var earlier []*draft
	for _, wave := range slices.Sorted(maps.Keys(byWave)) {
		for _, d := range byWave[wave] {
			for _, before := range slices.Backward(earlier) {
				// A site would wait for ever for a bundle that it does not get.
				if t.sites.covers(before, d) && !d.waitsFor(before) && !before.waitsFor(d) {
					d.dependsOn = append(d.dependsOn, before)
				}
			}
		}
		earlier = append(earlier, byWave[wave]...)
	}
}

// dropIndirect drops each dependency that another dependency already has.
func (d *draft) dropIndirect() {
	all := d.dependsOn
	d.dependsOn = slices.DeleteFunc(slices.Clone(all), func(dependency *draft) bool {
		return slices.ContainsFunc(all, func(other *draft) bool {
			return other != dependency && len(other.dependsOn) > 0 && other.waitsFor(dependency)
		})
	})
}

// waitsFor reports whether d is other, or depends on other through any number of bundles.
func (d *draft) waitsFor(other *draft) bool {
	seen := map[*draft]bool{d: true}
	for queue := []*draft{d}; len(queue) > 0 && !seen[other]; queue = queue[1:] {
		for _, next := range queue[0].dependsOn {
			if !seen[next] {
				seen[next] = true
				queue = append(queue, next)
			}
		}
	}
	return seen[other]
}
