package view

import (
	"cmp"
	"slices"

	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// ClusterRecordName returns the name under which the store has a cluster. The config calls the box's own cluster "".
func ClusterRecordName(cluster string) string { return cmp.Or(cluster, store.OwnCluster) }

// IsSameCluster reports whether two names are for one cluster. That takes both the address and the UID:
// clones of a disk have one UID, and clusters behind proxies may have one address.
func (s *Site) IsSameCluster(name, other string) bool {
	if name == other {
		return true
	}
	// A cluster with no readable record was never reached, and so is not known to be any other.
	one, _ := s.env.Store.Cluster(ClusterRecordName(name))
	two, _ := s.env.Store.Cluster(ClusterRecordName(other))
	return one.Server != "" && one == two
}

// IsInCluster reports whether a bundle has objects in a cluster, or is to have.
func (s *Site) IsInCluster(cluster, bundle string) bool {
	b := s.Bundle(bundle)
	if b != nil && s.IsSameCluster(cluster, b.Settings().Cluster.Name) {
		return true
	}
	state := s.State(bundle)
	return (b == nil || policy.HasObjects(state)) && s.IsSameCluster(cluster, state.ClusterName)
}

// InCluster returns those of the bundles that are in a cluster.
func (s *Site) InCluster(cluster string, bundles []string) []string {
	return slices.DeleteFunc(slices.Clone(bundles), func(name string) bool { return !s.IsInCluster(cluster, name) })
}

// ClusterOf returns the cluster of a configured bundle, or that in which an orphan was left.
// An orphan never falls back to the box's own cluster.
func (s *Site) ClusterOf(bundle string) string {
	if b := s.Bundle(bundle); b != nil {
		return b.Settings().Cluster.Name
	}
	name := s.State(bundle).ClusterName
	if _, isConfigured := s.Config().Cluster(name); isConfigured {
		return name
	}
	for _, c := range s.Config().Clusters() {
		if s.IsSameCluster(name, c.Name) {
			return c.Name // the cluster has been renamed
		}
	}
	return name
}
