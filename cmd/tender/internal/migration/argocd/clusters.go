package argocd

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/tender-edge/tender/internal/render/variables"
)

// listFleet has a variable for each key of the rows.
func (e *expansion) listFleet(template map[string]any, bySite map[string]row) *fleet {
	vs := e.tree.sites.variables
	owner := strings.Join(slices.Sorted(maps.Keys(bySite)), ",")
	return &fleet{expansion: e, template: template, isClosed: true, variable: func(key string) *variable {
		v := variable{wishes: []string{key[strings.LastIndex(key, ".")+1:], e.node.object.GetName() + "-" + key}}
		v.values = map[string]string{}
		identity := "list " + key + " " + owner
		for _, site := range slices.Sorted(maps.Keys(bySite)) {
			if value, found := bySite[site][key]; found {
				v.values[site] = value
				identity += "\x00" + site + "=" + value
			}
		}
		return vs.declare(identity, textMark, v.orSiteName())
	}}
}

// orSiteName makes a variable the built-in one, if each value is its site's name.
func (v variable) orSiteName() variable {
	for site, value := range v.values {
		if site != value {
			return v
		}
	}
	v.name = variables.SiteName
	return v
}

// clusterFleet returns the fleet of a cluster generator, and the group of all of its sites.
func (e *expansion) clusterFleet(template map[string]any, g *clusterGenerator, r row) (*fleet, group, error) {
	selector, err := metav1.LabelSelectorAsSelector(&g.Selector)
	if err != nil {
		return nil, group{}, &failure{notExpanded, "the selector of a cluster generator is not valid, or is a template"}
	}
	s := e.tree.sites
	all := place{isFleet: true}
	requirements, _ := selector.Requirements()
	if listed := s.listed(); len(listed) > 0 {
		all.members = []string{}
		if len(requirements) == 0 && !s.clusterAt(inCluster, "").isListed {
			listed = append(listed, s.clusterAt(inCluster, ""))
		}
		for _, c := range listed {
			if selector.Matches(labels.Set(c.labels)) {
				all.members = append(all.members, c.site)
			}
		}
		slices.Sort(all.members)
	}
	s.translate(requirements, &all)
	f := &fleet{expansion: e, template: template, constants: r, values: g.Values, variable: s.clusterVariable}
	return f, group{place: all}, nil
}

// translate turns a selector over clusters' labels into one over sites' variables.
func (s *sites) translate(requirements []labels.Requirement, p *place) {
	var parts []string
	for _, r := range requirements {
		if r.Key() == secretTypeLabel {
			continue
		}
		v := s.clusterVariable("metadata.labels." + r.Key())
		p.uses = append(p.uses, v)
		parts = append(parts, strings.Replace(r.String(), r.Key(), s.variables.nameOf(v), 1))
	}
	// Any selector leaves out a cluster with no Secret.
	needsLabel := slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() != secretTypeLabel && r.Operator() != selection.NotIn && r.Operator() != selection.DoesNotExist
	})
	if len(requirements) > 0 && !needsLabel {
		for _, c := range s.clusters {
			if !c.isListed && (p.members != nil || c.server == inClusterServer) {
				parts = append(parts, "name!="+c.site)
			}
		}
	}
	p.selector = strings.Join(parts, ",")
}

// clusterVariable returns the variable for a parameter of the cluster generator, or nil if there is no such parameter.
func (s *sites) clusterVariable(key string) *variable {
	var v variable
	var read func(c *cluster) (string, bool)
	label, isLabel := strings.CutPrefix(key, "metadata.labels.")
	annotation, isAnnotation := strings.CutPrefix(key, "metadata.annotations.")
	switch {
	case strings.Contains(key, "\x00"):
		return nil
	case key == "server":
		return s.variables.declare(key, addressMark, variable{wishes: []string{key}})
	case key == "project":
		return s.variables.declare(key, textMark, variable{wishes: []string{key}})
	case key == "name":
		v.wishes = []string{"cluster"}
		read = func(c *cluster) (string, bool) { return c.name, true }
	case key == "nameNormalized":
		v.wishes = []string{"cluster-normalized"}
		read = func(c *cluster) (string, bool) { return normalize(c.name), true }
	case isLabel:
		v = variable{wishes: []string{label[strings.Index(label, "/")+1:], "label-" + label}, isLabel: true}
		read = func(c *cluster) (string, bool) { return row(c.labels).lookup(label) }
	case isAnnotation:
		v.wishes = []string{annotation[strings.Index(annotation, "/")+1:], "annotation-" + annotation}
		read = func(c *cluster) (string, bool) { return row(c.annotations).lookup(annotation) }
	default:
		return nil
	}
	if listed := s.listed(); len(listed) > 0 {
		v.values = map[string]string{}
		for _, c := range append(listed, s.clusterAt(inCluster, "")) {
			if value, found := read(c); found {
				v.values[c.site] = value
			}
		}
	}
	if !isLabel && !isAnnotation {
		v = v.orSiteName()
	}
	declared := s.variables.declare(key, textMark, v)
	// An Application of another ApplicationSet may have deployed more clusters since.
	declared.values = v.values
	return declared
}

// addressOf returns the token for the server of one site.
func (s *sites) addressOf(site string) string {
	if s.clusterAt(inCluster, "").site == site {
		return inClusterServer
	}
	v := variable{wishes: []string{"server-" + site}, site: site}
	return s.variables.declare("server "+site, addressMark, v).token
}
