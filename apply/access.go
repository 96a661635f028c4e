package apply

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/prune"
)

const rbacGroup = "rbac.authorization.k8s.io"

// ownAccess is the account, Namespace, bindings and roles that the syncing users work with.
type ownAccess struct {
	// needed has the objects that they need, and searched those that were asked about.
	needed, searched map[kube.ID]bool
	// failure is a request that failed, after which needed may be incomplete.
	failure error
}

func mayGrantAccess(id kube.ID) bool {
	return id.Group == rbacGroup || (id.Group == "" && (id.Kind == "ServiceAccount" || id.Kind == "Namespace"))
}

// of says whether the syncing users need an object. With a nil ownAccess, nobody has asked yet.
func (a *ownAccess) of(id kube.ID) prune.Fact {
	switch {
	case !mayGrantAccess(id):
		return prune.Fact{Answer: prune.No}
	case a == nil, !a.searched[id]:
		return notAsked
	case a.needed[id]:
		return prune.Fact{Answer: prune.Yes}
	case a.failure != nil:
		return prune.Fact{Answer: prune.Unknown, Reason: a.failure.Error()}
	default:
		return prune.Fact{Answer: prune.No}
	}
}

// findOwnAccess returns an error only if the API server is down.
func findOwnAccess(ctx context.Context, r *run, candidates []*item) (*ownAccess, error) {
	a := &ownAccess{needed: map[kube.ID]bool{}, searched: map[kube.ID]bool{}}
	for _, it := range candidates {
		a.searched[it.ref().ID] = true
	}
	if !slices.ContainsFunc(candidates, func(it *item) bool { return mayGrantAccess(it.ref().ID) }) {
		return a, nil
	}
	clients := []*kube.Client{r.root}
	if r.client.User != r.root.User {
		clients = append(clients, r.client)
	}
	for _, client := range clients {
		user, err := client.WhoAmI(ctx)
		if err == nil && !slices.Contains(user.Groups, "system:masters") {
			err = a.addUser(ctx, r, user, candidates)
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

func (a *ownAccess) addUser(ctx context.Context, r *run, user kube.User, candidates []*item) error {
	if account, ok := user.Account(); ok {
		a.needed[account] = true
		a.needed[kube.NamespaceRef(account.Namespace).ID] = true
	}
	if !slices.ContainsFunc(candidates, func(it *item) bool { return it.entry.Group == rbacGroup }) {
		return nil
	}
	add := func(binding, role kube.ID) {
		a.needed[binding], a.needed[role] = true, true
	}
	// The binding to a stale role may be in another bundle, or in none.
	for _, kind := range []kube.Ref{kube.RoleBindings(), kube.ClusterRoleBindings()} {
		err := r.root.ListGrants(ctx, kind, user, add)
		if kube.Classify(err) == kube.Forbidden {
			err = readOwnGrants(ctx, r, kind, user, add)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readOwnGrants reads the bundle's bindings one by one, for a user who may not list all bindings.
func readOwnGrants(ctx context.Context, r *run, kind kube.Ref, user kube.User, add func(binding, role kube.ID)) error {
	for _, it := range slices.Concat(r.wanted, r.stale) {
		if it.ref().GroupKind() != kind.GroupKind() {
			continue
		}
		if err := r.root.ReadGrant(ctx, it.ref(), user, add); err != nil {
			return err
		}
	}
	return nil
}
