package prefetch

import (
	"encoding/json"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Outgoing is a keeper that no release needs any more. It may have been made by any version of tender.
type Outgoing struct {
	// Images are by the names of their containers.
	Images map[string]string
	Pods   []kube.Pod
}

// ImagesOf returns those of a DaemonSet's JSON, by the names of their containers.
func ImagesOf(daemonSet []byte) map[string]string {
	var set struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct{ Name, Image string }
				}
			}
		}
	}
	_ = json.Unmarshal(daemonSet, &set) // then it holds nothing
	images := map[string]string{}
	for _, c := range set.Spec.Template.Spec.Containers {
		images[c.Name] = c.Image
	}
	return images
}

// HasContainer reports whether a container has been made. Only that keeps the kubelet from collecting its image.
func HasContainer(pod kube.Pod, container string) bool {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status.ImageID != ""
		}
	}
	return false
}

// Successors tells how the keepers that are needed stand.
type Successors interface {
	// Need reports whether any of them has the image in its spec.
	Need(image string) bool
	// State returns Present if one holds the image on the node. It returns Blocked
	// if a quota has no room for one, or if they run only on other nodes.
	State(node, image string) State
	// IsDown reports whether the node is down while another is up.
	IsDown(node string) bool
}

// MustStay reports whether deleting the keeper would leave a needed image on some node with no container,
// so that the kubelet could collect it.
//
// A keeper with an image that nobody needs does not wait for a node that is down, or such keepers would pile up.
// Nor does it wait for a successor that is Blocked, which may need its place in a quota, or may never come.
func (o Outgoing) MustStay(next Successors) bool {
	allNeeded := true
	for _, image := range o.Images {
		allNeeded = allNeeded && next.Need(image)
	}
	for _, pod := range o.Pods {
		for _, status := range pod.Status.ContainerStatuses {
			node, image := pod.Spec.NodeName, o.Images[status.Name]
			if status.ImageID == "" || !next.Need(image) {
				continue
			}
			switch state := next.State(node, image); {
			case next.IsDown(node), state == Blocked:
				if allNeeded {
					return true
				}
			case state != Present:
				return true
			}
		}
	}
	return false
}
