package plan

import (
	"encoding/base64"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// serverMetadata are fields that the server writes. A manifest that was saved from a cluster has them,
// and the server refuses some of them in an apply.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "managedFields", "selfLink",
	"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
}

// normalize removes what would make server-side apply fail or misbehave.
func (o *Object) normalize(u *unstructured.Unstructured) error {
	for _, field := range serverMetadata {
		unstructured.RemoveNestedField(u.Object, "metadata", field)
	}
	u.SetNamespace("")
	// A custom kind with no status subresource may really store what it is sent.
	if isBuiltIn(o.Group) {
		delete(u.Object, "status")
	}
	switch o.GroupKind().String() {
	case "Secret":
		return normalizeSecret(u)
	case "ClusterRole.rbac.authorization.k8s.io":
		// A controller fills in the rules of an aggregated role, and each apply would erase them.
		if u.Object["aggregationRule"] != nil {
			delete(u.Object, "rules")
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		dropBlankCA(nestedField(u, "spec", "conversion", "webhook", "clientConfig"))
	case "APIService.apiregistration.k8s.io":
		dropBlankCA(u.Object["spec"])
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
		"MutatingWebhookConfiguration.admissionregistration.k8s.io":
		for _, webhook := range mappings(u.Object["webhooks"]) {
			dropBlankCA(webhook["clientConfig"])
		}
	}
	return nil
}

// dropBlankCA keeps a placeholder from overwriting an injected certificate.
func dropBlankCA(holder any) {
	fields, _ := holder.(map[string]any)
	encoded, _ := fields["caBundle"].(string)
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil && strings.TrimSpace(string(decoded)) == "" {
		delete(fields, "caBundle")
	}
}
