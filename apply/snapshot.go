package apply

import (
	"context"
	"time"

	"github.com/tender-edge/tender/apply/internal/health"
)

// snapshot reads the pods, the nodes and the storage classes for one diagnosis. It reads each of them once.
type snapshot struct {
	call *call
	// pods is by namespace, and lateBinding by storage class.
	pods        map[string]*podIndex
	lateBinding map[string]bool
	// nodes is nil until the nodes are needed.
	nodes *health.Cluster
}

func newSnapshot(c *call) *snapshot {
	return &snapshot{call: c, pods: map[string]*podIndex{}, lateBinding: map[string]bool{}}
}

// listNodes returns no nodes if the Engine's user may not list them.
func (s *snapshot) listNodes(ctx context.Context) (health.Cluster, error) {
	if s.nodes == nil {
		nodes, err := s.call.root.NodeStates(ctx)
		if err := stopIfUnanswered(ctx, "list the nodes", err); err != nil {
			return health.Cluster{}, err
		}
		s.nodes = &health.Cluster{Nodes: nodes, Now: time.Now().Unix(), Grace: int64(s.call.Timeout.Seconds())}
	}
	return *s.nodes, nil
}

func (s *snapshot) listPods(ctx context.Context, namespace string) (*podIndex, error) {
	if s.pods[namespace] == nil {
		index, err := listPods(ctx, s.call.client, namespace)
		if err != nil {
			return nil, err
		}
		s.pods[namespace] = index
	}
	return s.pods[namespace], nil
}

// bindsLate reports whether a storage class binds a claim only once a pod uses the claim.
// It returns an error only if the API server is down.
func (s *snapshot) bindsLate(ctx context.Context, class string) (bool, error) {
	if isLate, isKnown := s.lateBinding[class]; isKnown {
		return isLate, nil
	}
	// The binding mode of a class cannot change, so the Watch remembers it for later calls.
	watch := s.call.Watch
	if watch != nil && watch.isKnownToBindLate(class) {
		return true, nil
	}
	isLate, err := s.call.client.BindsLate(ctx, class)
	if err := stopIfDown(ctx, err); err != nil {
		return false, err
	}
	if watch != nil && isLate {
		watch.setBindsLate(class)
	}
	s.lateBinding[class] = isLate
	return isLate, nil
}
