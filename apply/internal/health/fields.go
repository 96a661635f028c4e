package health

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

func field(object *unstructured.Unstructured, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return value
}

func text(object *unstructured.Unstructured, path ...string) string {
	value, _ := field(object, path...).(string)
	return value
}

func number(object *unstructured.Unstructured, path ...string) int64 {
	value, _ := field(object, path...).(int64)
	return value
}

func list(object *unstructured.Unstructured, path ...string) []*unstructured.Unstructured {
	items, _ := field(object, path...).([]any)
	var all []*unstructured.Unstructured
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			all = append(all, &unstructured.Unstructured{Object: fields})
		}
	}
	return all
}

// behind reports whether holder has an observedGeneration below the object's generation.
func behind(object, holder *unstructured.Unstructured, path ...string) bool {
	observed, ok := field(holder, append(path, "observedGeneration")...).(int64)
	return ok && observed < object.GetGeneration()
}

type condition struct {
	status, reason, message string
	stale                   bool
}

func conditionOf(object *unstructured.Unstructured, kind string) condition {
	for _, c := range list(object, "status", "conditions") {
		if text(c, "type") == kind {
			return condition{text(c, "status"), text(c, "reason"), text(c, "message"), behind(object, c)}
		}
	}
	return condition{}
}

// join words a reason with its detail, either of which may be empty.
func join(reason, detail string) string {
	if reason == "" || detail == "" {
		return reason + detail
	}
	return reason + ": " + detail
}
