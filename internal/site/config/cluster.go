package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/store"
)

// Cluster is a cluster that bundles can be applied to.
type Cluster struct {
	// Name is "" for the site's own cluster, which the top-level kubeconfig names.
	Name string
	kubeconfig.Choice
}

// Cluster returns the cluster of that name, and whether the config has it.
func (c *Config) Cluster(name string) (Cluster, bool) { return c.clusterSet().get(name) }

// Clusters returns the site's own cluster, and then the others by name.
func (c *Config) Clusters() (all []Cluster) {
	for _, name := range append([]string{""}, c.clusterSet().names()...) {
		cluster, _ := c.Cluster(name)
		all = append(all, cluster)
	}
	return all
}

// clusterSet is the clusters that a bundle may name.
type clusterSet struct {
	defaultKubeconfig string
	listed            map[string]kubeconfig.Choice
	// acceptsAny is set in a preview for a site whose config is not known.
	acceptsAny bool
}

func (c *Config) clusterSet() clusterSet {
	return clusterSet{defaultKubeconfig: c.Kubeconfig, listed: c.clusters}
}

func (s clusterSet) names() []string { return slices.Sorted(maps.Keys(s.listed)) }

func (s clusterSet) get(name string) (Cluster, bool) {
	choice, isListed := s.listed[name]
	choice.Path = cmp.Or(choice.Path, s.defaultKubeconfig)
	return Cluster{name, choice}, isListed || name == ""
}

// assign fills in the kubeconfig and context of the cluster that a bundle names.
func (s clusterSet) assign(b *Bundle) error {
	name := b.Cluster.Name
	if name == store.OwnCluster {
		name = ""
	}
	cluster, isKnown := s.get(name)
	if !isKnown && !s.acceptsAny {
		names := strings.Join(append([]string{store.OwnCluster}, s.names()...), ", ")
		return b.invalid("uses the cluster "+name+", which the site's config does not define",
			"add "+name+" under clusters in the config, or set the bundle's cluster to one of: "+names)
	}
	b.Cluster = cluster
	return nil
}

func clusterFields(choice *kubeconfig.Choice, files *fileReader) decode.Fields {
	return decode.Fields{
		"kubeconfig": files.path(&choice.Path),
		"context":    decode.String(&choice.Context),
	}
}

func setClusters(target *map[string]kubeconfig.Choice, files *fileReader) decode.Setter {
	return func(what string, node *yaml.Node) error {
		*target = map[string]kubeconfig.Choice{}
		return decode.Pairs(what, node, func(key, value *yaml.Node) error {
			choice, err := parseCluster(key, value, files)
			(*target)[key.Value] = choice
			return err
		})
	}
}

func parseCluster(key, value *yaml.Node, files *fileReader) (kubeconfig.Choice, error) {
	var choice kubeconfig.Choice
	name := key.Value
	if name == store.OwnCluster {
		message := "the cluster name " + name + " is reserved for the cluster of the top-level kubeconfig"
		return choice, decode.Refuse(key, message, "give this cluster another name")
	}
	if !dnsLabelPattern.MatchString(name) {
		return choice, decode.Refuse(key, fmt.Sprintf("a cluster cannot be named %.80q", name), "use "+dnsLabelRule)
	}
	if err := decode.Mapping("the cluster "+name, value, clusterFields(&choice, files)); err != nil {
		return choice, err
	}
	if choice == (kubeconfig.Choice{}) {
		const hint = "set kubeconfig, context, or both"
		return choice, decode.Refuse(key, "the cluster "+name+" has no kubeconfig and no context", hint)
	}
	return choice, nil
}
