package argocd

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/sops"
)

const (
	inClusterName   = "in-cluster"
	inClusterServer = "https://kubernetes.default.svc"
)

// place is where a bundle goes: one cluster, by its server or its name, or else the sites of an ApplicationSet.
type place struct {
	server, name string

	isFleet bool
	// selector is empty for all sites. members is nil if the input does not list the clusters.
	selector string
	members  []string
	// uses are the variables in the selector.
	uses []*variable
}

var inCluster = place{server: inClusterServer}

func (p place) isInCluster() bool {
	if p.server == "" {
		return !p.isFleet && cmp.Or(p.name, inClusterName) == inClusterName
	}
	return strings.TrimSuffix(p.server, "/") == inClusterServer
}

// cluster is what may be written down of one of Argo CD's clusters. server is only compared.
type cluster struct {
	site, name, server  string
	labels, annotations map[string]string
	// isListed says that the cluster has a Secret. Other clusters are known from destinations.
	isListed bool
	// hasMadeUpName says that nothing in the input names the cluster.
	hasMadeUpName bool
}

// sites gives each cluster a site's name.
type sites struct {
	clusters []*cluster
	names    migration.Names
	// hasUnread says that a cluster's Secret is encrypted, so that clusters is not complete.
	hasUnread bool
	variables *variableSet
}

func newSites() *sites { return &sites{names: migration.Names{"": true}, variables: newVariableSet()} }

// addCluster ignores any object that is not the Secret of a cluster.
func (s *sites) addCluster(o render.Object) {
	if o.GetKind() != "Secret" || o.GetLabels()[secretTypeLabel] != "cluster" {
		return
	}
	read := func(key string) string {
		plain, _, _ := unstructured.NestedString(o.Object, "stringData", key)
		encoded, _, _ := unstructured.NestedString(o.Object, "data", key)
		decoded, _ := base64.StdEncoding.DecodeString(encoded) // An encrypted value gives nothing.
		return cmp.Or(plain, string(decoded))
	}
	name, server := read("name"), strings.TrimSuffix(read("server"), "/")
	if _, isEncrypted := o.Object["sops"]; name == "" || (isEncrypted && strings.Contains(name+server, sops.Mark)) {
		s.hasUnread = true
		return
	}
	at := slices.IndexFunc(s.clusters, func(c *cluster) bool { return c.name == name && c.isListed })
	if at >= 0 {
		return
	}
	c := &cluster{name: name, server: server, labels: o.GetLabels(), annotations: o.GetAnnotations(), isListed: true}
	// This annotation has a copy of the whole Secret.
	delete(c.annotations, "kubectl.kubernetes.io/last-applied-configuration")
	// A destination may have named the cluster before its Secret was found.
	s.clusters = slices.DeleteFunc(s.clusters, func(old *cluster) bool {
		isSame := !old.isListed && (old.name == name || old.server == server)
		if isSame {
			delete(s.names, old.site)
		}
		return isSame
	})
	c.site = s.names.Take(name, "cluster")
	s.clusters = append(s.clusters, c)
}

// listed returns the clusters that have a Secret, or nil if they are not all known.
func (s *sites) listed() []*cluster {
	if s.hasUnread {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.clusters), func(c *cluster) bool { return !c.isListed })
}

// clusterAt returns the cluster of a destination. hint names a cluster that is known only by its server.
func (s *sites) clusterAt(p place, hint string) *cluster {
	if p.isInCluster() {
		p = inCluster
		hint = inClusterName
	}
	server := strings.TrimSuffix(p.server, "/")
	for _, c := range s.clusters {
		isSame := (server == "" && c.name == p.name) || (server != "" && c.server == server)
		if isSame || (server != "" && s.variables.siteOfAddress(server) == c.site) {
			return c
		}
	}
	c := &cluster{name: p.name, server: server, hasMadeUpName: p.name+hint == ""}
	if p.isInCluster() {
		c.name = inClusterName
	}
	if address, err := url.Parse(server); err == nil {
		hint = cmp.Or(hint, address.Hostname())
	}
	c.site = s.names.Take(cmp.Or(p.name, hint, "cluster"))
	s.clusters = append(s.clusters, c)
	return c
}

// keyOf is equal for two places that are the same.
func (s *sites) keyOf(p place) string {
	if p.isFleet {
		return "fleet " + p.selector
	}
	c := s.clusterAt(p, "")
	return cmp.Or(c.server, c.name)
}

// membersOf returns nil if the sites are not known.
func (s *sites) membersOf(p place) []string {
	if p.isFleet {
		return p.members
	}
	return []string{s.clusterAt(p, "").site}
}

// assign gives the bundles their selectors, unless they all go to one cluster.
func (s *sites) assign(drafts []*draft) (notes []migration.Note) {
	isElsewhere := func(d *draft) bool { return d.place.isFleet || s.keyOf(d.place) != s.keyOf(drafts[0].place) }
	if !slices.ContainsFunc(drafts, isElsewhere) {
		return nil
	}
	for _, d := range drafts {
		members := s.membersOf(d.place)
		d.Selector = d.place.selector
		if !d.place.isFleet {
			d.Selector = selectorOfSites(members)
		}
		for _, c := range s.clusters {
			if _, isKnown := s.variables.bySite[c.site]; isKnown || !slices.Contains(members, c.site) {
				continue
			}
			s.variables.bySite[c.site] = map[string]string{}
			if c.hasMadeUpName {
				detail := "the site at " + migration.WithoutLogin(c.server) + " must have the name " + c.site
				notes = append(notes, migration.Note{Cause: siteSetup, Object: d.id, Detail: detail})
			}
		}
	}
	return notes
}

func selectorOfSites(names []string) string {
	if len(names) == 1 {
		return "name=" + names[0]
	}
	return "name in (" + strings.Join(names, ", ") + ")"
}

// covers reports whether every site that gets the bundle inner also gets outer.
func (s *sites) covers(outer, inner *draft) bool {
	requirements, _ := labels.ParseToRequirements(outer.Selector) // The selector was made here.
	isImplied := !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		own, _ := labels.ParseToRequirements(inner.Selector)
		return !slices.ContainsFunc(own, r.Equal)
	})
	members := s.membersOf(inner.place)
	return isImplied || (members != nil && !slices.ContainsFunc(members, func(site string) bool {
		return !slices.Contains(s.membersOf(outer.place), site)
	}))
}
