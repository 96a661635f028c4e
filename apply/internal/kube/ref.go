package kube

import (
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ID is an object's identity. It has no version, because the server offers one object in several versions.
type ID struct {
	Group, Kind, Namespace, Name string
}

// GroupKind returns the object's kind.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + "/" + id.Name
	}
	return id.Kind + "/" + id.Namespace + "/" + id.Name
}

// Ref is an ID with all that its API path needs. With no Name it refers to a collection,
// and with no Namespace either, to that collection in all namespaces.
type Ref struct {
	ID
	Version  string
	Resource string
}

// APIVersion returns the value of the object's apiVersion field.
func (r Ref) APIVersion() string { return strings.TrimPrefix(r.Group+"/"+r.Version, "/") }

// DefinitionRef refers to the CRD that would define r's kind.
func (r Ref) DefinitionRef() Ref {
	ref := definitions()
	ref.Name = r.Resource + "." + r.Group
	return ref
}

func (r Ref) path() string {
	base := path.Join("/apis", r.Group, r.Version)
	if r.Group == "" {
		base = path.Join("/api", r.Version)
	}
	if r.Namespace != "" {
		base = path.Join(base, "namespaces", r.Namespace)
	}
	return path.Join(base, r.Resource, r.Name)
}

func (r Ref) collectionPath() string {
	r.Name = ""
	return r.path()
}

const rbacGroup = "rbac.authorization.k8s.io"

// builtin refers to a collection of a built-in kind, in version v1.
func builtin(group, kind, resource, namespace string) Ref {
	return Ref{ID: ID{Group: group, Kind: kind, Namespace: namespace}, Version: "v1", Resource: resource}
}

// NamespaceRef refers to a Namespace.
func NamespaceRef(name string) Ref {
	ref := builtin("", "Namespace", "namespaces", "")
	ref.Name = name
	return ref
}

// Nodes refers to the cluster's nodes.
func Nodes() Ref { return builtin("", "Node", "nodes", "") }

// Pods refers to a namespace's pods.
func Pods(namespace string) Ref { return builtin("", "Pod", "pods", namespace) }

// ReplicaSets refers to a namespace's ReplicaSets.
func ReplicaSets(namespace string) Ref {
	return builtin("apps", "ReplicaSet", "replicasets", namespace)
}

// Jobs refers to a namespace's Jobs.
func Jobs(namespace string) Ref { return builtin("batch", "Job", "jobs", namespace) }

// AutoscalersIn refers to a namespace's HorizontalPodAutoscalers.
func AutoscalersIn(namespace string) Ref {
	return builtin("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", namespace)
}

// Claims refers to a namespace's PersistentVolumeClaims.
func Claims(namespace string) Ref {
	return builtin("", "PersistentVolumeClaim", "persistentvolumeclaims", namespace)
}

// RoleBindings refers to the RoleBindings of all namespaces.
func RoleBindings() Ref { return builtin(rbacGroup, "RoleBinding", "rolebindings", "") }

// ClusterRoleBindings refers to the ClusterRoleBindings.
func ClusterRoleBindings() Ref {
	return builtin(rbacGroup, "ClusterRoleBinding", "clusterrolebindings", "")
}

// DataKinds refers to all claims, volumes, Namespaces and CRDs: the objects whose deletion loses data.
func DataKinds() []Ref {
	volumes := builtin("", "PersistentVolume", "persistentvolumes", "")
	return []Ref{Claims(""), volumes, NamespaceRef(""), definitions()}
}

func definitions() Ref {
	return builtin("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", "")
}
