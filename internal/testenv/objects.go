package testenv

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

var groups = map[string]string{
	"Deployment":                     "apps",
	"StatefulSet":                    "apps",
	"DaemonSet":                      "apps",
	"Job":                            "batch",
	"CronJob":                        "batch",
	"ReplicaSet":                     "apps",
	"Ingress":                        "networking.k8s.io",
	"HorizontalPodAutoscaler":        "autoscaling",
	"Role":                           "rbac.authorization.k8s.io",
	"RoleBinding":                    "rbac.authorization.k8s.io",
	"ClusterRole":                    "rbac.authorization.k8s.io",
	"ClusterRoleBinding":             "rbac.authorization.k8s.io",
	"CustomResourceDefinition":       "apiextensions.k8s.io",
	"APIService":                     "apiregistration.k8s.io",
	"StorageClass":                   "storage.k8s.io",
	"ValidatingWebhookConfiguration": "admissionregistration.k8s.io",
}

// Objects reads and changes a cluster as another client than tender. An object is named
// "Kind/namespace/name" or "Kind/name"; a custom kind is "Kind.group", at v1.
type Objects struct {
	client dynamic.Interface
}

// Objects returns the admin's view of the cluster.
func (c *Cluster) Objects() Objects {
	config := c.Admin().Config()
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	return Objects{dynamic.NewForConfigOrDie(config)}
}

func (o Objects) resource(gvk schema.GroupVersionKind, namespace string) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	return o.client.Resource(plural).Namespace(namespace)
}

func (o Objects) locate(id string) (dynamic.ResourceInterface, string) {
	parts := strings.Split(id, "/")
	kind, group, _ := strings.Cut(parts[0], ".")
	namespace := ""
	if len(parts) == 3 {
		namespace = parts[1]
	}
	gvk := schema.GroupVersionKind{Group: cmp.Or(group, groups[kind]), Version: "v1", Kind: kind}
	return o.resource(gvk, namespace), parts[len(parts)-1]
}

// Get returns an object, or nil if there is none.
func (o Objects) Get(ctx context.Context, id string) (*unstructured.Unstructured, error) {
	resource, name := o.locate(id)
	object, err := resource.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// List returns the objects of a kind in a namespace.
func (o Objects) List(ctx context.Context, kind, namespace string) ([]unstructured.Unstructured, error) {
	resource, _ := o.locate(kind + "/" + namespace + "/")
	list, err := resource.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Create makes an object from one YAML document, under a field manager. It waits for
// its kind to be served, which comes a moment after a CRD is made.
func (o Objects) Create(ctx context.Context, manager, document string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(document), object); err != nil {
		return fmt.Errorf("%w in:\n%s", err, document)
	}
	var err error
	unserved := Until(ctx, startTimeout, func() error {
		resource := o.resource(object.GroupVersionKind(), object.GetNamespace())
		_, err = resource.Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
		// A kind that is not served gives a bare 404. A missing Namespace gives a 404 with a Status.
		if apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) {
			return err
		}
		return nil
	})
	return cmp.Or(unserved, err)
}

// Apply sends one YAML document with server-side apply, under a field manager.
func (o Objects) Apply(ctx context.Context, manager, document string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(document), object); err != nil {
		return fmt.Errorf("%w in:\n%s", err, document)
	}
	resource := o.resource(object.GroupVersionKind(), object.GetNamespace())
	_, err := resource.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: manager})
	return err
}

// Patch sends a merge patch, written as YAML, under a field manager.
func (o Objects) Patch(ctx context.Context, manager, id, patch string, subresource ...string) error {
	body, err := yaml.YAMLToJSON([]byte(patch))
	if err != nil {
		return err
	}
	resource, name := o.locate(id)
	options := metav1.PatchOptions{FieldManager: manager}
	_, err = resource.Patch(ctx, name, types.MergePatchType, body, options, subresource...)
	return err
}

// Delete deletes an object.
func (o Objects) Delete(ctx context.Context, id string) error {
	resource, name := o.locate(id)
	return resource.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}
