package flux

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// kustomization is a Kustomization with the objects that it applies.
type kustomization struct {
	*app
	spec    kustomizationSpec
	scope   *scope
	objects []*object
}

// buildCache has the results of kustomize, by the source, the path and the overlay.
type buildCache map[string]buildResult

type buildResult struct {
	objects []manifests.Object
	err     error
}

// build does what Flux's controller does before it applies a Kustomization.
func build(c *cluster, cache buildCache, o *object) *kustomization {
	k := &kustomization{app: &app{ref: o.ref, owner: o.owner, isImplied: c.objects[o.ref] == nil}}
	k.spec, _ = read[kustomizationSpec](k.app, o)
	k.readCommon(o, k.spec.commonSpec)
	k.waits = k.spec.Wait || len(k.spec.HealthChecks) > 0
	source := c.sources.read(k.app, k.spec.SourceRef.from(k.ref), 0)
	if k.isFailed {
		return k
	}
	k.scope = newScope(c, k.ref, k.spec.PostBuild)
	overlay := k.overlay(source.files)
	key := encode([]any{source.key, k.spec.Path, overlay})
	result, isCached := cache[key]
	if !isCached {
		result.objects, result.err = manifests.Build(source.files, k.spec.Path, overlay)
		cache[key] = result
	}
	if result.err != nil {
		k.fail(invalidObject, result.err.Error())
	}
	for _, built := range result.objects {
		if err := k.add(built); err != nil {
			k.fail(invalidObject, fmt.Sprintf("%s/%s: %s", built.GetKind(), built.GetName(), err))
			k.objects = nil
			return k
		}
	}
	k.compareWithInventory(o.status)
	return k
}

// overlay returns what Flux adds to the folder's kustomization.
func (k *kustomization) overlay(files migration.Files) manifests.Overlay {
	dir := manifests.Clean(k.spec.Path)
	var patches, jsonPatches []any
	for _, p := range k.spec.Patches {
		patches = append(patches, map[string]any{"patch": p.Patch, "target": targetFields(p.Target)})
	}
	for _, p := range k.spec.PatchesJSON6902 {
		jsonPatches = append(jsonPatches, map[string]any{"patch": string(p.Patch), "target": targetFields(&p.Target)})
	}
	var mergePatches []string
	for _, p := range k.spec.PatchesStrategicMerge {
		mergePatches = append(mergePatches, string(p))
	}
	components := slices.DeleteFunc(slices.Clone(k.spec.Components), func(name string) bool {
		return k.spec.IgnoreMissingComponents && !migration.HasFolder(files, manifests.Clean(path.Join(dir, name)))
	})
	var overlay map[string]any
	_ = yaml.Unmarshal([]byte(encode(map[string]any{ // it has just been encoded
		"namespace":             k.spec.TargetNamespace,
		"namePrefix":            k.spec.NamePrefix,
		"nameSuffix":            k.spec.NameSuffix,
		"components":            components,
		"buildMetadata":         k.spec.BuildMetadata,
		"images":                mergeImages(ownImages(files, dir), k.spec.Images),
		"patches":               patches,
		"patchesJson6902":       jsonPatches,
		"patchesStrategicMerge": mergePatches,
	})), &overlay)
	overlay, _ = mapTexts(overlay, func(text string) string { return replaceUnknown(text, k.adopt) }).(map[string]any)
	return overlay
}

// adopt makes a secret that the owner has put into the Kustomization's spec a variable of the Kustomization.
func (k *kustomization) adopt(name string) string {
	if k.scope == nil {
		k.scope = &scope{variables: map[string]variable{}}
		k.doubt(unknownField, "the owner fills in the secret "+name+", so the bundle fills in all of its ${…}")
	}
	k.scope.variables[name] = variable{value: unknown(name), origin: fromSecret, holder: k.owner}
	return fluxPlaceholder(name)
}

// targetFields returns a target with the keys that a kustomization has, or nil.
func targetFields(t *chartfolder.Target) map[string]string {
	if t == nil {
		return nil
	}
	fields := map[string]string{
		"group": t.Group, "version": t.Version, "kind": t.Kind, "name": t.Name, "namespace": t.Namespace,
		"labelSelector": t.LabelSelector, "annotationSelector": t.AnnotationSelector,
	}
	maps.DeleteFunc(fields, func(_, value string) bool { return value == "" })
	return fields
}

func ownImages(files migration.Files, dir string) []image {
	var own struct{ Images []image }
	for _, name := range []string{"Kustomization", "kustomization.yml", "kustomization.yaml"} {
		_ = yaml.Unmarshal(files[path.Join(dir, name)], &own) // the build reports the error
	}
	return own.Images
}

// mergeImages completes each override with the folder's own override of the same image.
func mergeImages(own, overrides []image) []image {
	merged := slices.Clone(overrides)
	for i, override := range merged {
		if j := slices.IndexFunc(own, func(other image) bool { return other.Name == override.Name }); j >= 0 {
			merged[i].NewName = cmp.Or(override.NewName, own[j].NewName)
			if override.NewTag+override.Digest == "" {
				merged[i].NewTag = own[j].NewTag
				merged[i].Digest = own[j].Digest
			}
		}
	}
	return merged
}

func (k *kustomization) add(built manifests.Object) error {
	o := &object{written: built, actual: built.Object, owner: k.ref}
	const key = fluxPrefix + "substitute"
	if k.scope != nil && built.GetLabels()[key] != "disabled" && built.GetAnnotations()[key] != "disabled" {
		o.scope = k.scope
		uses := map[string]variable{}
		filled, err := k.scope.fill(built.Object.Object, uses)
		fields, isObject := filled.(map[string]any)
		if err != nil || !isObject {
			return errSubstitution
		}
		o.actual = render.Object{Origin: built.Origin, Unstructured: &unstructured.Unstructured{Object: fields}}
		for name, v := range uses {
			o.usesSecrets = o.usesSecrets || v.origin == fromSecret || v.unread.kind == kindSecret
			if o.isFlux() && v.isGuessed() && !isOnlyInValues(name, built.Object) {
				k.doubt(variablesUnread, name+" from "+v.unread.String())
			}
		}
	}
	o.ref = refOf(o.actual)
	k.objects = append(k.objects, o)
	return nil
}

// isOnlyInValues reports whether a variable can affect nothing but a chart's values.
func isOnlyInValues(variable string, o render.Object) bool {
	rest := o.DeepCopy().Object
	unstructured.RemoveNestedField(rest, "spec", "values")
	return !strings.Contains(encode(rest), "${"+variable)
}

// compareWithInventory doubts a build that lacks an object that Flux has applied, or that has another.
func (k *kustomization) compareWithInventory(status map[string]any) {
	entries, found, _ := unstructured.NestedSlice(status, "inventory", "entries")
	// The cluster's folder has Flux's installation, which a checkout may lack.
	if !found || k.isFailed || k.ref == bootstrap {
		return
	}
	// An entry is NAMESPACE_NAME_GROUP_KIND. The namespace is no help: a build gives one to any custom resource.
	applied := map[string]bool{}
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		_, id, _ := strings.Cut(textAt(fields, "id"), "_")
		applied[id] = true
	}
	built := map[string]bool{}
	for _, o := range k.objects {
		if hasUnknown(o.name) || o.hasSecretHash() {
			return
		}
		built[strings.ReplaceAll(o.name, ":", "__")+"_"+o.group()+"_"+o.kind] = true
	}
	for _, id := range slices.Sorted(maps.Keys(applied)) {
		if !built[id] {
			k.doubt(otherRevision, "the checkout lacks "+id)
			return
		}
	}
	for _, id := range slices.Sorted(maps.Keys(built)) {
		if !applied[id] {
			k.doubt(otherRevision, "Flux has not applied "+id)
			return
		}
	}
}
