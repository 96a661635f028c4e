package kube

import (
	"context"
	"encoding/json"
	"strings"

	"k8s.io/client-go/rest"
)

// BindsLate reports whether a storage class binds a claim only once a pod uses the claim.
func (c *Client) BindsLate(ctx context.Context, class string) (bool, error) {
	ref := builtin("storage.k8s.io", "StorageClass", "storageclasses", "")
	ref.Name = class
	body, err := c.Read(ctx, ref)
	var found struct{ VolumeBindingMode string }
	if body == nil || json.Unmarshal(body, &found) != nil {
		return false, err
	}
	return found.VolumeBindingMode == "WaitForFirstConsumer", nil
}

// Event is a Kubernetes Event.
type Event struct {
	Reason, Message, LastTimestamp string
}

// LastEvent returns the newest event about an object, or the zero value.
func (c *Client) LastEvent(ctx context.Context, live *Live) (Event, error) {
	request := func() *rest.Request {
		events := builtin("", "Event", "events", live.ID.Namespace)
		return c.listRequest(events, "").Param("fieldSelector", "involvedObject.uid="+live.UID)
	}
	var last Event
	_, err := c.listPages(ctx, request, func(item []byte) error {
		// Events are listed by name, and a name ends in the time of creation. So within one second, the later wins.
		var event Event
		if json.Unmarshal(item, &event) == nil && event.LastTimestamp >= last.LastTimestamp {
			last = event
		}
		return nil
	})
	return last, err
}

// ScaleTarget is an autoscaler's spec.scaleTargetRef.
type ScaleTarget struct {
	APIVersion, Kind, Name string
}

// In returns the ID of the workload, for an autoscaler in the given namespace.
func (t ScaleTarget) In(namespace string) ID {
	group, _, hasGroup := strings.Cut(t.APIVersion, "/")
	if !hasGroup {
		group = ""
	}
	return ID{Group: group, Kind: t.Kind, Namespace: namespace, Name: t.Name}
}

// Autoscalers maps each of a namespace's autoscalers to the workload that it scales.
func (c *Client) Autoscalers(ctx context.Context, namespace string) (map[ID]ID, error) {
	type autoscaler struct {
		Metadata struct{ Name string }
		Spec     struct{ ScaleTargetRef ScaleTarget }
	}
	ref := AutoscalersIn(namespace)
	targets := map[ID]ID{}
	err := listAs(ctx, c, ref, "", func(found autoscaler) {
		id := ref.ID
		id.Name = found.Metadata.Name
		targets[id] = found.Spec.ScaleTargetRef.In(namespace)
	})
	return targets, err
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
