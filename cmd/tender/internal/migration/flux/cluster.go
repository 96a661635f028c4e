package flux

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
)

// bootstrap is the Kustomization that applies the cluster's folder.
var bootstrap = ref{kindKustomization, "flux-system", "flux-system"}

// cluster is what Flux makes of the input.
type cluster struct {
	in migration.Input
	// objects has the objects that Flux may read.
	objects        map[ref]*object
	kustomizations []*kustomization
	sources        *sources
}

// maxRounds is more than the depth of any real tree of Kustomizations.
const maxRounds = 50

// explore builds all Kustomizations that are known, until that changes nothing. As in a cluster, a Kustomization
// may need a source or a ConfigMap that any other Kustomization applies, so no fixed order would do.
func explore(ctx context.Context, in migration.Input) (*cluster, error) {
	c := &cluster{in: in}
	c.sources = &sources{cluster: c, cache: map[string]migration.Files{}}
	c.objects = c.collect()
	cache := buildCache{}
	isSame := func(a, b *object) bool {
		return a.mayHoldSecrets == b.mayHoldSecrets && reflect.DeepEqual(a.actual.Object, b.actual.Object)
	}
	for range maxRounds {
		c.kustomizations = nil
		for _, o := range c.toBuild() {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			c.kustomizations = append(c.kustomizations, build(c, cache, o))
		}
		before := c.objects
		c.objects = c.collect()
		if maps.EqualFunc(before, c.objects, isSame) {
			return c, c.checkFolder()
		}
	}
	return nil, problem.WithHint(errors.New("the Kustomizations never stop changing one another"),
		"look for a Kustomization that patches or renames itself, or that substitutes a variable from its own result")
}

// toBuild has the Kustomization of the cluster's folder first.
func (c *cluster) toBuild() []*object {
	all := c.ofKind(kindKustomization)
	if c.in.Objects != nil {
		return all
	}
	root := &object{ref: bootstrap}
	if i := slices.IndexFunc(all, c.appliesFolder); i >= 0 {
		root.ref = all[i].ref
	}
	root.actual = render.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{}}}
	if found := c.objects[root.ref]; found != nil {
		root.actual.Unstructured = found.actual.DeepCopy()
	}
	spec, _ := root.actual.Object["spec"].(map[string]any)
	if spec == nil {
		spec = map[string]any{"prune": true}
	}
	spec["path"] = c.in.Path
	root.actual.Object["spec"] = spec
	if !c.sources.isHome(sourceOf(root)) {
		spec["sourceRef"] = map[string]any{"kind": kindGit, "namespace": bootstrap.namespace, "name": bootstrap.name}
	}
	return append([]*object{root}, slices.DeleteFunc(all, func(o *object) bool { return o.ref == root.ref })...)
}

// appliesFolder reports whether a Kustomization, whatever its name, applies the cluster's folder to this cluster.
func (c *cluster) appliesFolder(k *object) bool {
	spec, _, _ := migration.ReadSpec[kustomizationSpec](k.actual) // the build reports the error
	from := sourceOf(k)
	isHome := c.objects[from] == nil || c.sources.isHome(from)
	return isHome && spec.KubeConfig == nil && manifests.Clean(spec.Path) == manifests.Clean(c.in.Path)
}

func sourceOf(k *object) ref {
	spec, _, _ := migration.ReadSpec[kustomizationSpec](k.actual) // the build reports the error
	return spec.SourceRef.from(k.ref)
}

// collect joins the objects of the builds with those of the dump.
func (c *cluster) collect() map[ref]*object {
	objects := map[ref]*object{}
	for _, k := range c.kustomizations {
		for _, o := range k.objects {
			if o.canBeReferredTo() && objects[o.ref] == nil {
				objects[o.ref] = o
			}
		}
	}
	// suspects are the live objects that may have a secret which no build knows of.
	var suspects []*object
	for _, live := range c.in.Objects {
		o := &object{ref: refOf(live), actual: live}
		built := objects[o.ref]
		switch {
		case !o.canBeReferredTo(), built != nil && isSecret(live):
			continue
		case built != nil:
			*o = *built
			// The live object would have the secrets that the built one hides, or name a Secret by another hash.
			text := encode(built.actual.Object)
			if built.usesSecrets || isHidden(text) || hashedSecretsIn(text, objects) != nil {
				o.actual = withSuspension(built.actual, live)
				break
			}
			o.actual = live
			if freeTextOf(live) != freeTextOf(built.actual) {
				suspects = append(suspects, o)
			}
		case isSecret(live):
			o.actual = withoutData(live)
		default:
			if labels := live.GetLabels(); labels[fluxPrefix+"name"] != "" {
				o.owner = ref{kindKustomization, labels[fluxPrefix+"namespace"], labels[fluxPrefix+"name"]}
			}
			suspects = append(suspects, o)
		}
		o.status, _ = live.Object["status"].(map[string]any)
		objects[o.ref] = o
	}
	markSecrets(suspects, objects)
	return objects
}

// withSuspension returns the built object, suspended if `flux suspend` has suspended the live one.
func withSuspension(built, live render.Object) render.Object {
	if isSuspended, _, _ := unstructured.NestedBool(live.Object, "spec", "suspend"); isSuspended {
		built.Unstructured = built.DeepCopy()
		_ = unstructured.SetNestedField(built.Object, true, "spec", "suspend") // reading the spec reports the error
	}
	return built
}

// freeTextOf returns the fields that can have any text, and that reach a bundle.
func freeTextOf(o render.Object) string {
	spec, _ := o.Object["spec"].(map[string]any)
	post, _ := spec["postBuild"].(map[string]any)
	return encode([]any{
		dataOf(o), spec["url"], spec["values"], spec["postRenderers"], spec["patches"], post["substitute"],
	})
}

// markSecrets marks each of the suspects whose owner may have put a secret into it.
func markSecrets(suspects []*object, objects map[ref]*object) {
	// A secret can pass through any number of Kustomizations and ConfigMaps.
	for isDone := false; !isDone; {
		isDone = true
		for _, o := range suspects {
			owner := objects[o.owner]
			if owner != nil && owner != o && !o.mayHoldSecrets && passesSecrets(owner, objects) {
				o.mayHoldSecrets = true
				isDone = false
			}
		}
	}
}

// passesSecrets reports whether a Kustomization can put a secret into any of its objects.
func passesSecrets(k *object, objects map[ref]*object) bool {
	spec, _, err := migration.ReadSpec[kustomizationSpec](k.actual)
	for _, from := range spec.PostBuild.SubstituteFrom {
		holder := objects[ref{from.Kind, k.namespace, from.Name}]
		if from.Kind == kindSecret || (holder != nil && holder.hasSecrets()) {
			return true
		}
	}
	hasValues := len(spec.PostBuild.Substitute)+len(spec.Patches) > 0
	return err != nil || spec.Decryption != nil || (hasValues && k.hasSecrets())
}

// checkFolder returns the error of the cluster's folder, unless the folder is not meant for Flux.
func (c *cluster) checkFolder() error {
	if c.in.Objects != nil || !c.kustomizations[0].isFailed {
		return nil
	}
	dir := manifests.Clean(c.in.Path)
	for name, content := range c.in.Home.Files {
		isInside := dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
		if isInside && render.IsManifestName(name) && bytes.Contains(content, []byte(".toolkit.fluxcd.io/v")) {
			return problem.WithHint(fmt.Errorf("cannot build %s: %s", dir, c.kustomizations[0].notes[0].Detail),
				"name the folder that Flux applies first, such as clusters/production, and fix any error in its files")
		}
	}
	return nil
}

// ofKind returns objects in order. An empty kind stands for all kinds.
func (c *cluster) ofKind(kind string) []*object {
	var all []*object
	for r, o := range c.objects {
		if kind == "" || r.kind == kind {
			all = append(all, o)
		}
	}
	slices.SortFunc(all, func(a, b *object) int { return compareRefs(a.ref, b.ref) })
	return all
}

// dependenciesFirst returns each Kustomization after its owner and after those that it depends on.
func (c *cluster) dependenciesFirst() []*kustomization {
	waiting := map[ref]*kustomization{}
	for _, k := range c.kustomizations {
		waiting[k.ref] = k
	}
	var ordered []*kustomization
	var visit func(ref)
	visit = func(r ref) {
		if k := waiting[r]; k != nil {
			delete(waiting, r)
			for _, earlier := range append([]ref{k.owner}, k.dependsOn...) {
				visit(earlier)
			}
			ordered = append(ordered, k)
		}
	}
	for _, k := range c.kustomizations {
		visit(k.ref)
	}
	return ordered
}

func (c *cluster) hasApps() bool {
	return len(c.ofKind(kindKustomization))+len(c.ofKind(kindRelease))+len(c.ofKind("ResourceSet")) > 0
}

// holder returns a ConfigMap or a Secret, or nil if the input does not have it.
// isAbsent says that the cluster does not have it either, because a dump has other objects of that kind.
func (c *cluster) holder(r ref) (o *object, isAbsent bool) {
	if o = c.objects[r]; o != nil {
		return o, false
	}
	return nil, slices.ContainsFunc(c.in.Objects, func(live render.Object) bool {
		return live.GetKind() == r.kind && live.GetNamespace() == r.namespace
	})
}
