package health

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Rule mirrors apply.HealthCheck, which explains it.
type Rule struct {
	Group, Kind                string
	Condition, FailedCondition string
	Field                      string
	Healthy, Failed            []string
}

// Rules are the user's, and come before the built-in ones.
type Rules []Rule

func (rules Rules) find(kind schema.GroupKind) (Rule, bool) {
	for _, rule := range rules {
		if rule.Kind == kind.Kind && (rule.Group == "" || rule.Group == kind.Group) {
			return rule, true
		}
	}
	return Rule{}, false
}

// For returns something that is equal for two sets of rules that judge a kind alike.
func (rules Rules) For(kind schema.GroupKind) string {
	if rule, ok := rules.find(kind); ok {
		return fmt.Sprintf("%q", rule)
	}
	return ""
}

func (rule Rule) judge(object *unstructured.Unstructured) Verdict {
	if behind(object, object, "status") {
		return staleStatus
	}
	if failed := conditionOf(object, rule.FailedCondition); rule.FailedCondition != "" && failed.status == "True" && !failed.stale {
		return Verdict{State: Degraded, Cause: Terminal, Reason: join("it is "+rule.FailedCondition, failed.message)}
	}
	if v := rule.byField(object); v.State != Healthy || rule.Condition == "" {
		return v
	}
	switch found := conditionOf(object, rule.Condition); {
	case found.stale:
		return staleStatus
	case found.status == "True":
		return Verdict{}
	default:
		return Verdict{State: Progressing, Reason: join("it is not "+rule.Condition, found.message)}
	}
}

func (rule Rule) byField(object *unstructured.Unstructured) Verdict {
	if rule.Field == "" {
		return Verdict{}
	}
	found := field(object, strings.Split(rule.Field, ".")...)
	switch value := fmt.Sprint(found); {
	case found == nil:
		return Verdict{State: Progressing, Reason: rule.Field + " is not set"}
	case slices.Contains(rule.Failed, value):
		return Verdict{State: Degraded, Cause: Terminal, Reason: rule.Field + " is " + value}
	case slices.Contains(rule.Healthy, value):
		return Verdict{}
	default:
		return Verdict{State: Progressing, Reason: fmt.Sprintf("%s is %.100s, not %s", rule.Field, value, strings.Join(rule.Healthy, " or "))}
	}
}
