package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/store"
)

// Cluster is one that bundles go to.
type Cluster struct {
	// Name is "" for the box's own.
	Name string
	kubeconfig.Choice
}

// Cluster returns the one of a name, and whether the config has it.
func (c *Config) Cluster(name string) (Cluster, bool) {
	choice, isListed := c.clusters[name]
	choice.Path = cmp.Or(choice.Path, c.Kubeconfig)
	return Cluster{name, choice}, isListed || name == ""
}

// Clusters returns the box's own, and then the others by name.
func (c *Config) Clusters() (all []Cluster) {
	for _, name := range append([]string{""}, slices.Sorted(maps.Keys(c.clusters))...) {
		cluster, _ := c.Cluster(name)
		all = append(all, cluster)
	}
	return all
}

func (d *decoder) clusters(c *Config) setter {
	return func(what string, node *yaml.Node) error {
		c.clusters = map[string]kubeconfig.Choice{}
		return d.pairs(what, node, 0, func(key, value *yaml.Node) error {
			var choice kubeconfig.Choice
			err := d.mapping("the cluster "+key.Value, value, d.clusterFields(&choice))
			c.clusters[key.Value] = choice
			switch {
			case key.Value == store.OwnCluster:
				return d.fail(key, store.OwnCluster+" is the cluster of the top-level kubeconfig", "give this one another name")
			case !labelPattern.MatchString(key.Value):
				return d.fail(key, fmt.Sprintf("a cluster cannot be named %.80q", key.Value), "use "+labelRule)
			case err == nil && choice == kubeconfig.Choice{}:
				return d.fail(key, "the cluster "+key.Value+" has no kubeconfig and no context", "set one of them, or both")
			default:
				return err
			}
		})
	}
}

func (d *decoder) clusterFields(choice *kubeconfig.Choice) fields {
	return fields{"kubeconfig": d.path(&choice.Path), "context": d.text(&choice.Context)}
}

// place finds the cluster that a bundle names.
func (c *draft) place(b *Bundle) error {
	if b.Cluster.Name == store.OwnCluster {
		b.Cluster.Name = ""
	}
	var isListed bool
	if b.Cluster, isListed = c.Cluster(b.Cluster.Name); isListed || c.anyCluster {
		return nil
	}
	names := append([]string{store.OwnCluster}, slices.Sorted(maps.Keys(c.clusters))...)
	return b.fail("is for the cluster "+b.Cluster.Name+", which is not under clusters", "add it there, or name one of: "+strings.Join(names, ", "))
}
