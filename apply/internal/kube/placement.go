package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tender-edge/tender/apply/internal/health"
)

// condition is one item of status.conditions.
type condition struct {
	Type, Status, Reason, Message string
	LastTransitionTime            time.Time
}

// findCondition returns the zero value if there is no condition of that type.
func findCondition(all []condition, conditionType string) condition {
	for _, c := range all {
		if c.Type == conditionType {
			return c
		}
	}
	return condition{}
}

// NodeStates returns, for each of the cluster's nodes, what decides whether it can run a pod.
func (c *Client) NodeStates(ctx context.Context) ([]health.Node, error) {
	type node struct {
		Metadata struct {
			Name   string
			Labels map[string]string
		}
		Spec struct {
			Unschedulable bool
			Taints        []health.Taint
		}
		Status struct {
			Allocatable map[string]resource.Quantity
			Conditions  []condition
		}
	}
	var all []health.Node
	err := listAs(ctx, c, Nodes(), "", func(n node) {
		ready := findCondition(n.Status.Conditions, "Ready")
		all = append(all, health.Node{
			Name:        n.Metadata.Name,
			Labels:      n.Metadata.Labels,
			Taints:      n.Spec.Taints,
			Allocatable: n.Status.Allocatable,
			Cordoned:    n.Spec.Unschedulable,
			Ready:       ready.Status,
			Since:       max(ready.LastTransitionTime.Unix(), 0),
		})
	})
	return all, err
}

// ReadWorkload returns what a workload or a pod says about where its pods can run, or nil if the object is gone.
// The watch cache does not keep this, because it matters only while a node is down.
func (c *Client) ReadWorkload(ctx context.Context, ref Ref) (*health.Workload, error) {
	body, err := c.Read(ctx, ref)
	if body == nil {
		return nil, err
	}
	var found struct {
		Spec struct {
			health.Placement
			Template struct {
				Spec struct {
					health.Placement
					Volumes []struct{ PersistentVolumeClaim *struct{} }
				}
			}
			VolumeClaimTemplates []struct{}
			UpdateStrategy       struct{ Type string }
		}
		Status struct {
			DesiredNumberScheduled, NumberAvailable, Active int
			Conditions                                      []condition
		}
	}
	if err := json.Unmarshal(body, &found); err != nil {
		return nil, fmt.Errorf("read %s: %w", ref.ID, err)
	}
	status := found.Status
	workload := &health.Workload{
		Kind:           ref.Kind,
		Placement:      found.Spec.Template.Spec.Placement,
		Desired:        status.DesiredNumberScheduled,
		Available:      status.NumberAvailable,
		Active:         status.Active,
		MountsClaim:    len(found.Spec.VolumeClaimTemplates) > 0,
		IsOnDelete:     found.Spec.UpdateStrategy.Type == "OnDelete",
		IsRefused:      findCondition(status.Conditions, "ReplicaFailure").Status == "True",
		IsPastDeadline: findCondition(status.Conditions, "Failed").Reason == "DeadlineExceeded",
	}
	for _, volume := range found.Spec.Template.Spec.Volumes {
		workload.MountsClaim = workload.MountsClaim || volume.PersistentVolumeClaim != nil
	}
	if ref.Kind == "Pod" {
		workload.Placement = found.Spec.Placement
	}
	return workload, nil
}
