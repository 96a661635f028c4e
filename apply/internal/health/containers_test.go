package health

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestSuspectsAreTheInstancesThatFailed(t *testing.T) {
	const (
		ready     = "{name: ready, ready: true, state: {running: {}}}"
		unready   = "{name: unready, state: {running: {}}}"
		done      = "{name: done, state: {terminated: {exitCode: 0}}, lastState: {terminated: {exitCode: 1}}}"
		exited    = "{name: exited, state: {terminated: {exitCode: 3, message: new}}, lastState: {terminated: {}}}"
		last      = "lastState: {terminated: {exitCode: 3, message: old}}"
		looping   = "{name: looping, state: {waiting: {reason: CrashLoopBackOff}}, " + last + "}"
		restarted = "{name: restarted, ready: true, state: {running: {}}, " + last + "}"
		blocked   = "{name: blocked, state: {waiting: {reason: PodInitializing}}}"
		pulling   = "{name: pulling, state: {waiting: {reason: ErrImagePull, message: denied}}}"
	)
	for _, c := range []struct{ policy, inits, containers, want string }{
		{"Always", done, ready + "," + exited, "[exited Terminated new init=false previous=false]"},
		{"Always", "", restarted, "[restarted Terminated old init=false previous=true]"},
		{"Always", looping, blocked, "[looping Terminated old init=true previous=true]"},
		{"Always", "", done, "[done Terminated  init=false previous=false]"},
		{"Always", "", pulling, "[pulling Waiting denied init=false previous=false]"},
		{"Always", "", unready + "," + looping,
			"[looping Terminated old init=false previous=true unready Running  init=false previous=false]"},
		{"Never", "", done + "," + ready, "[ready Running  init=false previous=false]"},
		{"Never", "", "", "[]"},
	} {
		pod := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil,
			"{spec: {restartPolicy: %s}, status: {initContainerStatuses: [%s], containerStatuses: [%s]}}",
			c.policy, c.inits, c.containers), &pod.Object))
		var got []string
		for _, s := range Suspects(pod) {
			got = append(got,
				fmt.Sprintf("%s %s %s init=%t previous=%t", s.Name, s.State, s.Message, s.IsInit, s.IsPrevious))
		}
		require.Equal(t, c.want, fmt.Sprint(got))
	}
}
