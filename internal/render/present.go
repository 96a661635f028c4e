package render

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// Object is a manifest as a site sends it.
type Object struct {
	Origin string
	*unstructured.Unstructured
}

// AsApplied returns validated manifests with the owner's label and annotation, and without local config.
// An object with no namespace gets namespace if its kind is known to be namespaced. No cluster is asked.
func AsApplied(manifests []apply.Manifest, owner apply.Owner, namespace string) []Object {
	objects := objectsOf(manifests)
	scopes := crdScopes(objects)
	for _, o := range objects {
		o.SetLabels(withEntry(o.GetLabels(), bundleLabel, owner.Bundle))
		o.SetAnnotations(withEntry(o.GetAnnotations(), "config.k8s.io/owning-inventory", owner.Site+"/"+owner.Bundle))
		if o.GetNamespace() != "" {
			continue
		}
		isNamespacedCR := scopes[o.GroupVersionKind().GroupKind()] == "Namespaced"
		if isNamespacedCR || kustomize.IsNamespaced(o.GetAPIVersion(), o.GetKind()) {
			o.SetNamespace(namespace)
		}
	}
	return objects
}

// objectsOf decodes validated manifests, and leaves out local config.
func objectsOf(manifests []apply.Manifest) (objects []Object) {
	for _, m := range manifests {
		u := &unstructured.Unstructured{}
		err := kjson.Unmarshal(m.JSON, &u.Object)
		if err == nil && u.GetAnnotations()[localConfigKey] != "true" {
			objects = append(objects, Object{m.Origin, u})
		}
	}
	return objects
}

// crdScopes returns the scope of each kind that a CRD among the objects defines.
func crdScopes(objects []Object) map[schema.GroupKind]string {
	scopes := map[schema.GroupKind]string{}
	for _, o := range objects {
		if o.GetKind() == "CustomResourceDefinition" {
			group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
			scope, _, _ := unstructured.NestedString(o.Object, "spec", "scope")
			scopes[schema.GroupKind{Group: group, Kind: kind}] = scope
		}
	}
	return scopes
}

func withEntry(entries map[string]string, key, value string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, entries)
	all[key] = value
	return all
}

// Objects parses the Kubernetes objects in one file, with no decryption and no substitution.
func Objects(name string, content []byte) (objects []Object, _ error) {
	err := eachDocument(name, content, newNodeDecoder(), func(d document) error {
		return eachObject(d, func(d document) error {
			objects = append(objects, Object{d.origin, &unstructured.Unstructured{Object: d.fields}})
			return nil
		})
	})
	return objects, err
}
