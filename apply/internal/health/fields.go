package health

import (
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func valueAt(object *unstructured.Unstructured, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return value
}

func stringAt(object *unstructured.Unstructured, path ...string) string {
	value, _ := valueAt(object, path...).(string)
	return value
}

func intAt(object *unstructured.Unstructured, path ...string) int64 {
	value, _ := valueAt(object, path...).(int64)
	return value
}

func objectsAt(object *unstructured.Unstructured, path ...string) []*unstructured.Unstructured {
	items, _ := valueAt(object, path...).([]any)
	var all []*unstructured.Unstructured
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			all = append(all, &unstructured.Unstructured{Object: fields})
		}
	}
	return all
}

func isEmptyList(value any) bool {
	items, isList := value.([]any)
	return isList && len(items) == 0
}

// isStale reports whether the observedGeneration at a path in holder is below the object's generation.
// holder is the object itself, or one of its conditions.
func isStale(object, holder *unstructured.Unstructured, path ...string) bool {
	observed, ok := parseGeneration(valueAt(holder, append(path, "observedGeneration")...))
	return ok && observed < object.GetGeneration()
}

// parseGeneration accepts an integer, a float or a string. It rejects the hash that some controllers write instead.
func parseGeneration(value any) (int64, bool) {
	switch value := value.(type) {
	case int64:
		return value, true
	case float64:
		return int64(value), value < math.MaxInt64
	case string:
		parsed, err := strconv.ParseInt(strings.TrimSuffix(value, ".0"), 10, 64)
		return parsed, err == nil
	default:
		return 0, false
	}
}

// truncate bounds the length of a controller's text.
func truncate(message string) string {
	const longest = 500
	if len(message) <= longest {
		return message
	}
	return strings.ToValidUTF8(message[:longest], "") + "…"
}

// join returns "reason: detail". Either may be empty.
func join(reason, detail string) string {
	if reason == "" || detail == "" {
		return reason + detail
	}
	return reason + ": " + detail
}
