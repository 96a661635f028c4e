package prefetch

import (
	"encoding/json"
	"strconv"
	"strings"
)

// nobody is the user and the group of a prefetch pod, if its Namespace sets no range.
const nobody = 65534

// uidRange is the annotation with which OpenShift and MicroShift limit a Namespace's UIDs: START/SIZE or START-END.
const uidRange = "openshift.io/sa.scc.uid-range"

// UserIn returns the first UID of the range in a Namespace's JSON, or 0 if it has none.
//
// Leaving the user to admission is not enough. In OpenShift's own Namespaces the annotation is set but admission does
// not run, and the kubelet then refuses every image that asks for root.
func UserIn(namespace []byte) int64 {
	var parsed struct {
		Metadata struct{ Annotations map[string]string }
	}
	_ = json.Unmarshal(namespace, &parsed) // A missing Namespace has no range.
	start := parsed.Metadata.Annotations[uidRange]
	if end := strings.IndexAny(start, "/-"); end >= 0 {
		start = start[:end]
	}
	user, err := strconv.ParseInt(start, 10, 32)
	if err != nil {
		return 0
	}
	return user
}

func (d DaemonSet) securityContext() object {
	context := object{"runAsNonRoot": true, "seccompProfile": object{"type": "RuntimeDefault"}}
	if d.User != 0 {
		context["runAsUser"] = d.User
	} else {
		context["runAsUser"] = nobody
		context["runAsGroup"] = nobody
	}
	return context
}

// hasHostNetwork is false under OpenShift's constraints. They grant the host's network to
// single accounts, and the workload's account may not exist until the release is applied.
func (d DaemonSet) hasHostNetwork() bool { return d.HostNetwork && d.User == 0 }
