package prefetch

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// DaemonSet is the prefetch DaemonSet of one Group, for the nodes of one architecture.
type DaemonSet struct {
	*Group
	Name, Architecture string
	// User is the result of UserIn for the DaemonSet's Namespace. The caller sets it.
	User int64
}

// DaemonSets returns the group's DaemonSets for nodes of the given architectures. Each name is a hash of the group,
// so that two releases which need the same images share a DaemonSet.
func (g *Group) DaemonSets(site, bundle string, architectures []string) []DaemonSet {
	content, _ := json.Marshal(g) // A Group holds only JSON values.
	shortName := strings.TrimRight(fmt.Sprintf("%.30s", bundle), "-")
	var all []DaemonSet
	for _, architecture := range architectures {
		if only := g.Selector[archLabel]; only != "" && only != architecture {
			continue
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s %s %s", site, bundle, architecture, content))
		name := fmt.Sprintf("tender-images-%s-%.5x", shortName, sum)
		all = append(all, DaemonSet{Group: g, Name: name, Architecture: architecture})
	}
	return all
}

// Containers returns the DaemonSet's images, by the names of their containers.
func (d DaemonSet) Containers() map[string]string {
	all := map[string]string{}
	for i, image := range slices.Sorted(maps.Keys(d.Images)) {
		all[fmt.Sprint("image-", i)] = image
	}
	return all
}

// Ref refers to the DaemonSet in the cluster.
func (d DaemonSet) Ref() kube.Ref { return DaemonSetRef(d.Namespace, d.Name) }

// DaemonSetRef refers to a prefetch DaemonSet.
func DaemonSetRef(namespace, name string) kube.Ref {
	id := kube.ID{Group: "apps", Kind: "DaemonSet", Namespace: namespace, Name: name}
	return kube.Ref{ID: id, Version: "v1", Resource: "daemonsets"}
}

// ConfigMapRef refers to the ConfigMap that holds the program of the DaemonSet with the same name.
// The ConfigMap owns the DaemonSet and its Secrets, so deleting the ConfigMap deletes them all.
func ConfigMapRef(namespace, name string) kube.Ref {
	id := kube.ID{Kind: "ConfigMap", Namespace: namespace, Name: name}
	return kube.Ref{ID: id, Version: "v1", Resource: "configmaps"}
}

func secretRef(namespace, name string) kube.Ref {
	id := kube.ID{Kind: "Secret", Namespace: namespace, Name: name}
	return kube.Ref{ID: id, Version: "v1", Resource: "secrets"}
}
