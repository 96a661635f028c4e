// Package prefetch shapes the DaemonSets that bring images to nodes and keep them there. It is pure.
//
// The kubelet collects every image that no container uses, and under disk pressure it
// first removes the containers of pods that have ended. So each image gets a container
// that runs, and does nothing. Nothing from the image itself is run.
package prefetch

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/images"
)

const (
	// Label has a keeper's name, on each of its objects and pods.
	Label = "tender/keeper"
	// CriticalPriority is the priority class of the pods that the kubelet never evicts.
	CriticalPriority = "system-node-critical"
	archLabel        = "kubernetes.io/arch"
	osLabel          = "kubernetes.io/os"
)

// pod is what a keeper takes over from the spec of a workload.
type pod struct {
	NodeName     string
	NodeSelector map[string]string
	Affinity     struct {
		NodeAffinity struct {
			Required json.RawMessage `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		}
	}
	Tolerations        []toleration
	HostNetwork        bool
	ImagePullSecrets   []SecretRef
	ServiceAccountName string
}

type toleration struct {
	Key      string `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    string `json:"value,omitempty"`
	Effect   string `json:"effect,omitempty"`
}

// SecretRef names a pull secret.
type SecretRef struct {
	Name string `json:"name"`
}

// place is where pods may run.
type place struct {
	Namespace, NodeName string
	Selector            map[string]string
	Affinity            json.RawMessage
}

// Group is the images that are needed in one place, by pods with the same pull secrets. From Kubernetes 1.35,
// a pod cannot start offline from an image that was pulled with a secret that the pod does not have.
//
// Its JSON names its keepers. A change to it replaces them on every site, and needs room for both meanwhile.
type Group struct {
	place
	// Images tells of each whether all its users forbid a pull.
	Images      map[string]bool
	Tolerations []toleration
	HostNetwork bool
	// Secrets are the pull secrets. Accounts are those of the pods, if they have no secret at all.
	Secrets, Accounts []string
	// Anonymous says that the Namespace's default account has pull secrets, which the keeper must not get.
	Anonymous bool `json:",omitempty"`
}

// Uses are the images of one release, each with the pod that names it.
type Uses []use

type use struct {
	namespace, image string
	neverPulls       bool
	pod
}

// Add takes in one use, by an object in namespace.
func (all *Uses) Add(namespace string, u images.Use) {
	var p pod
	spec, _ := json.Marshal(u.Pod) // it was JSON
	_ = json.Unmarshal(spec, &p)   // the server tells of a field of another type
	if p.NodeSelector[osLabel] != "windows" {
		*all = append(*all, use{namespace, u.Image, u.Policy == "Never", p})
	}
}

// Account is a ServiceAccount.
type Account struct{ Namespace, Name string }

func (u use) account() Account { return Account{u.namespace, cmp.Or(u.ServiceAccountName, "default")} }

// Accounts returns those whose pull secrets Groups needs to know.
func (all Uses) Accounts() (accounts []Account) {
	for _, u := range all {
		for _, account := range []Account{u.account(), {u.namespace, "default"}} {
			if len(u.ImagePullSecrets) == 0 && !slices.Contains(accounts, account) {
				accounts = append(accounts, account)
			}
		}
	}
	return accounts
}

// secrets returns the pod's own pull secrets, or else its account's, as the API server does.
func (u use) secrets(ofAccounts map[Account][]string) (names []string) {
	for _, secret := range u.ImagePullSecrets {
		names = InsertSorted(names, secret.Name)
	}
	if len(u.ImagePullSecrets) == 0 {
		for _, name := range ofAccounts[u.account()] {
			names = InsertSorted(names, name)
		}
	}
	return names
}

// Groups returns as few as can be, since each costs a pod on each node. Their order is fixed.
func (all Uses) Groups(secretsOfAccounts map[Account][]string) (sorted []*Group) {
	groups := map[string]*Group{}
	for _, u := range all {
		where := place{u.namespace, u.NodeName, map[string]string{}, u.Affinity.NodeAffinity.Required}
		maps.Copy(where.Selector, u.NodeSelector)
		delete(where.Selector, osLabel)
		empty := &Group{place: where, Images: map[string]bool{}, Secrets: u.secrets(secretsOfAccounts)}
		empty.Anonymous = empty.Secrets == nil && len(secretsOfAccounts[Account{u.namespace, "default"}]) > 0
		key, _ := json.Marshal(empty) // it was JSON
		groups[string(key)] = cmp.Or(groups[string(key)], empty)
		groups[string(key)].add(u)
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		sorted = append(sorted, groups[key])
	}
	return sorted
}

func (g *Group) add(u use) {
	never, known := g.Images[u.image]
	g.Images[u.image] = u.neverPulls && (never || !known)
	g.HostNetwork = g.HostNetwork || u.HostNetwork
	for _, t := range u.Tolerations {
		if !slices.Contains(g.Tolerations, t) {
			g.Tolerations = append(g.Tolerations, t)
		}
	}
	if g.Secrets == nil && len(u.ImagePullSecrets) == 0 {
		g.Accounts = InsertSorted(g.Accounts, u.account().Name)
	}
}

// MayUsePullsOf reports whether the kubelet lets the group's pods use what the other's keeper has pulled.
func (g *Group) MayUsePullsOf(other *Group) bool {
	return other.Secrets == nil || (g.Namespace == other.Namespace && slices.Equal(g.Secrets, other.Secrets))
}

// InsertSorted adds a name to a sorted set.
func InsertSorted(set []string, name string) []string {
	if i, found := slices.BinarySearch(set, name); !found && name != "" {
		return slices.Insert(set, i, name)
	}
	return set
}

// IsConfined reports whether only some nodes will do, so perhaps none.
func (g *Group) IsConfined() bool {
	return g.NodeName != "" || len(g.Selector) > 0 || g.Affinity != nil
}

// DaemonSet is a Group on the nodes of one architecture.
type DaemonSet struct {
	*Group
	Name, Architecture string
	// User is what UserIn returns for its Namespace.
	User int64
}

// DaemonSets returns the group's, for nodes of those architectures. Releases that need the same share them.
func (g *Group) DaemonSets(site, bundle string, architectures []string) (all []DaemonSet) {
	content, _ := json.Marshal(g) // it was JSON
	for _, architecture := range architectures {
		if only := g.Selector[archLabel]; only == "" || only == architecture {
			sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s %s %s", site, bundle, architecture, content))
			name := fmt.Sprintf("tender-images-%s-%.5x", strings.TrimRight(fmt.Sprintf("%.30s", bundle), "-"), sum)
			all = append(all, DaemonSet{Group: g, Name: name, Architecture: architecture})
		}
	}
	return all
}

// Containers returns its images by the names of their containers.
func (k DaemonSet) Containers() map[string]string {
	all := map[string]string{}
	for i, image := range slices.Sorted(maps.Keys(k.Images)) {
		all[fmt.Sprint("image-", i)] = image
	}
	return all
}
