package plan

import "github.com/tender-edge/tender/apply/internal/kube"

// Stage orders kinds by what they need. The objects of one stage are applied in parallel.
// Deletes go through the stages backwards.
type Stage int

// The stages.
const (
	// Definitions are Namespaces and CRDs.
	Definitions Stage = iota
	// Settings are what workloads and bindings refer to.
	Settings
	// Bindings tie settings together. A binding to a missing role can be forbidden.
	Bindings
	// Workloads start pods, which should find all of the above.
	Workloads
	// Custom resources come after their operators, and so are deleted before them.
	Custom
	// Gates can block other requests while their backend is not up.
	Gates

	// Stages is the number of stages.
	Stages
)

var builtInGroups = map[string]Stage{
	"":                             Settings,
	"admissionregistration.k8s.io": Gates,
	"apiextensions.k8s.io":         Definitions,
	"apiregistration.k8s.io":       Gates,
	"apps":                         Workloads,
	"autoscaling":                  Workloads,
	"batch":                        Workloads,
	"certificates.k8s.io":          Settings,
	"coordination.k8s.io":          Settings,
	"discovery.k8s.io":             Bindings,
	"events.k8s.io":                Settings,
	"flowcontrol.apiserver.k8s.io": Settings,
	"networking.k8s.io":            Settings,
	"node.k8s.io":                  Settings,
	"policy":                       Settings,
	"rbac.authorization.k8s.io":    Settings,
	"resource.k8s.io":              Settings,
	"scheduling.k8s.io":            Settings,
	"storage.k8s.io":               Settings,
}

var kindStages = map[string]Stage{
	"Namespace": Definitions,
	// The token controller deletes a Secret whose ServiceAccount is missing.
	"Secret":                                Bindings,
	"Service":                               Bindings,
	"PersistentVolumeClaim":                 Bindings,
	"RoleBinding.rbac.authorization.k8s.io": Bindings,
	"ClusterRoleBinding.rbac.authorization.k8s.io": Bindings,
	"Pod":                       Workloads,
	"ReplicationController":     Workloads,
	"Ingress.networking.k8s.io": Workloads,
}

// StageOf returns the stage of an object's kind.
func StageOf(id kube.ID) Stage {
	if stage, ok := kindStages[id.GroupKind().String()]; ok {
		return stage
	}
	if stage, ok := builtInGroups[id.Group]; ok {
		return stage
	}
	return Custom
}

func isBuiltIn(group string) bool {
	_, ok := builtInGroups[group]
	return ok
}
