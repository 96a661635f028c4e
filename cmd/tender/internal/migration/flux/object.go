package flux

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/kustomize"
	"github.com/tender-edge/tender/internal/render/sops"
)

const (
	kindKustomization = "Kustomization"
	kindRelease       = "HelmRelease"
	kindGit           = "GitRepository"
	kindOCI           = "OCIRepository"
	kindArtifact      = "ExternalArtifact"
	kindConfigMap     = "ConfigMap"
	kindNamespace     = "Namespace"
	kindSecret        = "Secret"

	// fluxPrefix starts the labels and annotations of the controller that applies Kustomizations.
	fluxPrefix = "kustomize.toolkit.fluxcd.io/"
	// helmPrefix starts the labels of the controller that installs HelmReleases.
	helmPrefix = "helm.toolkit.fluxcd.io/"
)

// ref names an object of Flux, a ConfigMap or a Secret.
type ref struct{ kind, namespace, name string }

func (r ref) String() string { return r.kind + "/" + r.namespace + "/" + r.name }

func refOf(o render.Object) ref {
	return ref{o.GetKind(), cmp.Or(o.GetNamespace(), "default"), o.GetName()}
}

func compareRefs(a, b ref) int { return cmp.Compare(a.String(), b.String()) }

func sortedRefs[V any](all map[ref]V) []ref { return slices.SortedFunc(maps.Keys(all), compareRefs) }

// object is an object of the cluster.
type object struct {
	ref
	// written is the object as kustomize has built it, with its placeholders. It is zero if only the dump has it.
	written manifests.Object
	// actual is the object as the cluster has it, except that secrets are encrypted or unknown.
	actual render.Object
	// status is nil unless the dump has the object.
	status map[string]any
	owner  ref
	// scope is nil if Flux substitutes nothing in the object.
	scope *scope
	// usesSecrets says that a placeholder of the object may get its value from a Secret.
	usesSecrets bool
	// mayHoldSecrets says that no build accounts for the live object, whose owner decrypts or substitutes secrets.
	mayHoldSecrets bool
}

func (o *object) group() string { return o.actual.GroupVersionKind().Group }

// isFlux reports whether the object is one that a controller of Flux acts on.
func (o *object) isFlux() bool { return isFluxGroup(o.group()) }

func isFluxGroup(group string) bool {
	return strings.HasSuffix(group, ".fluxcd.io") || group == "fluxcd.controlplane.io"
}

// canBeReferredTo reports whether Flux may read the object.
func (o *object) canBeReferredTo() bool {
	return o.isFlux() || (o.group() == "" && (o.kind == kindConfigMap || o.kind == kindSecret))
}

// isNotUpdated reports whether the cluster may have another version of the object than Git, or none.
func (o *object) isNotUpdated() bool {
	has := func(key, value string) bool {
		return strings.EqualFold(o.actual.GetLabels()[fluxPrefix+key], value) ||
			strings.EqualFold(o.actual.GetAnnotations()[fluxPrefix+key], value)
	}
	return has("reconcile", "disabled") || has("ssa", "Ignore") || has("ssa", "IfNotPresent")
}

// hasSecrets reports whether the object may have a value in the cluster that must not be written.
func (o *object) hasSecrets() bool { return o.mayHoldSecrets || isHidden(encode(o.actual.Object)) }

// hasSecretHash reports whether the object's name ends in a hash that Flux computes of the decrypted content.
func (o *object) hasSecretHash() bool {
	return o.written.IsGenerated && kustomize.Hashed().MatchString(o.name) && isEncrypted(encode(dataOf(o.actual)))
}

// hashedSecretsIn returns the objects with such a hash that a text names.
func hashedSecretsIn(text string, objects map[ref]*object) (named []ref) {
	for r, o := range objects {
		if o.hasSecretHash() && strings.Contains(text, r.name) {
			named = append(named, r)
		}
	}
	slices.SortFunc(named, compareRefs)
	return named
}

func (o *object) statusText(path ...string) string { return textAt(o.status, path...) }

func textAt(fields map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(fields, path...)
	return text
}

// dataOf returns the keys of a ConfigMap or a Secret, with values that are no longer in base64.
func dataOf(o render.Object) map[string]string {
	data := map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		values, _ := o.Object[field].(map[string]any)
		for key, value := range values {
			text, isText := value.(string)
			if !isText && value != nil {
				text = encode(value)
			}
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" && isSecret(o) {
				text = string(plain)
			}
			data[key] = text
		}
	}
	return data
}

func isSecret(o render.Object) bool { return o.GetKind() == kindSecret }

// withoutData returns a Secret that has the same keys, and no values. Its annotations may have a copy of them.
func withoutData(secret render.Object) render.Object {
	keys := map[string]any{}
	for key := range dataOf(secret) {
		keys[key] = unknown(key)
	}
	return render.Object{Origin: secret.Origin, Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       kindSecret,
		"metadata":   map[string]any{"name": secret.GetName(), "namespace": secret.GetNamespace()},
		"stringData": keys,
	}}}
}

func isEncrypted(text string) bool { return strings.Contains(text, sops.Mark) }

// isHidden reports whether a text has a part that is encrypted or unknown.
func isHidden(text string) bool { return isEncrypted(text) || hasUnknown(text) }

func encode(value any) string {
	data, _ := json.Marshal(value) // JSON values always encode
	return string(data)
}

// mapTexts returns a copy of a JSON value, with each key and text changed.
func mapTexts(value any, change func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		changed := make(map[string]any, len(value))
		for key, item := range value {
			changed[change(key)] = mapTexts(item, change)
		}
		return changed
	case []any:
		changed := make([]any, len(value))
		for i, item := range value {
			changed[i] = mapTexts(item, change)
		}
		return changed
	case string:
		return change(value)
	default:
		return value
	}
}
