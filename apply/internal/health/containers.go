package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/internal/base/evidence"
)

// Suspect is a container that may tell why its pod has failed. It has the container's own text, so no part of it may
// go into a Verdict.
type Suspect struct {
	evidence.Container
	// IsPrevious says that the instance is the one before the container's current state.
	IsPrevious bool
}

// Suspects returns a pod's containers that have crashed, and then those that wait or are not ready.
// If there are none, it returns those that run, as in a hook that never ends.
func Suspects(pod *unstructured.Unstructured) []Suspect {
	var crashed, unready, ready []Suspect
	initCount := len(objectsAt(pod, "status", "initContainerStatuses"))
	for i, status := range containerStatuses(pod) {
		s := describeInstance(status)
		s.IsInit = i < initCount
		mayEnd := s.IsInit || stringAt(pod, "spec", "restartPolicy") != "Always"
		switch {
		case s.State == evidence.Terminated && mayEnd && *s.ExitCode == 0 && !s.IsPrevious:
		case s.State == evidence.Terminated:
			crashed = append(crashed, s)
		case s.Reason == "PodInitializing":
		case valueAt(status, "ready") == true:
			ready = append(ready, s)
		default:
			unready = append(unready, s)
		}
	}
	if len(crashed)+len(unready) == 0 {
		return ready
	}
	return append(crashed, unready...)
}

// describeInstance describes the container's last instance that has ended, or else its current state.
func describeInstance(status *unstructured.Unstructured) Suspect {
	s := Suspect{Container: evidence.Container{
		Name: stringAt(status, "name"), Restarts: int(intAt(status, "restartCount")), State: evidence.Running,
	}}
	for _, state := range []string{"state", "lastState"} {
		if valueAt(status, state, "terminated") != nil {
			s.State = evidence.Terminated
			s.IsPrevious = state == "lastState"
			s.ExitCode = new(int(intAt(status, state, "terminated", "exitCode")))
			s.Reason = stringAt(status, state, "terminated", "reason")
			s.Message = stringAt(status, state, "terminated", "message")
			return s
		}
	}
	if valueAt(status, "state", "running") == nil {
		s.State = evidence.Waiting
		s.Reason = stringAt(status, "state", "waiting", "reason")
		s.Message = stringAt(status, "state", "waiting", "message")
	}
	return s
}
