package apply

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/prune"
)

const rbacGroup = "rbac.authorization.k8s.io"

// ownRBAC is the account, Namespace, bindings and roles that tender's own user and the request's user need.
type ownRBAC struct {
	// needed has the objects that those users need, and searched the objects that were checked.
	needed, searched map[kube.ID]bool
	// failure is a request that failed, after which needed may be incomplete.
	failure error
}

func mayGrantAccess(id kube.ID) bool {
	return id.Group == rbacGroup || (id.Group == "" && (id.Kind == "ServiceAccount" || id.Kind == "Namespace"))
}

// isNeeded says whether one of the users needs an object. A nil ownRBAC means that nothing has been checked yet.
func (a *ownRBAC) isNeeded(id kube.ID) prune.Fact {
	switch {
	case !mayGrantAccess(id):
		return prune.Fact{Answer: prune.No}
	case a == nil, !a.searched[id]:
		return notChecked
	case a.needed[id]:
		return prune.Fact{Answer: prune.Yes}
	case a.failure != nil:
		return prune.Fact{Answer: prune.Unknown, Reason: a.failure.Error()}
	default:
		return prune.Fact{Answer: prune.No}
	}
}

// findOwnRBAC returns an error only if the API server is down.
func findOwnRBAC(ctx context.Context, c *call, set *workset, candidates []*item) (*ownRBAC, error) {
	a := &ownRBAC{needed: map[kube.ID]bool{}, searched: map[kube.ID]bool{}}
	for _, it := range candidates {
		a.searched[it.ref().ID] = true
	}
	if !slices.ContainsFunc(candidates, func(it *item) bool { return mayGrantAccess(it.ref().ID) }) {
		return a, nil
	}
	bundle := slices.Concat(set.wanted, set.stale)
	clients := []*kube.Client{c.root}
	if c.client.User != c.root.User {
		clients = append(clients, c.client)
	}
	for _, client := range clients {
		user, err := client.WhoAmI(ctx)
		if err == nil && !slices.Contains(user.Groups, "system:masters") {
			err = a.addUser(ctx, c.root, user, candidates, bundle)
		}
		if kube.Classify(err) == kube.Down {
			return nil, unreachable(ctx, err)
		}
		if err != nil {
			a.failure = err
		}
	}
	return a, nil
}

func (a *ownRBAC) addUser(ctx context.Context, root *kube.Client, user kube.User, candidates, bundle []*item) error {
	if account, ok := user.Account(); ok {
		a.needed[account] = true
		a.needed[kube.NamespaceRef(account.Namespace).ID] = true
	}
	if !slices.ContainsFunc(candidates, func(it *item) bool { return it.entry.Group == rbacGroup }) {
		return nil
	}
	add := func(binding, role kube.ID) {
		a.needed[binding] = true
		a.needed[role] = true
	}
	// The binding to a stale role may be in another bundle, or in none.
	for _, kind := range []kube.Ref{kube.RoleBindings(), kube.ClusterRoleBindings()} {
		err := root.ListGrants(ctx, kind, user, add)
		if kube.Classify(err) == kube.Forbidden {
			err = readGrants(ctx, root, kind, bundle, user, add)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readGrants reads the bundle's bindings one by one, for a user who may not list all bindings.
func readGrants(
	ctx context.Context, root *kube.Client, kind kube.Ref, bundle []*item, user kube.User,
	add func(binding, role kube.ID),
) error {
	for _, it := range bundle {
		if it.ref().GroupKind() != kind.GroupKind() {
			continue
		}
		if err := root.ReadGrant(ctx, it.ref(), user, add); err != nil {
			return err
		}
	}
	return nil
}
