package kube

import (
	"context"
	"encoding/json"
	"strings"

	"k8s.io/client-go/rest"
)

// Pods returns the address of a namespace's pods.
func Pods(namespace string) Ref { return Ref{ID{Kind: "Pod", Namespace: namespace}, "v1", "pods"} }

// ReplicaSets returns the address of a namespace's ReplicaSets.
func ReplicaSets(namespace string) Ref {
	return Ref{ID{Group: "apps", Kind: "ReplicaSet", Namespace: namespace}, "v1", "replicasets"}
}

// AutoscalersIn returns the address of a namespace's autoscalers.
func AutoscalersIn(namespace string) Ref {
	return Ref{ID{Group: "autoscaling", Kind: "HorizontalPodAutoscaler", Namespace: namespace}, "v1", "horizontalpodautoscalers"}
}

// Nodes returns the address of the cluster's nodes.
func Nodes() Ref { return Ref{ID{Kind: "Node"}, "v1", "nodes"} }

// BindsLate reports whether a storage class binds a claim only once a pod uses it.
func (c *Client) BindsLate(ctx context.Context, class string) (bool, error) {
	body, err := c.Read(ctx, Ref{ID{Group: "storage.k8s.io", Name: class}, "v1", "storageclasses"})
	var found struct{ VolumeBindingMode string }
	return body != nil && json.Unmarshal(body, &found) == nil && found.VolumeBindingMode == "WaitForFirstConsumer", err
}

// Event is what a component last said of an object.
type Event struct {
	Reason, Message, LastTimestamp string
}

// LastEvent returns the newest event of an object, or the zero value.
func (c *Client) LastEvent(ctx context.Context, live *Live) (Event, error) {
	var last Event
	request := func() *rest.Request {
		return c.collection(Ref{ID{Namespace: live.ID.Namespace}, "v1", "events"}, "").Param("fieldSelector", "involvedObject.uid="+live.UID)
	}
	// Events are listed by name, which ends in the time when each first came.
	_, err := c.pages(ctx, request, func(item []byte) error {
		var event Event
		if json.Unmarshal(item, &event) == nil && event.LastTimestamp >= last.LastTimestamp {
			last = event
		}
		return nil
	})
	return last, err
}

// ScaleTarget is the part of an autoscaler that names its workload.
type ScaleTarget struct {
	APIVersion, Kind, Name string
}

// In returns the workload's identity.
func (t ScaleTarget) In(namespace string) ID {
	group, _, versioned := strings.Cut(t.APIVersion, "/")
	if !versioned {
		group = ""
	}
	return ID{Group: group, Kind: t.Kind, Namespace: namespace, Name: t.Name}
}

// Autoscalers returns a namespace's autoscalers, each with the workload that it scales.
func (c *Client) Autoscalers(ctx context.Context, namespace string) (map[ID]ID, error) {
	ref := AutoscalersIn(namespace)
	targets := map[ID]ID{}
	_, err := c.pages(ctx, func() *rest.Request { return c.collection(ref, "") }, func(item []byte) error {
		var found struct {
			Metadata struct{ Name string }
			Spec     struct{ ScaleTargetRef ScaleTarget }
		}
		err := json.Unmarshal(item, &found)
		id := ref.ID
		id.Name = found.Metadata.Name
		targets[id] = found.Spec.ScaleTargetRef.In(namespace)
		return err
	})
	return targets, err
}

// Claims returns the address of a namespace's PersistentVolumeClaims.
func Claims(namespace string) Ref {
	return Ref{ID{Kind: "PersistentVolumeClaim", Namespace: namespace}, "v1", "persistentvolumeclaims"}
}

// DataKinds returns the addresses of all claims, volumes, Namespaces and CRDs.
func DataKinds() []Ref {
	definitions := Ref{}.DefinitionRef()
	definitions.Name = ""
	return []Ref{Claims(""), {ID{Kind: "PersistentVolume"}, "v1", "persistentvolumes"}, NamespaceRef(""), definitions}
}

// DisposableTemplates returns the names of a StatefulSet's claim templates, if its claims are deleted with it.
func (c *Client) DisposableTemplates(ctx context.Context, statefulSet Ref) ([]string, error) {
	body, err := c.Read(ctx, statefulSet)
	if body == nil {
		return nil, err
	}
	var found struct {
		Spec struct {
			PersistentVolumeClaimRetentionPolicy struct{ WhenDeleted string }
			VolumeClaimTemplates                 []struct{ Metadata struct{ Name string } }
		}
	}
	if err := json.Unmarshal(body, &found); err != nil {
		return nil, err
	}
	if found.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted != "Delete" {
		return nil, nil
	}
	var names []string
	for _, template := range found.Spec.VolumeClaimTemplates {
		names = append(names, template.Metadata.Name)
	}
	return names, nil
}
