package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// condition is one item of status.conditions.
type condition struct {
	// name is the condition's type.
	name string
	// status is True, False or Unknown, however the controller has spelled it.
	status          string
	reason, message string
	// stale says that the condition is about an older spec.
	stale bool
}

// String describes the condition for a verdict's reason.
func (c condition) String() string {
	return join(fmt.Sprintf("%.100s is %s", c.name, c.status), truncate(cmp.Or(c.message, c.reason)))
}

// conditionOf returns the zero value if the object has no condition of that name.
func conditionOf(object *unstructured.Unstructured, name string) condition {
	for _, c := range conditionsOf(object) {
		if c.name == name {
			return c
		}
	}
	return condition{}
}

func conditionsOf(object *unstructured.Unstructured) []condition {
	return readConditions(object, valueAt(object, "status", "conditions"))
}

// conditionsIn returns the conditions of each item of a list in the status, such as a route's parents.
func conditionsIn(object *unstructured.Unstructured, listName string) []condition {
	var all []condition
	for _, item := range objectsAt(object, "status", listName) {
		all = append(all, readConditions(object, valueAt(item, "conditions"))...)
	}
	return all
}

// readConditions accepts a list, a map by type, or a single condition.
// Some controllers keep a history in the list, so only the last condition of each type counts.
func readConditions(object *unstructured.Unstructured, value any) []condition {
	var all []condition
	add := func(name string, item any) {
		c := readCondition(object, name, item)
		all = slices.DeleteFunc(all, func(earlier condition) bool { return earlier.name == c.name })
		if c.name != "" {
			all = append(all, c)
		}
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			add("", item)
		}
	case map[string]any:
		if _, isSingle := value["type"].(string); isSingle {
			add("", value)
			break
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			add(capitalized(key), value[key])
		}
	case string:
		add("", value)
	}
	return all
}

func readCondition(object *unstructured.Unstructured, name string, item any) condition {
	fields, isObject := item.(map[string]any)
	if word, isWord := item.(string); isWord && name == "" {
		return condition{name: word, status: "True"}
	}
	if !isObject {
		return condition{name: name, status: normalizeStatus(item)}
	}
	c := &unstructured.Unstructured{Object: fields}
	return condition{
		name:    cmp.Or(stringAt(c, "type"), name),
		status:  normalizeStatus(fields["status"]),
		reason:  stringAt(c, "reason"),
		message: stringAt(c, "message"),
		stale:   isStale(object, c),
	}
}

func normalizeStatus(value any) string {
	switch strings.ToLower(fmt.Sprint(value)) {
	case "true":
		return "True"
	case "false":
		return "False"
	default:
		return "Unknown"
	}
}

func capitalized(word string) string {
	if word == "" || word[0] < 'a' || word[0] > 'z' {
		return word
	}
	return strings.ToUpper(word[:1]) + word[1:]
}
