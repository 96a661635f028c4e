package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// builtinRules has, by Kind.group, the rules for Kubernetes' own kinds, and for the few custom kinds that a row of
// operatorRules cannot express.
var builtinRules = map[string]func(*unstructured.Unstructured) Verdict{
	"Pod":                   judgePod,
	"Job.batch":             judgeJob,
	"Deployment.apps":       judgeWorkload,
	"ReplicaSet.apps":       judgeWorkload,
	"StatefulSet.apps":      judgeWorkload,
	"DaemonSet.apps":        judgeWorkload,
	"ReplicationController": judgeWorkload,
	"PersistentVolumeClaim": judgeClaim,
	"Service":               judgeService,
	"Node":                  Rule{Condition: "Ready"}.judge,

	"APIService.apiregistration.k8s.io":             Rule{Condition: "Available"}.judge,
	"CustomResourceDefinition.apiextensions.k8s.io": judgeCRD,

	"Workflow.argoproj.io": judgeWorkflow,
	HelmChart.String():     judgeHelmChart,
}

// judgeJob waits for the Job to complete, and not only to start.
func judgeJob(object *unstructured.Unstructured) Verdict {
	v := Verdict{
		Task:      true,
		HasPods:   true,
		CreatedAt: object.GetCreationTimestamp().Unix(),
		Revision:  installedVersion(object),
	}
	failed := conditionOf(object, "Failed")
	switch {
	case failed.status == "True":
		v.State = Degraded
		v.Cause = Terminal
		v.Reason = join("the Job failed", failed.message)
		v.Ended = true
	case conditionOf(object, "Complete").status == "True":
		v.Ended = true
	case valueAt(object, "spec", "suspend") != true:
		v.State = Progressing
		v.Reason = "the Job has not completed"
	}
	return v
}

const unboundReason = "the claim is not bound to a volume"

func judgeClaim(object *unstructured.Unstructured) Verdict {
	switch stringAt(object, "status", "phase") {
	case "Bound":
		return Verdict{}
	case "Lost":
		return Verdict{State: Degraded, Cause: Terminal, Reason: "the claim has lost its PersistentVolume"}
	default:
		class := stringAt(object, "spec", "storageClassName")
		return Verdict{State: Progressing, Cause: Unbound, Reason: unboundReason, StorageClass: class}
	}
}

// judgeService only warns of a LoadBalancer with no address, because many sites have nothing that assigns addresses.
func judgeService(object *unstructured.Unstructured) Verdict {
	if stringAt(object, "spec", "type") != "LoadBalancer" || valueAt(object, "spec", "externalIPs") != nil {
		return Verdict{}
	}
	hasAddress := func(ingress *unstructured.Unstructured) bool {
		return stringAt(ingress, "ip") != "" || stringAt(ingress, "hostname") != ""
	}
	if slices.ContainsFunc(objectsAt(object, "status", "loadBalancer", "ingress"), hasAddress) {
		return Verdict{}
	}
	return Verdict{Cause: NoAddress, Reason: "the LoadBalancer Service has no external address"}
}

// judgeCRD does not blame the release for a CRD that the API server is slow to establish.
func judgeCRD(object *unstructured.Unstructured) Verdict {
	conditions, v := readBuiltinStatus(object)
	if v.State == Degraded || v.State == Unknown {
		return v
	}
	for _, c := range conditions {
		switch {
		case c.name == "Established" && c.status == "True":
			return Verdict{}
		case c.name == "NamesAccepted" && c.status == "False",
			c.name == "Established" && c.status == "False" && c.reason != "Installing":
			return Verdict{State: Degraded, Cause: Terminal, Reason: c.String()}
		}
	}
	return Verdict{State: Progressing, Cause: Undecided, Reason: "the API server has not established the CRD"}
}

// judgeWorkflow treats an Argo Workflow like a Job, so that it can be a hook.
func judgeWorkflow(object *unstructured.Unstructured) Verdict {
	rule := Rule{Field: "status.phase", Healthy: []string{"Succeeded"}, Failed: []string{"Failed", "Error"}}
	v := rule.judge(object)
	v.Task = true
	v.Ended = v.State != Progressing
	return v
}
