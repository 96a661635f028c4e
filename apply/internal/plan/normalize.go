package plan

import (
	"cmp"
	"encoding/base64"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// A manifest saved from a cluster has these, and the server refuses some.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "managedFields", "selfLink",
	"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
}

// normalise removes what would make server-side apply fail or misbehave.
func (o *Object) normalise(u *unstructured.Unstructured) error {
	for _, field := range serverMetadata {
		unstructured.RemoveNestedField(u.Object, "metadata", field)
	}
	u.SetNamespace("")
	// A custom kind with no status subresource may really store what it is sent.
	if isBuiltIn(o.Group) {
		delete(u.Object, "status")
	}
	o.HasReplicas, o.Claims = field(u, "spec", "replicas") != nil, claims(o.ID, u)
	switch o.GroupKind().String() {
	case "HorizontalPodAutoscaler.autoscaling":
		o.Scales = &kube.ScaleTarget{
			APIVersion: text(u, "spec", "scaleTargetRef", "apiVersion"),
			Kind:       text(u, "spec", "scaleTargetRef", "kind"), Name: text(u, "spec", "scaleTargetRef", "name"),
		}
	case "ScaledObject.keda.sh":
		// KEDA makes an autoscaler for it, but has none while it is paused.
		o.Scales = &kube.ScaleTarget{
			APIVersion: cmp.Or(text(u, "spec", "scaleTargetRef", "apiVersion"), "apps/v1"),
			Kind:       cmp.Or(text(u, "spec", "scaleTargetRef", "kind"), "Deployment"),
			Name:       text(u, "spec", "scaleTargetRef", "name"),
		}
	case "Secret":
		return o.normaliseSecret(u)
	case "Job.batch":
		o.RunOnce = field(u, "spec", "ttlSecondsAfterFinished") != nil
	case "ClusterRole.rbac.authorization.k8s.io":
		// A controller fills these in, and each apply would wipe them.
		if u.Object["aggregationRule"] != nil {
			delete(u.Object, "rules")
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		o.Defines = definition(u)
		dropBlankCA(field(u, "spec", "conversion", "webhook", "clientConfig"))
	case "APIService.apiregistration.k8s.io":
		dropBlankCA(u.Object["spec"])
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io":
		for _, webhook := range mappings(u.Object["webhooks"]) {
			dropBlankCA(webhook["clientConfig"])
		}
	}
	if StageOf(o.ID) == Gates {
		o.Gate = gateOf(u)
	}
	return nil
}

// dropBlankCA keeps a placeholder from overwriting an injected certificate.
func dropBlankCA(holder any) {
	fields, _ := holder.(map[string]any)
	encoded, _ := fields["caBundle"].(string)
	if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil && strings.TrimSpace(string(decoded)) == "" {
		delete(fields, "caBundle")
	}
}

func definition(u *unstructured.Unstructured) *Definition {
	d := &Definition{
		GroupKind: schema.GroupKind{Group: text(u, "spec", "group"), Kind: text(u, "spec", "names", "kind")},
		Kind:      kube.Kind{Resource: text(u, "spec", "names", "plural"), Namespaced: text(u, "spec", "scope") == "Namespaced"},
	}
	for _, version := range mappings(field(u, "spec", "versions")) {
		if name, ok := version["name"].(string); ok && version["served"] == true {
			d.Kind.Versions = append(d.Kind.Versions, name)
			d.Kind.HasStatus = d.Kind.HasStatus || field(&unstructured.Unstructured{Object: version}, "subresources", "status") != nil
		}
	}
	return d
}

func text(u *unstructured.Unstructured, path ...string) string {
	value, _ := field(u, path...).(string)
	return value
}

func field(u *unstructured.Unstructured, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
	return value
}

func mappings(list any) []map[string]any {
	items, _ := list.([]any)
	var all []map[string]any
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			all = append(all, fields)
		}
	}
	return all
}
