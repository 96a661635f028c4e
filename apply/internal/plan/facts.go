package plan

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// readFacts sets the fields that a sync needs from the manifest's content, so that it need not decode Body.
func (o *Object) readFacts(u *unstructured.Unstructured) {
	o.HasReplicas = nestedField(u, "spec", "replicas") != nil
	o.Claims = claimsOf(o.ID, u)
	switch o.GroupKind().String() {
	case "HorizontalPodAutoscaler.autoscaling":
		o.Scales = scaleTargetOf(u)
	case "ScaledObject.keda.sh":
		// KEDA creates an autoscaler for a ScaledObject, but not while the ScaledObject is paused.
		o.Scales = scaleTargetOf(u)
		o.Scales.APIVersion = cmp.Or(o.Scales.APIVersion, "apps/v1")
		o.Scales.Kind = cmp.Or(o.Scales.Kind, "Deployment")
	case "Job.batch":
		o.RunOnce = nestedField(u, "spec", "ttlSecondsAfterFinished") != nil
	case "CustomResourceDefinition.apiextensions.k8s.io":
		o.Defines = definitionOf(u)
	}
	if StageOf(o.ID) == Gates {
		o.Gate = gateOf(u)
	}
}

func scaleTargetOf(u *unstructured.Unstructured) *kube.ScaleTarget {
	return &kube.ScaleTarget{
		APIVersion: stringAt(u, "spec", "scaleTargetRef", "apiVersion"),
		Kind:       stringAt(u, "spec", "scaleTargetRef", "kind"),
		Name:       stringAt(u, "spec", "scaleTargetRef", "name"),
	}
}

func definitionOf(crd *unstructured.Unstructured) *Definition {
	kind := kube.Kind{
		Resource:   stringAt(crd, "spec", "names", "plural"),
		Namespaced: stringAt(crd, "spec", "scope") == "Namespaced",
	}
	for _, version := range mappings(nestedField(crd, "spec", "versions")) {
		name, hasName := version["name"].(string)
		if !hasName || version["served"] != true {
			continue
		}
		subresources, _ := version["subresources"].(map[string]any)
		kind.Versions = append(kind.Versions, name)
		kind.HasStatus = kind.HasStatus || subresources["status"] != nil
	}
	groupKind := schema.GroupKind{Group: stringAt(crd, "spec", "group"), Kind: stringAt(crd, "spec", "names", "kind")}
	return &Definition{GroupKind: groupKind, Kind: kind}
}
