package apply

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Lease is a Lease of the API group coordination.k8s.io, with the times that tell whether it has expired.
type Lease = kube.Lease

// LeaseQuery selects Leases.
type LeaseQuery struct {
	Namespaces []string
	// Selector is a label selector.
	Selector string
	// As, if set, is the user to impersonate where the Engine's own user may not list Leases.
	As string
}

// LeaseList is the answer to a LeaseQuery.
type LeaseList struct {
	Leases []Lease
	// Forbidden are the namespaces for which the API server has refused to list Leases.
	Forbidden []string
}

// Leases lists Leases. With an error, the list has the Leases of the namespaces that were read before it.
func (e *Engine) Leases(ctx context.Context, query LeaseQuery) (list LeaseList, _ error) {
	if len(query.Namespaces) > 1 {
		// One request is enough for a user who may list the whole cluster.
		all, err := e.conn.client.Leases(ctx, "", query.Selector)
		if !isRefused(err) {
			isElsewhere := func(lease Lease) bool { return !slices.Contains(query.Namespaces, lease.Namespace) }
			return LeaseList{Leases: slices.DeleteFunc(all, isElsewhere)}, err
		}
	}
	impersonating := *e.conn.client
	impersonating.User = query.As
	for _, namespace := range query.Namespaces {
		found, err := e.conn.client.Leases(ctx, namespace, query.Selector)
		if isRefused(err) && query.As != "" {
			found, err = impersonating.Leases(ctx, namespace, query.Selector)
		}
		list.Leases = append(list.Leases, found...)
		if isRefused(err) {
			list.Forbidden = append(list.Forbidden, namespace)
		} else if err != nil {
			return list, err
		}
	}
	return list, nil
}

// isRefused reports whether RBAC, or a proxy in front of the API server, has said no to a read.
func isRefused(err error) bool {
	fault := kube.Classify(err)
	return fault == kube.Forbidden || fault == kube.Denied
}
