package prefetch

import (
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
)

// State is how an image stands on a node, from best to worst.
type State int

// The states.
const (
	Present State = iota
	// Pulling needs only time.
	Pulling
	// Deferred may not be pulled.
	Deferred
	// Failing has not come, and is tried again.
	Failing
	// Blocked cannot be asked for, until somebody acts.
	Blocked
	// Missing is not in its registry.
	Missing
)

// Finding is a State with its reason.
type Finding struct {
	State  State
	Reason string
}

// pulled are the reasons for which a container waits after its image has come.
var pulled = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff"}

// notUnpacked are the runtime's words when it has an image's blobs and cannot make a container of them in time.
// While one try is still running, the next fails to reserve the container's name.
var notUnpacked = []string{
	"error unpacking image", "failed to extract layer", "deadline exceeded", "context canceled",
	"failed to reserve container name", "name is reserved", "no space left on device",
}

// outage are the signs that a "not found" may be only a mirror's, while the registry itself is out of reach.
// containerd adds ?ns= to what it asks of a mirror, and fetches content only after the name has been resolved.
var outage = []string{
	"Mirrors also failed", "could not fetch content descriptor", "?ns=", "failed to do request", "dial tcp",
	"connection refused", "connection reset", "no such host", "no route to host", "network is unreachable",
	"i/o timeout", "TLS handshake", "deadline exceeded", "unexpected EOF", "pinging container registry",
}

func mentions(message string, signs []string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(message, sign) })
}

// Judge tells how one container of a keeper's pod stands.
func (k DaemonSet) Judge(pod kube.Pod, container string, mayPull bool) Finding {
	for _, c := range pod.Status.Conditions {
		if c.Type == "PodScheduled" && c.Status == "False" {
			return Finding{Failing, "its keeper cannot be scheduled: " + c.Message}
		}
	}
	for _, status := range pod.Status.ContainerStatuses {
		reason := status.State.Waiting.Reason
		message := status.State.Waiting.Message
		switch failed := reason == "ErrImagePull" || reason == "ImagePullBackOff"; {
		case status.Name != container:
		case status.ImageID == "" && reason == "CreateContainerError" && mentions(message, notUnpacked):
			return Finding{Failing, "it is on the node, but not unpacked; " +
				"import it again, or raise the kubelet's runtimeRequestTimeout: " + message}
		case status.ImageID != "", slices.Contains(pulled, reason):
			return Finding{}
		case reason == "InvalidImageName", failed && health.IsNotInRegistry(message) && !mentions(message, outage):
			return Finding{Missing, message}
		case reason == "ErrImageNeverPull" && k.Images[k.Containers()[container]]:
			return Finding{Failing, "it is not on the node, and its imagePullPolicy is Never"}
		case reason == "ErrImageNeverPull" && !mayPull:
			return Finding{State: Deferred}
		case failed:
			return Finding{Failing, message}
		}
	}
	return Finding{State: Pulling}
}
