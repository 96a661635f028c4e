package apply

import (
	"context"
	"maps"
	"runtime"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/prefetch"
)

// keeping is one call to PrefetchImages.
type keeping struct {
	*run
	PrefetchRequest
	// nodes is nil if they may not be listed.
	nodes map[string]kube.Node
	// groups has those of each release.
	groups map[*Images][]*prefetch.Group
	// posts has the keepers that are needed, as namespace/name.
	posts map[string]*post
	// present has the images that some keeper holds, by node.
	present map[[2]string]bool
}

// PrefetchImages has the nodes pull images, and keeps the kubelet from collecting them. It returns
// at once, and is to be called again until nothing is lacking. It acts as req.As, and needs no
// access to the nodes: each place in the cluster gets a DaemonSet of containers that do nothing.
func (e *Engine) PrefetchImages(ctx context.Context, req Request, want PrefetchRequest) (stock ImageStatus, _ error) {
	r, err := e.newRun(req)
	if err != nil {
		return stock, err
	}
	k := &keeping{run: r, PrefetchRequest: want}
	k.groups = map[*Images][]*prefetch.Group{}
	k.posts = map[string]*post{}
	k.present = map[[2]string]bool{}
	architectures, err := k.readNodes(ctx)
	if err != nil {
		return stock, err
	}
	all := slices.DeleteFunc(append([]*Images{want.Next}, want.Kept...), func(found *Images) bool { return found == nil })
	if err := k.plan(ctx, all, architectures); err != nil {
		return stock, err
	}
	if err := k.record(slices.AppendSeq(slices.Clone(k.DaemonSets), maps.Keys(k.posts))); err != nil {
		return stock, err
	}
	for _, id := range slices.Sorted(maps.Keys(k.posts)) {
		if err := k.posts[id].tend(ctx); err != nil {
			return stock, err
		}
		k.doubtRefusal(ctx, k.posts[id])
	}
	stock = ImageStatus{k.lacks(architectures, want.Next), k.lacks(architectures, want.Kept...)}
	if k.IsPartial {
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
		k.nodes[node.Name] = node
		if prefetch.SupportsArchitecture(node.Architecture) {
			architectures = prefetch.InsertSorted(architectures, node.Architecture)
		}
	}
	k.IsPartial = k.IsPartial || (architectures == nil && len(k.Kept) > 0)
	return architectures, nil
}

func (k *keeping) plan(ctx context.Context, all []*Images, architectures []string) error {
	objects := readOnce{}
	for _, found := range all {
		secrets, err := k.secretsOfAccounts(ctx, found, objects)
		if err != nil {
			return err
		}
		k.groups[found] = found.uses.Groups(secrets)
		for _, group := range k.groups[found] {
			namespace, err := objects.read(ctx, kube.NamespaceRef(group.Namespace), k.root, k.client)
			if err != nil {
				return err
			}
			for _, next := range group.DaemonSets(k.Owner.Site, k.Owner.Bundle, architectures) {
				next.User = prefetch.UserIn(namespace)
				if id := next.Namespace + "/" + next.Name; k.posts[id] == nil {
					k.posts[id] = &post{keeping: k, DaemonSet: next, from: found}
				}
			}
		}
	}
	return nil
}

// secretsOfAccounts returns the pull secrets that the accounts will have once the manifests are applied.
func (k *keeping) secretsOfAccounts(
	ctx context.Context, found *Images, objects readOnce,
) (map[prefetch.Account][]string, error) {
	secrets := map[prefetch.Account][]string{}
	for _, account := range found.uses.Accounts() {
		id := kube.ID{Kind: "ServiceAccount", Namespace: account.Namespace, Name: account.Name}
		if declared := found.aids[id]; declared != nil {
			secrets[account] = kube.PullSecrets(declared.Body)
		}
		if secrets[account] != nil {
			continue // the list is atomic, so it replaces the live one
		}
		live, err := objects.read(ctx, kube.Ref{ID: id, Version: "v1", Resource: "serviceaccounts"}, k.client, k.root)
		if err != nil {
			return nil, err
		}
		secrets[account] = kube.PullSecrets(live)
	}
	return secrets, nil
}

// readOnce has the objects that one call has read.
type readOnce map[kube.ID][]byte

// read returns nil for an object that does not exist, or that none of the clients may read.
func (known readOnce) read(ctx context.Context, ref kube.Ref, clients ...*kube.Client) ([]byte, error) {
	if body, isKnown := known[ref.ID]; isKnown {
		return body, nil
	}
	known[ref.ID] = nil
	for _, client := range clients {
		body, err := client.Read(ctx, ref)
		if err == nil {
			known[ref.ID] = body
			return body, nil
		} else if kube.Classify(err) != kube.Forbidden {
			return nil, unreachable(ctx, err)
		}
	}
	return nil, nil
}

// doubtRefusal waits for the DaemonSet controller if a keeper has changed since its pod was refused.
// That is usual on MicroShift, where a new Namespace gets its range of UIDs after the keeper's first write.
func (k *keeping) doubtRefusal(ctx context.Context, p *post) {
	before := p.set
	if p.trouble.State != prefetch.Blocked || before.Metadata.UID == "" {
		return
	}
	now, err := k.client.ReadDaemonSet(ctx, p.Ref())
	if err == nil && before.Status.ObservedGeneration < now.Metadata.Generation {
		p.trouble = prefetch.Finding{State: prefetch.Pulling}
	}
}

func (k *keeping) record(keepers []string) error {
	slices.Sort(keepers)
	if keepers = slices.Compact(keepers); slices.Equal(keepers, k.DaemonSets) {
		return nil
	}
	k.DaemonSets = keepers
	return k.Save(keepers)
}

// lacks returns the worst of each image.
func (k *keeping) lacks(architectures []string, all ...*Images) (lacks []MissingImage) {
	for _, found := range all {
		if found == nil {
			continue
		}
		worst := map[string]prefetch.Finding{}
		for _, group := range k.groups[found] {
			for image := range group.Images {
				if f := k.judge(group, image, architectures, found == k.Next); f.State > worst[image].State {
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
func (k *keeping) judge(group *prefetch.Group, image string, architectures []string, isComing bool) (worst prefetch.Finding) {
	note := func(f prefetch.Finding) {
		if f.State > worst.State {
			worst = f
		}
	}
	served := false
	for _, next := range group.DaemonSets(k.Owner.Site, k.Owner.Bundle, architectures) {
		p := k.posts[next.Namespace+"/"+next.Name]
		if p.homeless && !isComing {
			return prefetch.Finding{}
		}
		note(p.trouble)
		for node, findings := range p.findings {
			served = true
			if !k.isUsable(group, node, image) {
				note(findings[image])
			}
		}
	}
	if !served && worst.State == prefetch.Present && (!group.IsConfined() || !k.isAnyNodeReady()) {
		note(prefetch.Finding{State: prefetch.Failing, Reason: "no node is ready to take it"})
	}
	return worst
}

func (k *keeping) isAnyNodeReady() bool {
	isReady := func(n kube.Node) bool { return n.Ready }
	return k.nodes == nil || slices.ContainsFunc(slices.Collect(maps.Values(k.nodes)), isReady)
}

// isUsable reports whether some keeper has an image on a node in a way that lets the group's pods start offline.
func (k *keeping) isUsable(group *prefetch.Group, node, image string) bool {
	for _, p := range k.posts {
		if f, has := p.findings[node][image]; has && f.State == prefetch.Present && group.MayUsePullsOf(p.Group) {
			return true
		}
	}
	return false
}
