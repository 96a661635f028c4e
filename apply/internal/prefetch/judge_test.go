package prefetch

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply/internal/kube"
)

func podWith(t *testing.T, status string) (pod kube.Pod) {
	text := `{"spec": {"nodeName": "node"}, "status": {"containerStatuses": [{"name": "image-0", ` + status + `}]}}`
	require.NoError(t, json.Unmarshal([]byte(text), &pod))
	return pod
}

func TestWhatTheRuntimeSaysOfAnImage(t *testing.T) {
	k := DaemonSet{Group: &Group{Images: map[string]bool{"app": false}}}
	for _, c := range []struct {
		reason, message string
		want            State
	}{
		{"CreateContainerError", "context deadline exceeded", Failing},
		{"CreateContainerError", "error unpacking image: failed to extract layer sha256:1: context canceled", Failing},
		{"CreateContainerError", `failed to reserve container name "a": name "a" is reserved for "b"`, Failing},
		{"CreateContainerError", "failed to generate spec: no users found", Present},
		{"CrashLoopBackOff", "back-off 10s", Present},
		{"InvalidImageName", "couldn't parse image name", Missing},
		{"ErrImagePull", "failed to copy: could not fetch content descriptor sha256:1 from remote: not found", Failing},
		{"ErrImagePull", "(Mirrors also failed: [m/app:1: manifest unknown]): pinging container registry r", Failing},
		{"ImagePullBackOff", "m/app:1: not found; dial tcp 192.0.2.1:443: connect: network is unreachable", Failing},
	} {
		pod := podWith(t, fmt.Sprintf(`"state": {"waiting": {"reason": %q, "message": %q}}`, c.reason, c.message))
		require.Equal(t, c.want, k.Judge(pod, "image-0", true).State, c.message)
	}
}

// fakeSuccessors are all in one state.
type fakeSuccessors struct {
	state  State
	isDown bool
}

func (fakeSuccessors) Need(image string) bool    { return image != "dropped" }
func (s fakeSuccessors) State(_, _ string) State { return s.state }
func (s fakeSuccessors) IsDown(string) bool      { return s.isDown }

func TestWhenAnOutgoingDaemonSetMayGo(t *testing.T) {
	const running, pulling = `"imageID": "sha256:1"`, `"imageID": ""`
	for name, c := range map[string]struct {
		first, second, status string
		next                  fakeSuccessors
		stays                 bool
	}{
		"the successor has the image":         {"a", "b", running, fakeSuccessors{state: Present}, false},
		"the successor is starting":           {"a", "dropped", running, fakeSuccessors{state: Pulling}, true},
		"the successor cannot pull":           {"a", "dropped", running, fakeSuccessors{state: Failing}, true},
		"the successor may not pull":          {"a", "dropped", running, fakeSuccessors{state: Deferred}, true},
		"it holds nothing itself":             {"a", "b", pulling, fakeSuccessors{state: Failing}, false},
		"what it holds is not needed":         {"dropped", "b", running, fakeSuccessors{state: Failing}, false},
		"its replacement is blocked":          {"a", "b", running, fakeSuccessors{state: Blocked}, true},
		"another release's one is blocked":    {"a", "dropped", running, fakeSuccessors{state: Blocked}, false},
		"it is replaced on a node that's off": {"a", "b", running, fakeSuccessors{isDown: true}, true},
		"it is old, on a node that's off":     {"a", "dropped", running, fakeSuccessors{isDown: true}, false},
	} {
		old := Outgoing{map[string]string{"image-0": c.first, "image-1": c.second}, []kube.Pod{podWith(t, c.status)}}
		require.Equal(t, c.stays, old.MustStay(c.next), name)
	}
}
