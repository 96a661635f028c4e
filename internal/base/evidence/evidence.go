// Package evidence describes what the failing containers of a sync have printed, and bounds its size.
//
// The text is the containers' own. It may hold any secret and any control character, so it must never go into a
// problem, a log or a status, nor onto a disk or a network unencrypted.
package evidence

import (
	"encoding/json"
	"slices"
	"time"
)

// MaxSize bounds an Evidence as JSON, in bytes.
const MaxSize = 64 << 10

// Evidence is why a sync has failed. Its JSON names are stored.
type Evidence struct {
	GatheredAt time.Time   `json:"gatheredAt,omitzero"`
	Containers []Container `json:"containers,omitempty"`
	// Events are warnings, the oldest first.
	Events []Event `json:"events,omitempty"`
	// Gaps says what could not be read or was left out, apart from a container's log.
	Gaps []Gap `json:"gaps,omitempty"`
}

// Container is one instance of a container: the one that has crashed, if any has.
type Container struct {
	// Object is the bundle's object that the pod belongs to. Both are "Kind/namespace/name".
	Object string `json:"object"`
	Pod    string `json:"pod"`
	Name   string `json:"name"`
	IsInit bool   `json:"init,omitempty"`
	State  State  `json:"state"`
	// Reason is the kubelet's, such as OOMKilled or ErrImagePull.
	Reason string `json:"reason,omitempty"`
	// ExitCode is set in the state Terminated.
	ExitCode *int `json:"exitCode,omitempty"`
	Restarts int  `json:"restarts"`
	// Message is the termination message, or says why the container waits.
	Message string `json:"message,omitempty"`
	// Log has the last lines, the oldest first.
	Log []string `json:"log,omitempty"`
	// LogGap says why Log is missing, or is not the log's end.
	LogGap *Gap `json:"logGap,omitempty"`
}

// State is the state of a container's instance.
type State string

// The states.
const (
	Terminated State = "Terminated"
	Running    State = "Running"
	Waiting    State = "Waiting"
)

// Event is a Kubernetes Event.
type Event struct {
	Object     string    `json:"object"`
	Reason     string    `json:"reason"`
	Message    string    `json:"message"`
	Count      int       `json:"count"`
	LastSeenAt time.Time `json:"lastSeenAt,omitzero"`
}

// Gap is something that the evidence lacks.
type Gap struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

// Cause is why the evidence lacks something.
type Cause string

// The causes.
const (
	// Forbidden is a refusal by RBAC.
	Forbidden Cause = "Forbidden"
	// Unavailable is any other error, or no answer in time.
	Unavailable Cause = "Unavailable"
	// Gone is a pod, a log or an object that was deleted before it could be read.
	Gone Cause = "Gone"
	// OverLimit is what a limit on size or number has left out.
	OverLimit Cause = "OverLimit"
	// Undecryptable is stored evidence that no seal key opens.
	Undecryptable Cause = "Undecryptable"
)

// HasOutput reports whether the evidence has any text from a container.
func (e *Evidence) HasOutput() bool {
	return slices.ContainsFunc(e.Containers, func(c Container) bool {
		return len(c.Log) > 0 || (c.State == Terminated && c.Message != "")
	})
}

// Fit drops text until the evidence is within MaxSize. JSON takes six bytes for a control character, so the limits
// on each part do not ensure that.
func (e *Evidence) Fit() {
	if e.size() <= MaxSize {
		return
	}
	e.Gaps = slices.Insert(e.Gaps, 0, Gap{OverLimit, "some text was left out, to keep the evidence within 64 KiB"})
	for e.size() > MaxSize {
		e.shrink()
	}
}

func (e *Evidence) size() int {
	data, _ := json.Marshal(e) // text, numbers and times always encode
	return len(data)
}

// shrink drops what is least likely to tell the cause. A log's last line goes only with its container.
func (e *Evidence) shrink() {
	longest := &Container{}
	for i := range e.Containers {
		if len(e.Containers[i].Log) > len(longest.Log) {
			longest = &e.Containers[i]
		}
	}
	switch {
	case len(longest.Log) > 1:
		longest.Log = longest.Log[max(1, len(longest.Log)/4):]
	case len(e.Gaps) > 1:
		e.Gaps = e.Gaps[:len(e.Gaps)-1]
	case len(e.Events) > 0:
		e.Events = e.Events[1:]
	default:
		e.Containers = e.Containers[:len(e.Containers)-1]
	}
}
