package health

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// sign looks for one thing in an object. It words what it saw, whether or not that is the thing.
type sign func(*unstructured.Unstructured) (saw string, holds bool)

// isTrue and isFalse look for a condition about the latest spec, with one of the reasons if any are given.
func isTrue(kind string, reasons ...string) sign  { return hasCondition("", kind, "True", reasons) }
func isFalse(kind string, reasons ...string) sign { return hasCondition("", kind, "False", reasons) }

// trueIn and falseIn look among the conditions of the items of a list in the status.
func trueIn(listName, kind string) sign  { return hasCondition(listName, kind, "True", nil) }
func falseIn(listName, kind string) sign { return hasCondition(listName, kind, "False", nil) }

func hasCondition(listName, kind, status string, reasons []string) sign {
	return func(object *unstructured.Unstructured) (string, bool) {
		conditions := conditionsOf(object)
		if listName != "" {
			conditions = conditionsIn(object, listName)
		}
		saw := "it is not " + kind
		for _, c := range conditions {
			switch {
			case c.kind != kind:
			case c.stale:
				saw = staleStatus.Reason
			case c.status == status && (reasons == nil || slices.Contains(reasons, c.reason)):
				return c.String(), true
			default:
				saw = c.String()
			}
		}
		return saw, false
	}
}

// says looks for a condition with that message, whatever its status.
func says(kind, message string) sign {
	return func(object *unstructured.Unstructured) (string, bool) {
		c := conditionOf(object, kind)
		return c.String(), c.message == message && !c.stale
	}
}

// equals looks for one of the values at a dotted path, or with none for any value that is not empty.
func equals(path string, values ...string) sign {
	return func(object *unstructured.Unstructured) (string, bool) {
		found := field(object, strings.Split(path, ".")...)
		if items, isList := found.([]any); found == nil || found == "" || (isList && len(items) == 0) {
			return path + " is not set", false
		}
		value := fmt.Sprint(found)
		saw := join(path+" is "+brief(value), brief(text(object, "status", "message")))
		return saw, values == nil || slices.Contains(values, value)
	}
}

func isSet(path string) sign      { return equals(path) }
func phase(values ...string) sign { return equals("status.phase", values...) }

func not(s sign) sign {
	return func(object *unstructured.Unstructured) (string, bool) {
		saw, holds := s(object)
		return saw, !holds
	}
}

// allOf is worded by the first sign that does not hold, or else by the first.
func allOf(signs ...sign) sign { return combine(signs, false) }

// anyOf is worded by the first sign that holds, or else by the first.
func anyOf(signs ...sign) sign { return combine(signs, true) }

func combine(signs []sign, decisive bool) sign {
	return func(object *unstructured.Unstructured) (string, bool) {
		for _, s := range signs {
			if saw, holds := s(object); holds == decisive {
				return saw, holds
			}
		}
		return signs[0](object)
	}
}
