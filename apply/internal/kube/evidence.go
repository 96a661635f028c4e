package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/internal/base/evidence"
)

const (
	// maxAnswerSize bounds a log, and a list of events. containerd and CRI-O store a long line in parts of at most
	// 16 KiB, and the kubelet counts each part as a line. So the last lines of any log fit.
	maxAnswerSize = 1 << 20
	// eventsPageSize is well above the 25 events in a burst that Kubernetes allows a source for one object.
	eventsPageSize = "100"
)

var (
	// ErrLogGone means that the kubelet no longer has the instance of the container.
	ErrLogGone = errors.New("the kubelet no longer has this log")
	// ErrTooLarge means that only the start of an answer was read.
	ErrTooLarge = errors.New("the answer is larger than 1 MiB, so its end was not read")
)

// Log returns the last lines of a container, or of its previous instance. With ErrTooLarge it returns their start.
func (c *Client) Log(ctx context.Context, pod ID, container string, isPrevious bool) (string, error) {
	ref := Pods(pod.Namespace)
	ref.Name = pod.Name
	log, err := c.readBounded(ctx, c.rest.Get().AbsPath(ref.path(), "log").
		Param("container", container).
		Param("previous", strconv.FormatBool(isPrevious)).
		Param("tailLines", strconv.Itoa(evidence.MaxLogLines)).
		Param("limitBytes", strconv.Itoa(maxAnswerSize+1)))
	// The kubelet has already sent its 200 when it finds the container removed, so it sends the error as the log.
	for _, sign := range []string{"unable to retrieve container logs for ", "failed to try resolving symlinks in "} {
		if strings.HasPrefix(string(log), sign) {
			return "", ErrLogGone
		}
	}
	return string(log), err
}

// Warnings returns the warning events about an object, with one request.
func (c *Client) Warnings(ctx context.Context, live *Live) ([]evidence.Event, error) {
	// The events about a cluster-scoped object are in the default namespace.
	events := builtin("", "Event", "events", cmp.Or(live.ID.Namespace, "default"))
	body, err := c.readBounded(ctx, c.listRequest(events, "").
		Param("fieldSelector", "type=Warning,involvedObject.uid="+live.UID).
		Param("limit", eventsPageSize))
	if err != nil {
		return nil, err
	}
	var list struct {
		Items []struct {
			Reason, Message          string
			Count                    int
			LastTimestamp, EventTime time.Time
			Series                   struct {
				Count            int
				LastObservedTime time.Time
			}
		}
	}
	err = json.Unmarshal(body, &list)
	var warnings []evidence.Event
	for _, e := range list.Items {
		warnings = append(warnings, evidence.Event{
			Object: live.ID.String(), Reason: e.Reason, Message: e.Message, Count: cmp.Or(e.Series.Count, e.Count, 1),
			LastSeenAt: cmp.Or(e.Series.LastObservedTime, e.LastTimestamp, e.EventTime).UTC().Truncate(time.Second),
		})
	}
	return warnings, err
}

// readBounded sends a request once, and returns what it has read also after an error.
func (c *connection) readBounded(ctx context.Context, request *rest.Request) ([]byte, error) {
	stream, err := c.impersonate(request).MaxRetries(0).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	body, err := io.ReadAll(io.LimitReader(stream, maxAnswerSize+1))
	if len(body) > maxAnswerSize {
		err = ErrTooLarge
	}
	return body, err
}
