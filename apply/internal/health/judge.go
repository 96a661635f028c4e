package health

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Judge returns the verdict on a whole object.
func (rules Rules) Judge(object *unstructured.Unstructured) Verdict {
	v := rules.judgeStatus(object)
	v.Obstacle = cmp.Or(specObstacle(object, v), v.Obstacle)
	return v
}

func (rules Rules) judgeStatus(object *unstructured.Unstructured) Verdict {
	kind := object.GroupVersionKind().GroupKind()
	if rule, found := rules.find(kind); found {
		return rule.judge(object)
	}
	if judge, found := builtinRules[kind.String()]; found {
		return judge(object)
	}
	return judgeCustom(object)
}

// judgeCustom never takes a missing status for a healthy one, and accepts a status of an unusual shape.
func judgeCustom(object *unstructured.Unstructured) Verdict {
	rule, hasRule := findOperatorRule(object.GroupVersionKind().GroupKind())
	switch {
	case !hasStatus(object):
		v := noStatus
		v.Expected = hasRule
		return v
	case isStale(object, object, "status"):
		return staleStatus
	case hasRule:
		return rule.judge(object)
	default:
		return judgeByConvention(object)
	}
}

// alwaysHealthyGroups are the API groups whose objects are healthy if they exist. CanBlock has the exceptions.
var alwaysHealthyGroups = map[string]bool{
	"":                             true,
	"admissionregistration.k8s.io": true,
	"autoscaling":                  true,
	"certificates.k8s.io":          true,
	"coordination.k8s.io":          true,
	"discovery.k8s.io":             true,
	"events.k8s.io":                true,
	"flowcontrol.apiserver.k8s.io": true,
	"networking.k8s.io":            true,
	"node.k8s.io":                  true,
	"policy":                       true,
	"rbac.authorization.k8s.io":    true,
	"resource.k8s.io":              true,
	"scheduling.k8s.io":            true,
	"storage.k8s.io":               true,
}

// Applies reports whether Judge is called for a kind, so that its objects must be read whole.
// A Service cannot be unhealthy, but it can have a warning.
func (rules Rules) Applies(kind schema.GroupKind) bool {
	return kind == schema.GroupKind{Kind: "Service"} || rules.CanBlock(kind)
}

// CanBlock reports whether an object of a kind can exist and not be healthy, and so can hold up a rollout.
func (rules Rules) CanBlock(kind schema.GroupKind) bool {
	if _, found := rules.find(kind); found {
		return true
	}
	switch kind.String() {
	case "Pod", "PersistentVolumeClaim", "ReplicationController", "Node":
		return true
	case "CronJob.batch":
		return false
	default:
		return !alwaysHealthyGroups[kind.Group]
	}
}

// CanRelapse reports whether an object of a kind can be healthy at first, and fail a few seconds later.
func (rules Rules) CanRelapse(kind schema.GroupKind) bool {
	switch kind.Kind {
	case "CustomResourceDefinition", "PersistentVolumeClaim", "Job":
		return false
	default:
		return rules.CanBlock(kind)
	}
}
