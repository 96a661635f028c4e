package plan

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/mask"
)

// ForDiff prepares two states of an object for showing to a person: it drops the server's fields, and masks secrets.
// Either state may be nil. keepReplicas says that the replica count will be handed over and so keep its value,
// which the server's dry run cannot know.
func ForDiff(id kube.ID, before, after []byte, keepReplicas bool, secrets []string) (shownBefore, shownAfter []byte) {
	old := decodeForDiff(before)
	next := decodeForDiff(after)
	if replicas, ok := nestedField(old, "spec", "replicas").(int64); ok && keepReplicas && after != nil {
		_ = unstructured.SetNestedField(next.Object, replicas, "spec", "replicas") // spec is a mapping, or absent.
	}
	if IsSecret(id) {
		maskMisplacedKeys(old)
		maskMisplacedKeys(next)
		maskSecretData(old, next)
	}
	if len(secrets) > 0 {
		maskDecrypted(old, next, secrets)
	}
	return encode(old), encode(next)
}

// maskDecrypted replaces each secret with a numbered mask, so that a change from one secret to another shows.
func maskDecrypted(old, next *unstructured.Unstructured, secrets []string) {
	maskReplacedValues(old.Object, next.Object, secrets)
	var seen []string
	numberedMask := func(secret string) string {
		if !slices.Contains(seen, secret) {
			seen = append(seen, secret)
		}
		return fmt.Sprintf("***(%d)", slices.Index(seen, secret)+1)
	}
	masked := func(text string) string { return mask.With(text, secrets, numberedMask) }
	maskScalars(old.Object, masked)
	maskScalars(next.Object, masked)
}

// maskScalars edits mappings and lists in place.
func maskScalars(value any, masked func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			item := value[key]
			delete(value, key)
			value[masked(key)] = maskScalars(item, masked)
		}
	case []any:
		for i, item := range value {
			value[i] = maskScalars(item, masked)
		}
	case string, int64, float64:
		if text := scalarText(value); masked(text) != text {
			return masked(text)
		}
	}
	return value
}

// maskReplacedValues hides each old value that a secret replaces. That value is probably the previous password,
// which is not among the secrets if somebody else has written it. It edits old in place.
func maskReplacedValues(old, next any, secrets []string) any {
	switch old := old.(type) {
	case map[string]any:
		fields, _ := next.(map[string]any)
		for key, item := range old {
			old[key] = maskReplacedValues(item, fields[key], secrets)
		}
	case []any:
		items, _ := next.([]any)
		for i := range min(len(old), len(items)) {
			old[i] = maskReplacedValues(old[i], items[i], secrets)
		}
	default:
		if mask.HoldsAny(scalarText(next), secrets) && !mask.HoldsAny(scalarText(old), secrets) {
			return "*** (before)"
		}
	}
	return old
}

var secretFields = []string{"apiVersion", "kind", "metadata", "type", "immutable", "data"}

// maskMisplacedKeys hides the keys of a Secret that may be secret values, put there by a typing error:
// a field that Secrets do not have, and a key with no value.
func maskMisplacedKeys(secret *unstructured.Unstructured) {
	for _, field := range slices.Collect(maps.Keys(secret.Object)) {
		if !slices.Contains(secretFields, field) {
			delete(secret.Object, field)
			secret.Object[mask.Hidden] = mask.Hidden
		}
	}
	data, _ := secret.Object["data"].(map[string]any)
	emptyKeys := 0
	for _, key := range slices.Sorted(maps.Keys(data)) {
		// The line c2VjcmV0== in a .env file has the value "=".
		if value := data[key]; value == nil || value == "" || value == "PQ==" {
			emptyKeys++
			delete(data, key)
			data[fmt.Sprintf("*** (empty key %d)", emptyKeys)] = value
		}
	}
}

func decodeForDiff(data []byte) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	if kjson.Unmarshal(data, &u.Object) != nil {
		return u
	}
	delete(u.Object, "status")
	for _, name := range serverMetadata {
		unstructured.RemoveNestedField(u.Object, "metadata", name)
	}
	// These hold a copy of the whole object, a Secret's values included.
	for _, copied := range []string{
		"kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original", "objectset.rio.cattle.io/applied",
	} {
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations", copied)
	}
	return u
}

// maskSecretData hides all values of a Secret, and shows which of them change.
func maskSecretData(old, next *unstructured.Unstructured) {
	before, _ := old.Object["data"].(map[string]any)
	after, _ := next.Object["data"].(map[string]any)
	differ := map[string]bool{}
	for key, value := range before {
		other, both := after[key]
		differ[key] = both && other != value
	}
	mask := func(data map[string]any, changed string) {
		for key := range data {
			data[key] = "***"
			if differ[key] {
				data[key] = changed
			}
		}
	}
	mask(before, "*** (before)")
	mask(after, "*** (after)")
}
