package health

import (
	"cmp"
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const deadlineReason = "Progress deadline exceeded"

// judgeProgress is healthy if a workload runs exactly the pods that its latest spec asks for.
//
// Each rule lists what the workload may still lack. The healthy verdict is the zero value, so cmp.Or finds the first.
func judgeProgress(object *unstructured.Unstructured) Verdict {
	conditions, v := readBuiltinStatus(object)
	if v.State != Healthy {
		return v
	}
	switch object.GetKind() {
	case "Deployment":
		return judgeDeployment(object, conditions)
	case "ReplicaSet":
		return judgeReplicaSet(object, conditions)
	case "StatefulSet":
		return judgeStatefulSet(object)
	case "DaemonSet":
		return judgeDaemonSet(object)
	default:
		return Verdict{}
	}
}

func judgeDeployment(object *unstructured.Unstructured, conditions builtinConditions) Verdict {
	if conditions.has(condition{name: "Progressing", reason: "ProgressDeadlineExceeded"}) {
		return Verdict{State: Degraded, Cause: Terminal, Reason: deadlineReason}
	}
	// The largest int32 stands for no deadline. The controller then writes no Progressing condition.
	deadline, isSet := valueAt(object, "spec", "progressDeadlineSeconds").(int64)
	isComplete := !isSet || deadline == math.MaxInt32 ||
		conditions.has(condition{name: "Progressing", status: "True", reason: "NewReplicaSetAvailable"})
	wanted := wantedReplicas(object)
	return cmp.Or(
		judgeCount("Replicas", countOf(object, "replicas"), wanted),
		judgeCount("Updated", countOf(object, "updatedReplicas"), wanted),
		judgeSurplus(object),
		judgeCount("Available", countOf(object, "availableReplicas"), countOf(object, "updatedReplicas")),
		judgeCount("Ready", countOf(object, "readyReplicas"), wanted),
		waitUnless(isComplete, "the controller has not marked the rollout as complete"),
		waitUnless(conditions.has(condition{name: "Available", status: "True"}),
			"the controller has not marked the Deployment as available"),
	)
}

func judgeReplicaSet(object *unstructured.Unstructured, conditions builtinConditions) Verdict {
	wanted := wantedReplicas(object)
	return cmp.Or(
		waitUnless(!conditions.has(condition{name: "ReplicaFailure", status: "True"}),
			"the controller cannot create or delete a pod"),
		judgeCount("Labeled", countOf(object, "fullyLabeledReplicas"), wanted),
		judgeCount("Available", countOf(object, "availableReplicas"), wanted),
		judgeCount("Ready", countOf(object, "readyReplicas"), wanted),
		judgeSurplus(object),
	)
}

func judgeStatefulSet(object *unstructured.Unstructured) Verdict {
	wanted := wantedReplicas(object)
	scale := cmp.Or(
		judgeCount("Replicas", countOf(object, "replicas"), wanted),
		judgeCount("Ready", countOf(object, "readyReplicas"), wanted),
		judgeSurplus(object),
	)
	// The pods below a partition keep the old revision, so the new one may never become the current revision.
	if partition, isSet := valueAt(object, "spec", "updateStrategy", "rollingUpdate", "partition").(int64); isSet {
		return cmp.Or(scale, judgeCount("Updated", countOf(object, "updatedReplicas"), wanted-partition))
	}
	return cmp.Or(
		scale,
		judgeCount("Current", countOf(object, "currentReplicas"), wanted),
		waitUnless(stringAt(object, "status", "currentRevision") == stringAt(object, "status", "updateRevision"),
			"the pods do not run the latest spec"),
	)
}

// judgeDaemonSet first needs a sign of the controller, because the wanted number is itself a part of the status.
// Without that sign, an empty status would read as 0 pods of 0.
func judgeDaemonSet(object *unstructured.Unstructured) Verdict {
	wanted, isCounted := valueAt(object, "status", "desiredNumberScheduled").(int64)
	isObserved := valueAt(object, "metadata", "generation") != nil &&
		valueAt(object, "status", "observedGeneration") != nil
	return cmp.Or(
		waitUnless(isObserved && isCounted, staleReason),
		judgeCount("Current", countOf(object, "currentNumberScheduled"), wanted),
		judgeCount("Updated", countOf(object, "updatedNumberScheduled"), wanted),
		judgeCount("Available", countOf(object, "numberAvailable"), wanted),
		judgeCount("Ready", countOf(object, "numberReady"), wanted),
	)
}

// wantedReplicas returns spec.replicas, whose default is 1.
func wantedReplicas(object *unstructured.Unstructured) int64 {
	if replicas, isSet := valueAt(object, "spec", "replicas").(int64); isSet {
		return replicas
	}
	return 1
}

// countOf returns a number in the status. Kubernetes leaves out a count that is zero.
func countOf(object *unstructured.Unstructured, field string) int64 {
	return intAt(object, "status", field)
}

func judgeCount(label string, actual, wanted int64) Verdict {
	if actual >= wanted {
		return Verdict{}
	}
	return waiting(fmt.Sprintf("%s: %d/%d", label, actual, wanted))
}

// judgeSurplus waits for old pods to go, which the counts of ready and available pods include.
func judgeSurplus(object *unstructured.Unstructured) Verdict {
	if surplus := countOf(object, "replicas") - wantedReplicas(object); surplus > 0 {
		return waiting(fmt.Sprintf("Old pods: %d", surplus))
	}
	return Verdict{}
}

func waitUnless(isDone bool, reason string) Verdict {
	if isDone {
		return Verdict{}
	}
	return waiting(reason)
}

// waiting is for a reason that has only tender's own words and numbers, and so cannot hold a secret.
func waiting(reason string) Verdict {
	return Verdict{State: Progressing, Reason: reason, safeReason: reason}
}
