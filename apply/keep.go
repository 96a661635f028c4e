package apply

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply/internal/keeper"
	"github.com/tender-edge/tender/apply/internal/kube"
)

// keeping is one call to KeepImages.
type keeping struct {
	*run
	Keeping
	// nodes is nil if they may not be listed.
	nodes map[string]kube.Node
	// posts has the keepers that are needed, as namespace/name.
	posts map[string]*post
	// present has the images that some keeper holds, by node.
	present map[[2]string]bool
}

// KeepImages has the nodes pull images, and keeps the kubelet from collecting them. It returns
// at once, and is to be called again until nothing is lacking. It acts as req.As, and needs no
// access to the nodes: each place in the cluster gets a DaemonSet of containers that do nothing.
func (e *Engine) KeepImages(ctx context.Context, req Request, want Keeping) (stock Stock, _ error) {
	r, err := e.newRun(req)
	if err != nil {
		return stock, err
	}
	k := &keeping{run: r, Keeping: want, posts: map[string]*post{}, present: map[[2]string]bool{}}
	architectures, err := k.readNodes(ctx)
	if err != nil {
		return stock, err
	}
	all := slices.DeleteFunc(append([]*Images{want.Coming}, want.Kept...), func(found *Images) bool { return found == nil })
	for _, found := range all {
		k.plan(found, architectures)
	}
	if err := k.record(slices.AppendSeq(slices.Clone(k.Keepers), maps.Keys(k.posts))); err != nil {
		return stock, err
	}
	for _, id := range slices.Sorted(maps.Keys(k.posts)) {
		if err := k.posts[id].tend(ctx); err != nil {
			return stock, err
		}
	}
	stock = Stock{k.lacks(architectures, want.Coming), k.lacks(architectures, want.Kept...)}
	// One that is no longer needed may hold what its successor has yet to take hold of.
	if k.Partial || slices.ContainsFunc(stock.Kept, func(l Lack) bool { return l.Cause == Arriving }) {
		return stock, nil
	}
	return stock, k.dismiss(ctx)
}

func (k *keeping) readNodes(ctx context.Context) (architectures []string, _ error) {
	nodes, err := k.root.ListNodes(ctx)
	if kube.Classify(err) == kube.Forbidden {
		return []string{runtime.GOARCH}, nil
	} else if err != nil {
		return nil, unreachable(ctx, err)
	}
	k.nodes = map[string]kube.Node{}
	for _, node := range nodes {
		if k.nodes[node.Name] = node; keeper.Runs(node.Architecture) {
			architectures = keeper.Include(architectures, node.Architecture)
		}
	}
	k.Partial = k.Partial || (architectures == nil && len(k.Kept) > 0)
	return architectures, nil
}

func (k *keeping) plan(found *Images, architectures []string) {
	for _, group := range found.groups {
		for _, next := range group.Keepers(k.Owner.Site, k.Owner.Bundle, architectures) {
			if id := next.Namespace + "/" + next.Name; k.posts[id] == nil {
				k.posts[id] = &post{keeping: k, Keeper: next, from: found}
			}
		}
	}
}

func (k *keeping) record(keepers []string) error {
	slices.Sort(keepers)
	if keepers = slices.Compact(keepers); slices.Equal(keepers, k.Keepers) {
		return nil
	}
	k.Keepers = keepers
	return k.Save(keepers)
}

// lacks returns the worst of each image.
func (k *keeping) lacks(architectures []string, all ...*Images) (lacks []Lack) {
	for _, found := range all {
		if found == nil {
			continue
		}
		worst := map[string]keeper.Finding{}
		for _, group := range found.groups.Sorted() {
			for image := range group.Images {
				if f := k.judge(group, image, architectures, found == k.Coming); f.State > worst[image].State {
					worst[image] = f
				}
			}
		}
		for _, image := range slices.Sorted(maps.Keys(worst)) {
			lacks = append(lacks, found.lack(image, worst[image]))
		}
	}
	return lacks
}

// judge leaves out nodes that are down, or one of them would hold every release back.
func (k *keeping) judge(group *keeper.Group, image string, architectures []string, isComing bool) (worst keeper.Finding) {
	note := func(f keeper.Finding) {
		if f.State > worst.State {
			worst = f
		}
	}
	served := false
	for _, next := range group.Keepers(k.Owner.Site, k.Owner.Bundle, architectures) {
		p := k.posts[next.Namespace+"/"+next.Name]
		if p.homeless && !isComing {
			return keeper.Finding{}
		}
		note(p.trouble)
		for node, findings := range p.findings {
			if served = true; !k.present[[2]string{node, image}] {
				note(findings[image])
			}
		}
	}
	anyReady := k.nodes == nil || slices.ContainsFunc(slices.Collect(maps.Values(k.nodes)), func(n kube.Node) bool { return n.Ready })
	if !served && worst.State == keeper.Present && (!group.IsConfined() || !anyReady) {
		note(keeper.Finding{State: keeper.Failing, Reason: "no node is ready to take it"})
	}
	return worst
}

// dismiss deletes the keepers that are on record and are not needed, if they are still ours.
func (k *keeping) dismiss(ctx context.Context) error {
	var left []string
	for _, id := range k.Keepers {
		if k.posts[id] != nil {
			left = append(left, id)
			continue
		}
		namespace, name, _ := strings.Cut(id, "/")
		ref := keeper.ConfigMap(namespace, name)
		live, err := k.client.Get(ctx, ref, kube.MetadataOnly)
		if live != nil && live.Labels[keeper.Label] == name && live.Fields != "" {
			err = k.client.Delete(ctx, ref, &kube.Live{UID: live.UID}, metav1.DeletePropagationBackground)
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
