package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
)

const (
	pruneKey = "tender/prune"
	flux     = "kustomize.toolkit.fluxcd.io/"
	argo     = "argocd.argoproj.io/"
)

// marks are the labels and annotations of a manifest or a live object.
type marks struct {
	labels, annotations map[string]string
}

// says reports whether the label or the annotation has the value, in any case.
func (m marks) says(key, value string) bool {
	return strings.EqualFold(m.annotations[key], value) || strings.EqualFold(m.labels[key], value)
}

// list reads an annotation that is a comma list.
func (m marks) list(key string) []string {
	var items []string
	for item := range strings.SplitSeq(m.annotations[key], ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (m marks) syncOption(option string) bool {
	return slices.Contains(m.list(argo+"sync-options"), option)
}

func (o *Object) readOptions(m marks) error {
	if m.annotations["config.kubernetes.io/local-config"] == "true" {
		return errNeverApplied
	}
	for _, set := range []map[string]string{m.labels, m.annotations} {
		if value, ok := set[pruneKey]; ok && !strings.EqualFold(value, "enabled") && !strings.EqualFold(value, "disabled") {
			return invalid(fmt.Sprintf("%s is %q", pruneKey, value), "write enabled or disabled")
		}
	}
	return nil
}

// Protection is what stands between an unwanted object and its deletion.
type Protection int

// The protections.
const (
	// Unprotected objects are deleted.
	Unprotected Protection = iota
	// Confirm holds an object until a person agrees.
	Confirm
	// Never holds an object whatever anyone says.
	Never
	// Abandon leaves an object in place, and gives it up.
	Abandon
)

// Deleting one of these takes data, or other people's objects, with it.
var preciousKinds = []string{"Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition.apiextensions.k8s.io"}

var systemNamespaces = []string{"default", "kube-system", "kube-public", "kube-node-lease"}

var keepMarks = [][2]string{
	{pruneKey, "disabled"},
	{flux + "prune", "disabled"},
	{"cli-utils.sigs.k8s.io/on-remove", "keep"},
	{"client.lifecycle.config.k8s.io/deletion", "detach"},
	{"helm.sh/resource-policy", "keep"},
}

// Protect reads from the live object, where a person on site can set it, why it
// must not be pruned.
func Protect(live *kube.Live) (Protection, string) {
	m := marks{live.Labels, live.Annotations}
	for _, mark := range keepMarks {
		if m.says(mark[0], mark[1]) {
			return Abandon, fmt.Sprintf("it has %s: %s", mark[0], mark[1])
		}
	}
	kind := live.ID.GroupKind().String()
	_, annotated := m.annotations[pruneKey]
	switch {
	case m.syncOption("Prune=false"):
		return Abandon, "it has Prune=false"
	case kind == "Namespace" && slices.Contains(systemNamespaces, live.ID.Name):
		return Abandon, "it is a system Namespace"
	case m.says(flux+"reconcile", "disabled"), m.says(flux+"ssa", "ignore"):
		return Never, "reconciling is turned off for it"
	case m.says(pruneKey, "enabled"):
		return Unprotected, ""
	case annotated || m.labels[pruneKey] != "":
		return Confirm, "its " + pruneKey + " is neither enabled nor disabled"
	case m.syncOption("Prune=confirm"):
		return Confirm, "it has Prune=confirm"
	case slices.Contains(preciousKinds, kind):
		return Confirm, "deleting a " + live.ID.Kind + " takes what it holds with it"
	default:
		return Unprotected, ""
	}
}
