package kube

import (
	"context"
	"encoding/json"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Node has the parts of a node that prefetching needs.
type Node struct {
	Name, Architecture string
	Ready              bool
	// Pods is how many pods the node has room for.
	Pods int
}

// ListNodes returns the cluster's nodes.
func (c *Client) ListNodes(ctx context.Context) ([]Node, error) {
	type node struct {
		Metadata struct{ Name string }
		Status   struct {
			Allocatable struct{ Pods string }
			Conditions  []condition
			NodeInfo    struct{ Architecture string }
		}
	}
	var all []Node
	err := listAs(ctx, c, Nodes(), "", func(n node) {
		pods, _ := strconv.Atoi(n.Status.Allocatable.Pods) // A node that has not reported yet has no room.
		all = append(all, Node{
			Name:         n.Metadata.Name,
			Architecture: n.Status.NodeInfo.Architecture,
			Ready:        findCondition(n.Status.Conditions, "Ready").Status == "True",
			Pods:         pods,
		})
	})
	return all, err
}

// Pod has the parts of a pod that show whether its images have been pulled.
type Pod struct {
	Metadata struct{ Name, UID, DeletionTimestamp string }
	Spec     struct{ NodeName string }
	Status   struct {
		Phase             string
		Conditions        []condition
		ContainerStatuses []struct {
			Name, ImageID string
			State         struct {
				Waiting struct{ Reason, Message string }
			}
		}
	}
}

// ListPods returns the pods that match a label selector, except those that have failed or are being deleted.
func (c *Client) ListPods(ctx context.Context, namespace, selector string) (all []Pod, _ error) {
	err := listAs(ctx, c, Pods(namespace), selector, func(p Pod) {
		if p.Metadata.DeletionTimestamp == "" && p.Status.Phase != "Failed" {
			all = append(all, p)
		}
	})
	return all, err
}

// DaemonSet has the parts of a DaemonSet that show the progress of its controller.
type DaemonSet struct {
	Metadata struct {
		UID        string
		Generation int64
	}
	Spec struct {
		Template struct {
			Spec struct{ PriorityClassName string }
		}
	}
	Status struct {
		ObservedGeneration     int64
		DesiredNumberScheduled int
	}
}

// ReadDaemonSet returns the zero value if the DaemonSet does not exist.
func (c *Client) ReadDaemonSet(ctx context.Context, ref Ref) (set DaemonSet, _ error) {
	body, err := c.Read(ctx, ref)
	if body != nil {
		err = json.Unmarshal(body, &set)
	}
	return set, err
}

// PullSecrets returns the names of the imagePullSecrets in a ServiceAccount's JSON.
func PullSecrets(account []byte) (names []string) {
	var found struct{ ImagePullSecrets []struct{ Name string } }
	_ = json.Unmarshal(account, &found) // A missing account has no secrets.
	for _, secret := range found.ImagePullSecrets {
		names = append(names, secret.Name)
	}
	return names
}

// LimitRange bounds what the pods of a Namespace may ask for.
type LimitRange struct {
	Spec struct {
		Limits []struct {
			Type                           string
			Min, Max, MaxLimitRequestRatio map[string]resource.Quantity
		}
	}
}

// ListLimitRanges returns a Namespace's LimitRanges.
func (c *Client) ListLimitRanges(ctx context.Context, namespace string) (all []LimitRange, _ error) {
	ref := builtin("", "LimitRange", "limitranges", namespace)
	err := listAs(ctx, c, ref, "", func(r LimitRange) { all = append(all, r) })
	return all, err
}
