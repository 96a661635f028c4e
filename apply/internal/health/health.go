// Package health judges whether a live object is doing its job.
package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// State is ordered from best to worst.
type State int

// The states. The zero value suits objects that have no health of their own.
const (
	Healthy State = iota
	Unknown
	Progressing
	Degraded
)

// Verdict is a state with its reason.
type Verdict struct {
	State  State
	Reason string
}

// Groups whose kinds are healthy by existing.
var inertGroups = map[string]bool{
	"": true, "admissionregistration.k8s.io": true, "autoscaling": true, "certificates.k8s.io": true,
	"coordination.k8s.io": true, "discovery.k8s.io": true, "flowcontrol.apiserver.k8s.io": true, "networking.k8s.io": true,
	"node.k8s.io": true, "policy": true, "rbac.authorization.k8s.io": true, "scheduling.k8s.io": true, "storage.k8s.io": true,
}

// Applies reports whether a kind's objects must be read whole to be judged.
func Applies(kind schema.GroupKind) bool {
	switch kind.String() {
	case "Pod", "PersistentVolumeClaim":
		return true
	case "CronJob.batch":
		return false
	default:
		return !inertGroups[kind.Group]
	}
}

// Judge returns the verdict on a whole object.
func Judge(object *unstructured.Unstructured) Verdict {
	switch object.GroupVersionKind().GroupKind().String() {
	case "Job.batch":
		return job(object)
	case "APIService.apiregistration.k8s.io":
		return whenTrue(object, "Available")
	default:
		return kstatus(object)
	}
}

func kstatus(object *unstructured.Unstructured) Verdict {
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return Verdict{Unknown, "its status cannot be read: " + err.Error()}
	case result.Status == status.CurrentStatus:
		return Verdict{}
	case result.Status == status.FailedStatus:
		return Verdict{Degraded, result.Message}
	default:
		return Verdict{Progressing, result.Message}
	}
}

// job waits for the end, where kstatus is content with the start.
func job(object *unstructured.Unstructured) Verdict {
	if failed := conditionOf(object, "Failed"); failed.status == "True" {
		return Verdict{Degraded, "the Job failed: " + failed.message}
	}
	suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend")
	if suspended || conditionOf(object, "Complete").status == "True" {
		return Verdict{}
	}
	return Verdict{Progressing, "the Job has not completed"}
}

func whenTrue(object *unstructured.Unstructured, kind string) Verdict {
	found := conditionOf(object, kind)
	if found.status == "True" {
		return Verdict{}
	}
	return Verdict{Progressing, "it is not " + kind + ": " + found.message}
}

type condition struct{ status, message string }

func conditionOf(object *unstructured.Unstructured, kind string) condition {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	all, _ := value.([]any)
	for _, item := range all {
		if fields, _ := item.(map[string]any); fields["type"] == kind {
			state, _ := fields["status"].(string)
			message, _ := fields["message"].(string)
			return condition{state, message}
		}
	}
	return condition{message: "no controller has reported on it"}
}
