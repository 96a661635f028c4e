package prefetch

import (
	"encoding/json"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Outgoing is a DaemonSet that no release needs any more. Any version of tender may have created it.
type Outgoing struct {
	// Images has its images, by the names of their containers.
	Images map[string]string
	Pods   []kube.Pod
}

// ImagesOf returns the images in a DaemonSet's JSON, by the names of their containers.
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
	_ = json.Unmarshal(daemonSet, &set) // A DaemonSet that is gone has no images.
	images := map[string]string{}
	for _, c := range set.Spec.Template.Spec.Containers {
		images[c.Name] = c.Image
	}
	return images
}

// HasContainer reports whether a container has been created. Only that keeps the kubelet from collecting its image.
func HasContainer(pod kube.Pod, container string) bool {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status.ImageID != ""
		}
	}
	return false
}

// Successors describes the DaemonSets that are still needed.
type Successors interface {
	// Need reports whether any of them has the image in its spec.
	Need(image string) bool
	// State returns Present if one of them has a container for the image on the node. It returns Blocked
	// if a quota has no room for their pod, or if they run only on other nodes.
	State(node, image string) State
	// IsDown reports whether the node is down while another is up.
	IsDown(node string) bool
}

// MustStay reports whether deleting the DaemonSet would leave a needed image on some node with no container,
// so that the kubelet could collect it.
//
// A DaemonSet that also has an unneeded image does not wait for a node that is down, or such DaemonSets would pile up.
// Nor does it wait for a Blocked successor, which may need the DaemonSet's share of a quota, or may never come.
func (o Outgoing) MustStay(next Successors) bool {
	allNeeded := true
	for _, image := range o.Images {
		allNeeded = allNeeded && next.Need(image)
	}
	for _, pod := range o.Pods {
		for _, status := range pod.Status.ContainerStatuses {
			node := pod.Spec.NodeName
			image := o.Images[status.Name]
			if status.ImageID == "" || !next.Need(image) {
				continue
			}
			state := next.State(node, image)
			mayNeverCome := next.IsDown(node) || state == Blocked
			if (mayNeverCome && allNeeded) || (!mayNeverCome && state != Present) {
				return true
			}
		}
	}
	return false
}
