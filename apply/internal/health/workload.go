package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const pausedReason = "the workload's rollout is paused"

// judgeWorkload judges a Deployment, a ReplicaSet, a StatefulSet, a DaemonSet or a ReplicationController.
func judgeWorkload(object *unstructured.Unstructured) Verdict {
	v := staleStatus
	if intAt(object, "status", "observedGeneration") >= object.GetGeneration() {
		v = judgeRollout(object)
		v.HasPods = true
	}
	failure := conditionOf(object, "ReplicaFailure")
	if v.State != Healthy && failure.status == "True" {
		v.Reason = join(v.Reason, failure.message)
		v.Obstacle = PodsRefused
	}
	v.KeepsOldPods = skipsReplacingPods(object) && (!v.HasPods || hasOldPods(object))
	switch object.GetKind() {
	case "Deployment", "ReplicaSet":
		v.Revision = stringAt(object, "metadata", "annotations", "deployment.kubernetes.io/revision")
		if v.HasPods && v.State == Progressing && v.Cause != Paused && hasLostItsPods(object) {
			v.State = Degraded
		}
	case "StatefulSet":
		v.Revision = stringAt(object, "status", "updateRevision")
		v.Rolls = !isOnDelete(object) && partitionOf(object) == 0
	case "DaemonSet":
		v.Revision = stringAt(object, "metadata", "annotations", "deprecated.daemonset.template.generation")
	}
	return v
}

// judgeRollout asks only for enough working pods of a workload that is not meant to replace its pods,
// because such a rollout never completes.
func judgeRollout(object *unstructured.Unstructured) Verdict {
	replicas := intAt(object, "spec", "replicas")
	switch {
	case isOnDelete(object) && object.GetKind() == "DaemonSet":
		return judgeCount("Available", countOf(object, "numberAvailable"), countOf(object, "desiredNumberScheduled"))
	case isOnDelete(object):
		return judgeCount("Ready", countOf(object, "readyReplicas"), replicas)
	}
	v := judgeProgress(object)
	switch {
	case v.State == Healthy || !isPaused(object):
		return v
	case countOf(object, "availableReplicas") >= replicas && isPausedByManifest(object):
		return Verdict{Cause: Paused, Reason: pausedReason}
	default:
		return Verdict{State: Progressing, Cause: Paused, Reason: join(pausedReason, v.Reason)}
	}
}

// hasLostItsPods reports whether a Deployment has finished its rollout, and has become unavailable since.
func hasLostItsPods(object *unstructured.Unstructured) bool {
	return conditionOf(object, "Progressing").reason == "NewReplicaSetAvailable" &&
		conditionOf(object, "Available").status == "False"
}

func skipsReplacingPods(object *unstructured.Unstructured) bool {
	return isOnDelete(object) || isPaused(object) || partitionOf(object) > 0
}

func hasOldPods(object *unstructured.Unstructured) bool {
	if object.GetKind() == "DaemonSet" {
		return intAt(object, "status", "updatedNumberScheduled") < intAt(object, "status", "currentNumberScheduled")
	}
	return intAt(object, "status", "updatedReplicas") < intAt(object, "status", "replicas")
}

func isOnDelete(object *unstructured.Unstructured) bool {
	return stringAt(object, "spec", "updateStrategy", "type") == "OnDelete"
}

func partitionOf(object *unstructured.Unstructured) int64 {
	return intAt(object, "spec", "updateStrategy", "rollingUpdate", "partition")
}

func isPaused(object *unstructured.Unstructured) bool {
	return valueAt(object, "spec", "paused") == true
}

// isPausedByManifest is false after `kubectl rollout pause`, which is an update and not an apply.
func isPausedByManifest(object *unstructured.Unstructured) bool {
	appliesPaused := func(entry *unstructured.Unstructured) bool {
		return stringAt(entry, "operation") == "Apply" && valueAt(entry, "fieldsV1", "f:spec", "f:paused") != nil
	}
	return slices.ContainsFunc(objectsAt(object, "metadata", "managedFields"), appliesPaused)
}
