package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/prefetch"
)

// deleteUnused deletes the DaemonSets that are on record and that no release needs.
func (p *prefetcher) deleteUnused(ctx context.Context) error {
	var remaining []string
	for _, id := range p.recorded {
		isGone, err := p.deleteIfUnused(ctx, id)
		if err != nil {
			return err
		}
		if !isGone {
			remaining = append(remaining, id)
		}
	}
	return p.record(remaining)
}

// deleteIfUnused returns an error only if the API server is down.
func (p *prefetcher) deleteIfUnused(ctx context.Context, id string) (isGone bool, _ error) {
	if p.needed[id] != nil {
		return false, nil
	}
	namespace, name, _ := strings.Cut(id, "/")
	mustStay, err := p.mustStay(ctx, namespace, name)
	if mustStay {
		return false, nil
	}
	if err == nil {
		// The ConfigMap owns the DaemonSet and its copies of pull secrets, so the garbage collector deletes those.
		err = p.deleteIfOurs(ctx, prefetch.ConfigMapRef(namespace, name))
	}
	return err == nil || kube.Classify(err) == kube.Absent, stopIfDown(ctx, err)
}

// mustStay reports whether an unused DaemonSet holds an image that its successor does not hold yet.
func (p *prefetcher) mustStay(ctx context.Context, namespace, name string) (bool, error) {
	if len(p.needed) == 0 {
		return false, nil
	}
	body, err := p.call.client.Read(ctx, prefetch.DaemonSetRef(namespace, name))
	if err != nil {
		return false, err
	}
	old := prefetch.Outgoing{Images: prefetch.ImagesOf(body)}
	next := successors{sets: slices.Collect(maps.Values(p.needed)), nodes: p.nodes}
	if !slices.ContainsFunc(slices.Collect(maps.Values(old.Images)), next.Need) {
		return false, nil
	}
	old.Pods, err = p.call.client.ListPods(ctx, namespace, prefetch.Label+"="+name)
	return old.MustStay(next), err
}

func (p *prefetcher) deleteIfOurs(ctx context.Context, ref kube.Ref) error {
	live, err := p.call.client.Get(ctx, ref, kube.MetadataOnly)
	if live != nil && live.Labels[prefetch.Label] == ref.Name && live.Fields != "" {
		return deleteByUID(ctx, p.call.client, ref, live.UID)
	}
	return err
}

// successors answers prefetch.Outgoing's questions about the DaemonSets that are needed.
type successors struct {
	sets  []*daemonSet
	nodes nodeSet
}

func (s successors) Need(image string) bool { return len(s.setsWith(image)) > 0 }

func (s successors) IsDown(node string) bool { return !s.nodes.isReady(node) && s.nodes.isAnyReady() }

func (s successors) State(node, image string) prefetch.State {
	var worst prefetch.State
	var hasPod, hasPodOnNode bool
	for _, set := range s.setsWith(image) {
		if set.held[imageOnNode{image: image, node: node}] {
			return prefetch.Present
		}
		hasPod = hasPod || len(set.podFindings) > 0
		hasPodOnNode = hasPodOnNode || set.podFindings[node] != nil
		// A pod that has no node yet may be the pod for this node.
		unscheduled := set.podFindings[""][image].State
		worst = max(worst, set.stateForHandover(), set.podFindings[node][image].State, unscheduled)
	}
	switch {
	case worst != prefetch.Present:
		return worst
	case hasPodOnNode:
		return prefetch.Pulling // The image is on the node, but has no container yet.
	case hasPod:
		// A taint keeps a new pod off a node, and leaves the old DaemonSet's pod and the workloads running there.
		return prefetch.Blocked
	default:
		return prefetch.Failing
	}
}

func (s successors) setsWith(image string) []*daemonSet {
	return filter(s.sets, func(set *daemonSet) bool {
		_, ok := set.spec.Images[image]
		return ok
	})
}
