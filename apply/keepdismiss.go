package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/prefetch"
)

// successors is the keepers that are needed, as prefetch.Outgoing asks about them.
type successors struct{ *keeping }

func (s successors) Need(image string) bool { return len(s.postsWith(image)) > 0 }

func (s successors) IsDown(node string) bool {
	return s.nodes != nil && !s.nodes[node].Ready && s.isAnyNodeReady()
}

func (s successors) State(node, image string) (worst prefetch.State) {
	if s.present[[2]string{node, image}] {
		return prefetch.Present
	}
	var hasPod, hasPodHere bool
	for _, p := range s.postsWith(image) {
		hasPod = hasPod || len(p.findings) > 0
		hasPodHere = hasPodHere || p.findings[node] != nil
		// A pod that has no node yet may be the one for this node.
		worst = max(worst, p.troubleForHandover(), p.findings[node][image].State, p.findings[""][image].State)
	}
	switch {
	case worst != prefetch.Present:
		return worst
	case hasPodHere:
		return prefetch.Pulling // the image has come, and has no container yet
	// A taint keeps a new pod off a node, and leaves the old keeper and the workloads running there.
	case hasPod:
		return prefetch.Blocked
	default:
		return prefetch.Failing
	}
}

// troubleForHandover is Blocked only for a full quota, which deleting an old keeper may cure.
// Any other refusal, or an error of the API server, is no reason to let go of an image.
func (p *post) troubleForHandover() prefetch.State {
	if p.trouble.State == prefetch.Blocked && !p.isQuotaFull {
		return prefetch.Failing
	}
	return p.trouble.State
}

func (s successors) postsWith(image string) (posts []*post) {
	for _, p := range s.posts {
		if _, has := p.Images[image]; has {
			posts = append(posts, p)
		}
	}
	return posts
}

// mustStay reports whether a keeper that is not needed holds an image that its successor has yet to take hold of.
func (k *keeping) mustStay(ctx context.Context, namespace, name string) (bool, error) {
	if len(k.posts) == 0 {
		return false, nil
	}
	set, err := k.client.Read(ctx, prefetch.DaemonSetRef(namespace, name))
	old := prefetch.Outgoing{Images: prefetch.ImagesOf(set)}
	next := successors{k}
	if err != nil || !slices.ContainsFunc(slices.Collect(maps.Values(old.Images)), next.Need) {
		return false, err
	}
	old.Pods, err = k.client.ListPods(ctx, namespace, prefetch.Label+"="+name)
	return old.MustStay(next), err
}

// dismiss deletes the keepers that are on record and are not needed.
func (k *keeping) dismiss(ctx context.Context) error {
	var left []string
	for _, id := range k.DaemonSets {
		if k.posts[id] != nil {
			left = append(left, id)
			continue
		}
		namespace, name, _ := strings.Cut(id, "/")
		stays, err := k.mustStay(ctx, namespace, name)
		if stays {
			left = append(left, id)
			continue
		}
		if err == nil {
			err = k.deleteIfOurs(ctx, prefetch.ConfigMapRef(namespace, name))
		}
		switch kube.Classify(err) {
		case kube.None, kube.Absent:
		case kube.Down:
			return unreachable(ctx, err)
		default:
			left = append(left, id)
		}
	}
	return k.record(left)
}

func (k *keeping) deleteIfOurs(ctx context.Context, ref kube.Ref) error {
	live, err := k.client.Get(ctx, ref, kube.MetadataOnly)
	if live != nil && live.Labels[prefetch.Label] == ref.Name && live.Fields != "" {
		err = k.client.Delete(ctx, ref, &kube.Live{UID: live.UID}, metav1.DeletePropagationBackground)
	}
	return err
}
