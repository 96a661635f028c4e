package prefetch

import (
	"encoding/json"
	"strconv"
	"strings"
)

// nobody is the user and the group of a keeper, where its Namespace sets no range.
const nobody = 65534

// uidRange is OpenShift's and MicroShift's, written as START/SIZE or START-END.
const uidRange = "openshift.io/sa.scc.uid-range"

// UserIn returns the first UID of the range in a Namespace's JSON, or 0 if it has none.
//
// To name no user and leave it to admission would fail where the annotation is set and the admission does not
// run, as in OpenShift's own Namespaces: the kubelet starts no container whose image then asks for root.
func UserIn(namespace []byte) int64 {
	var parsed struct {
		Metadata struct{ Annotations map[string]string }
	}
	_ = json.Unmarshal(namespace, &parsed) // then it has no range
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

func (k DaemonSet) securityContext() object {
	context := object{"runAsNonRoot": true, "seccompProfile": object{"type": "RuntimeDefault"}}
	if k.User != 0 {
		context["runAsUser"] = k.User
	} else {
		context["runAsUser"], context["runAsGroup"] = nobody, nobody
	}
	return context
}

// hasHostNetwork is false under OpenShift's constraints. They grant the host's network to
// single accounts, and the workload's account may only come with the release.
func (k DaemonSet) hasHostNetwork() bool { return k.HostNetwork && k.User == 0 }
