// Package health judges whether a live object is doing its job. It is pure.
package health

import (
	"slices"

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

// Cause is a reason that callers act on.
type Cause int

// The causes.
const (
	Other Cause = iota
	// Terminal will not mend by waiting.
	Terminal
	// CrashLoop may, if what the container needs is still starting.
	CrashLoop
	// ImageMissing is an image that is proven not to exist for the node.
	ImageMissing
	// ImageWait is an image that has not arrived, which says nothing of the release.
	ImageWait
	// Starting is a pod whose containers are not made yet; its events say why.
	Starting
	// Unbound is a claim that may be waiting for its first consumer.
	Unbound
	// NoStatus is a custom resource on which no controller has reported.
	NoStatus
	// Failing is a failure that the object's controller tries to fix by itself.
	Failing
	// Paused is a rollout that waits for a person or a timer.
	Paused
	// Undecided is an object whose state says nothing about its latest spec.
	Undecided
	// NoAddress is a LoadBalancer Service that is healthy, but cannot be reached from outside.
	NoAddress
	// NodeDown is a workload that needs nothing but a node that is off or cordoned.
	NodeDown
	// NodeSuspected is like NodeDown, but the release may be at fault, or a rollback may help.
	NodeSuspected
	// NodeLost is a task that has failed because its node went down.
	NodeLost
)

// IsNode reports whether a node is the cause.
func (c Cause) IsNode() bool { return c == NodeDown || c == NodeSuspected || c == NodeLost }

// Verdict is a state with its reason, and what is needed to look deeper.
// A Healthy verdict with a Cause is a warning.
type Verdict struct {
	State  State
	Cause  Cause
	Reason string
	// Task marks a kind that runs to an end, and Ended that it has.
	Task, Ended bool
	// Expected marks a NoStatus of a kind whose controller is known to report.
	Expected bool

	// HasPods marks a workload whose controller has seen its latest spec.
	HasPods bool
	// Revision ties a workload to its newest ReplicaSet or pods, and a HelmChart to its Job.
	Revision string
	// Rolls marks a StatefulSet that is meant to replace all its older pods.
	Rolls bool
	// KeepsOldPods marks a workload that may run pods of an older spec, and is not meant to replace them.
	KeepsOldPods bool
	// Restarts counts those of a pod's containers.
	Restarts int64
	// StorageClass is that of an Unbound claim.
	StorageClass string

	// NotFound marks an ImageWait that the runtime says cannot end. That is a suspicion,
	// since a mirror's 404 reads the same. Image is what to ask the registry for, if anything.
	NotFound bool
	Image    string
	// Node is where a pod runs or must run, or the node that a Cause is about.
	Node string
	// Unschedulable marks a pod that no node has taken, and Started one whose containers were made.
	Unschedulable, Started bool

	// Job is the name of the Job that installs a HelmChart.
	Job string
	// CreatedAt is when a Job was made, in Unix seconds by the server's clock.
	CreatedAt int64
}

// IsWorseThan orders the verdicts of containers and pods. Within a state, one that can end a wait is worse.
func (v Verdict) IsWorseThan(other Verdict) bool {
	return v.State > other.State || (v.State == other.State && v.NotFound && !other.NotFound)
}

// Groups whose kinds are healthy by existing.
var inertGroups = map[string]bool{
	"": true, "admissionregistration.k8s.io": true, "autoscaling": true, "certificates.k8s.io": true, "coordination.k8s.io": true,
	"discovery.k8s.io": true, "events.k8s.io": true, "flowcontrol.apiserver.k8s.io": true, "networking.k8s.io": true, "node.k8s.io": true,
	"policy": true, "rbac.authorization.k8s.io": true, "resource.k8s.io": true, "scheduling.k8s.io": true, "storage.k8s.io": true,
}

// Applies reports whether a kind's objects must be read whole to be judged.
func (rules Rules) Applies(kind schema.GroupKind) bool {
	return kind == schema.GroupKind{Kind: "Service"} || rules.CanBlock(kind)
}

// CanBlock reports whether a kind's objects can exist and not be healthy.
func (rules Rules) CanBlock(kind schema.GroupKind) bool {
	if _, ruled := rules.find(kind); ruled {
		return true
	}
	switch kind.String() {
	case "Pod", "PersistentVolumeClaim", "ReplicationController", "Node":
		return true
	case "CronJob.batch":
		return false
	default:
		return !inertGroups[kind.Group]
	}
}

// CanRelapse reports whether a kind can be healthy now and broken in a few seconds.
func (rules Rules) CanRelapse(kind schema.GroupKind) bool {
	switch kind.Kind {
	case "CustomResourceDefinition", "PersistentVolumeClaim", "Job":
		return false
	default:
		return rules.CanBlock(kind)
	}
}

// Judge returns the verdict on a whole object.
func (rules Rules) Judge(object *unstructured.Unstructured) Verdict {
	kind := object.GroupVersionKind().GroupKind()
	if rule, ok := rules.find(kind); ok {
		return rule.judge(object)
	}
	switch kind.String() {
	case "Pod":
		return pod(object)
	case "Job.batch":
		return job(object)
	case "Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicationController":
		return workload(object)
	case "PersistentVolumeClaim":
		return claim(object)
	case "Service":
		return service(object)
	case "Node":
		return Rule{Condition: "Ready"}.judge(object)
	case "APIService.apiregistration.k8s.io":
		return Rule{Condition: "Available"}.judge(object)
	case "Workflow.argoproj.io":
		v := Rule{Field: "status.phase", Healthy: []string{"Succeeded"}, Failed: []string{"Failed", "Error"}}.judge(object)
		v.Task, v.Ended = true, v.State != Progressing
		return v
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return definition(object)
	case HelmChart.String():
		return helmChart(object)
	default:
		return custom(object)
	}
}

func kstatus(object *unstructured.Unstructured) Verdict {
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return Verdict{State: Unknown, Cause: Undecided, Reason: "its status cannot be read: " + err.Error()}
	case result.Status == status.CurrentStatus:
		return Verdict{}
	case result.Status == status.FailedStatus:
		return Verdict{State: Degraded, Cause: Terminal, Reason: result.Message}
	default:
		return Verdict{State: Progressing, Reason: result.Message}
	}
}

var staleStatus = Verdict{State: Progressing, Reason: "its controller has not seen its latest spec"}

func claim(object *unstructured.Unstructured) Verdict {
	switch text(object, "status", "phase") {
	case "Bound":
		return Verdict{}
	case "Lost":
		return Verdict{State: Degraded, Cause: Terminal, Reason: "it has lost its volume"}
	default:
		return Verdict{State: Progressing, Cause: Unbound, Reason: "it is not bound", StorageClass: text(object, "spec", "storageClassName")}
	}
}

// service only warns of a LoadBalancer with no address: many sites have nothing that hands one out.
func service(object *unstructured.Unstructured) Verdict {
	hasAddress := slices.ContainsFunc(list(object, "status", "loadBalancer", "ingress"),
		func(ingress *unstructured.Unstructured) bool {
			return text(ingress, "ip")+text(ingress, "hostname") != ""
		})
	if text(object, "spec", "type") != "LoadBalancer" || hasAddress || field(object, "spec", "externalIPs") != nil {
		return Verdict{}
	}
	return Verdict{Cause: NoAddress, Reason: "the load balancer has given it no address"}
}

// definition blames no release for a CRD that the API server is slow to establish.
func definition(object *unstructured.Unstructured) Verdict {
	v := kstatus(object)
	if v.State == Progressing {
		v.Cause = Undecided
		v.Reason = "the API server has not established it"
	}
	return v
}
