package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// builtinConditions are the conditions of one of Kubernetes' own kinds, exactly as they are written.
type builtinConditions []condition

// has reports whether a condition has the name of want, and also its status and its reason if want sets them.
func (all builtinConditions) has(want condition) bool {
	return slices.ContainsFunc(all, func(c condition) bool {
		return c.name == want.name && (want.status == "" || c.status == want.status) &&
			(want.reason == "" || c.reason == want.reason)
	})
}

// readBuiltinStatus returns the conditions of a workload or a CRD. If the verdict is not healthy, then it is final:
// the status is malformed, or is not about an object that stays as its spec is now.
func readBuiltinStatus(object *unstructured.Unstructured) (builtinConditions, Verdict) {
	if v := judgeMetadata(object); v.State != Healthy {
		return nil, v
	}
	conditions, ok := parseConditions(object)
	if !ok {
		return nil, malformed("status.conditions")
	}
	// Kubernetes sets neither of these two, but another controller may add them to any object.
	for _, c := range conditions {
		switch {
		case c.name == "Stalled" && c.status == "True":
			return nil, Verdict{State: Degraded, Cause: Terminal, Reason: c.String()}
		case c.name == "Reconciling" && c.status == "True":
			return nil, Verdict{State: Progressing, Reason: c.String()}
		}
	}
	return conditions, Verdict{}
}

func judgeMetadata(object *unstructured.Unstructured) Verdict {
	deletedAt, _, err := unstructured.NestedString(object.Object, "metadata", "deletionTimestamp")
	if err != nil {
		return malformed("metadata.deletionTimestamp")
	}
	if deletedAt != "" {
		return waiting("the object is being deleted")
	}
	generation, hasGeneration, err := unstructured.NestedInt64(object.Object, "metadata", "generation")
	if err != nil {
		return malformed("metadata.generation")
	}
	if !hasGeneration {
		return Verdict{}
	}
	observed, isObserved, err := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	if err != nil {
		return malformed("status.observedGeneration")
	}
	return waitUnless(!isObserved || observed == generation, staleReason)
}

func malformed(field string) Verdict {
	return Verdict{State: Unknown, Cause: Undecided, Reason: "cannot read the object's " + field}
}

// parseConditions is strict, unlike conditionsOf. These kinds have a schema, so any other shape is a fault.
func parseConditions(object *unstructured.Unstructured) (all builtinConditions, ok bool) {
	value, _, err := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	items, isList := value.([]any)
	if err != nil || (value != nil && !isList) {
		return nil, false
	}
	for _, item := range items {
		fields, isObject := item.(map[string]any)
		isValid := isObject || item == nil
		text := func(key string) string {
			value, isText := fields[key].(string)
			isValid = isValid && (isText || fields[key] == nil)
			return value
		}
		c := condition{name: text("type"), status: text("status"), reason: text("reason"), message: text("message")}
		if !isValid {
			return nil, false
		}
		all = append(all, c)
	}
	return all, true
}
