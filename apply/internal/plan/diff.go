package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/mask"
)

// ForDiff returns two states of an object, either of which may be nil, as
// people may see them. keepReplicas says that the count is handed over, which
// the server's dry run knows nothing of.
func ForDiff(id kube.ID, before, after []byte, keepReplicas bool, secrets []string) (shownBefore, shownAfter []byte) {
	old, next := presentable(before), presentable(after)
	if replicas, ok := field(old, "spec", "replicas").(int64); ok && keepReplicas && after != nil {
		_ = unstructured.SetNestedField(next.Object, replicas, "spec", "replicas") // spec is a mapping, or absent
	}
	if IsSecret(id) {
		maskStrays(old)
		maskStrays(next)
		maskPair(old, next)
	}
	if len(secrets) > 0 {
		maskPredecessors(old.Object, next.Object, secrets)
		// Each has its number, so that a change from one to another shows.
		var met []string
		cover := func(secret string) string {
			if !slices.Contains(met, secret) {
				met = append(met, secret)
			}
			return fmt.Sprintf("***(%d)", slices.Index(met, secret)+1)
		}
		for _, u := range []*unstructured.Unstructured{old, next} {
			maskLeaves(u.Object, func(text string) string { return mask.With(text, secrets, cover) })
		}
	}
	return encode(old), encode(next)
}

// maskLeaves edits mappings and lists in place.
func maskLeaves(value any, masked func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			item := value[key]
			delete(value, key)
			value[masked(key)] = maskLeaves(item, masked)
		}
	case []any:
		for i, item := range value {
			value[i] = maskLeaves(item, masked)
		}
	case string, int64, float64:
		if text := leafText(value); masked(text) != text {
			return masked(text)
		}
	}
	return value
}

// leafText spells a value as a file does: a large number has no exponent.
func leafText(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case int64:
		return strconv.FormatInt(value, 10)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	default:
		return ""
	}
}

// maskPredecessors hides each old value that a secret replaces. It is likely the password
// before, which tender does not know if somebody else has written it. It edits old in place.
func maskPredecessors(old, next any, secrets []string) any {
	switch old := old.(type) {
	case map[string]any:
		fields, _ := next.(map[string]any)
		for key, item := range old {
			old[key] = maskPredecessors(item, fields[key], secrets)
		}
	case []any:
		items, _ := next.([]any)
		for i := range min(len(old), len(items)) {
			old[i] = maskPredecessors(old[i], items[i], secrets)
		}
	default:
		if mask.HoldsAny(leafText(next), secrets) && !mask.HoldsAny(leafText(old), secrets) {
			return "*** (before)"
		}
	}
	return old
}

var secretFields = []string{"apiVersion", "kind", "metadata", "type", "immutable", "data"}

// maskStrays hides what a slip has put in the wrong place in a Secret: a
// field that Secrets do not have, and a key with no value, which may be a value itself.
func maskStrays(secret *unstructured.Unstructured) {
	for _, field := range slices.Collect(maps.Keys(secret.Object)) {
		if !slices.Contains(secretFields, field) {
			delete(secret.Object, field)
			secret.Object[mask.Hidden] = mask.Hidden
		}
	}
	data, _ := secret.Object["data"].(map[string]any)
	strays := 0
	for _, key := range slices.Sorted(maps.Keys(data)) {
		// The line c2VjcmV0== in a .env file has the value "=".
		if value := data[key]; value == nil || value == "" || value == "PQ==" {
			strays++
			delete(data, key)
			data[fmt.Sprintf("*** (empty key %d)", strays)] = value
		}
	}
}

func presentable(data []byte) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	if kjson.Unmarshal(data, &u.Object) != nil {
		return u
	}
	delete(u.Object, "status")
	for _, name := range serverMetadata {
		unstructured.RemoveNestedField(u.Object, "metadata", name)
	}
	// These hold a copy of the whole object, a Secret's values included.
	for _, copied := range []string{"kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original", "objectset.rio.cattle.io/applied"} {
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations", copied)
	}
	return u
}

func maskPair(old, next *unstructured.Unstructured) {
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

func encode(u *unstructured.Unstructured) []byte {
	if u.Object == nil {
		return nil
	}
	data, _ := json.Marshal(u.Object) // it was decoded from JSON
	return data
}
