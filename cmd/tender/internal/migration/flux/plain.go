package flux

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/sops"
)

// identity names an object of any kind.
type identity struct {
	group string
	ref
}

// claim returns the objects that go into the Kustomization's own bundles, and adds them to taken.
func (k *kustomization) claim(own installation, taken map[identity]*object) []*object {
	var objects []*object
	for _, o := range k.objects {
		id := identity{o.group(), o.ref}
		if strings.HasPrefix(o.kind, "Cluster") && o.kind != "Cluster" {
			id.namespace = "" // kustomize gives a namespace to any kind that it does not know
		}
		first := taken[id]
		switch {
		case first == nil:
			taken[id] = o
			if !o.isFlux() && !own.has(o) {
				objects = append(objects, o)
			}
		case encode(first.actual.Object) != encode(o.actual.Object):
			k.note(sharedObject, o.kind+"/"+o.name+" is also in "+first.owner.String())
		}
	}
	return objects
}

// convert makes the bundles of the objects that are not Flux's. children are the apps that it applies.
func (k *kustomization) convert(objects []*object, children []*app) {
	var charts []*bundle
	hasKustomizations := slices.ContainsFunc(children, func(a *app) bool { return a.kind == kindKustomization })
	checks := k.healthChecks(k.spec.HealthCheckExprs)
	for _, release := range children {
		if release.kind != kindRelease || release.isFailed {
			continue
		}
		charts = append(charts, release.main)
		for _, check := range checks {
			if !hasKind(objects, check.Kind) {
				release.main.HealthChecks = append(release.main.HealthChecks, check)
			}
		}
	}
	base, rest := split(objects, charts, hasKustomizations)
	k.base = k.newPlainBundle(base, checks)
	k.main = k.newPlainBundle(rest, checks)
	if k.main != nil {
		k.main.followsCharts = followCharts(rest, charts)
		k.main.isAccessory = len(charts) > 0 && all(rest, isFollower)
	}
}

func hasKind(objects []*object, kind string) bool {
	return slices.ContainsFunc(objects, func(o *object) bool { return o.kind == kind })
}

// newPlainBundle returns nil if there is no object.
func (k *kustomization) newPlainBundle(objects []*object, checks []migration.HealthCheck) *bundle {
	if len(objects) == 0 {
		return nil
	}
	b := k.newBundle(k.spec.commonSpec)
	b.KeepsRemovedObjects = !k.spec.Prune
	b.IgnoreFields = k.ignoreFields(k.spec.Ignore)
	b.HealthChecks = slices.DeleteFunc(slices.Clone(checks), func(check migration.HealthCheck) bool {
		return !hasKind(objects, check.Kind)
	})
	b.isSelfSufficient = all(objects, isPassive)
	var written []manifests.Object
	for _, o := range objects {
		written = append(written, k.withMetadata(o.written))
		b.addRelations(o)
	}
	var err error
	if b.Files, b.NeedsDecryptionKey, err = manifests.Write(written); err != nil {
		k.fail(invalidObject, err.Error())
	}
	k.setSubstitution(b, objects)
	k.checkRecipients(b)
	return b
}

// removeHookAnnotations keeps an object an ordinary one, as it is for a Kustomization. A site would otherwise
// delete the object by its delete policy, run a Job again, or never create the object.
func removeHookAnnotations(o manifests.Object) {
	metadata, _ := o.Object.Object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	count := len(annotations)
	maps.DeleteFunc(annotations, func(key string, _ any) bool {
		return strings.HasPrefix(key, hookAnnotation) || strings.HasPrefix(key, "argocd.argoproj.io/hook")
	})
	if count > 0 && len(annotations) == 0 {
		delete(metadata, "annotations")
	}
}

// withMetadata returns a copy with what Flux adds after the build, and with the annotations that stand for settings.
func (k *kustomization) withMetadata(o manifests.Object) manifests.Object {
	o.Unstructured = o.DeepCopy()
	removeHookAnnotations(o)
	annotations := map[string]string{}
	maps.Copy(annotations, k.spec.CommonMetadata.Annotations)
	if k.spec.Force {
		annotations[fluxPrefix+"force"] = "enabled"
	}
	// With no decryption, such an object is for an operator that decrypts it.
	if k.spec.Decryption == nil && o.IsEncrypted() && strings.Contains(o.GroupVersionKind().Group, ".") {
		annotations[fluxPrefix+"decrypt"] = "disabled"
	}
	metadata, _ := o.Object.Object["metadata"].(map[string]any)
	for field, added := range map[string]map[string]string{
		"labels":      k.spec.CommonMetadata.Labels,
		"annotations": annotations,
	} {
		for key, value := range added {
			values, _ := metadata[field].(map[string]any)
			if values == nil {
				values = map[string]any{}
				metadata[field] = values
			}
			if hasUnknown(value) {
				k.doubt(unknownField, "spec.commonMetadata has a secret in "+key)
			}
			values[key] = replaceUnknown(value, fluxPlaceholder)
		}
	}
	return o
}

func (k *kustomization) setSubstitution(b *bundle, objects []*object) {
	b.uses = map[string]variable{}
	for _, o := range objects {
		if o.scope == nil {
			continue
		}
		_, _ = o.scope.fill(o.written.Object.Object, b.uses) // the build has filled in the same
		if o.written.IsEncrypted() || strings.Contains(encode(o.written.Object.Object), "$") {
			b.Substitute = render.FluxSyntax
		}
		if hasUnknown(o.name + o.namespace) {
			k.note(secretInName, o.kind+"/"+o.name)
		}
	}
	k.noteVariables(b.uses)
	if b.Substitute == render.FluxSyntax && b.NeedsDecryptionKey {
		// Encrypted text may have a placeholder for any variable.
		for name, v := range k.scope.variables {
			if v.origin != fromSecret {
				b.uses[name] = v
			}
		}
	}
	for _, content := range b.Files {
		if b.Substitute == render.SiteSyntax && bytes.Contains(content, []byte("${{")) {
			b.Substitute = render.NoSyntax
		}
	}
}

// checkRecipients notes each file that no site could decrypt.
func (a *app) checkRecipients(b *bundle) {
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		if _, bad := (&sops.Opener{Blind: true}).Open(name, b.Files[name]); bad != nil {
			a.note(notForAge, name)
		}
	}
}
