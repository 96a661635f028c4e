package render

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// Identity says which object of a cluster a manifest stands for, as far as that is known without the cluster.
type Identity struct {
	// ID has the bundle's namespace if the manifest names none, unless the kind is known to be cluster-scoped.
	apply.ID
	// IsHook is set for a hook, whose name may be its generateName.
	IsHook bool
}

// head is the fields of a manifest that its Identity comes from.
type head struct {
	apiVersion, kind, namespace, name string
	hasHookAnnotation, isLocalConfig  bool
	// clusterKind is the kind that a CRD defines, if that kind is cluster-scoped.
	clusterKind groupKind
}

// text returns the fields that the inventory and the status show.
func (h head) text() string { return h.apiVersion + " " + h.kind + " " + h.namespace + " " + h.name }

const localConfigKey = "config.kubernetes.io/local-config"

type groupKind struct{ group, kind string }

func headOf(d document) head {
	h := head{
		apiVersion:        d.text("apiVersion"),
		kind:              d.text("kind"),
		namespace:         d.metadata("namespace"),
		name:              cmp.Or(d.metadata("name"), d.metadata("generateName")),
		hasHookAnnotation: d.annotation("helm.sh/hook") != "" || d.annotation("argocd.argoproj.io/hook") != "",
		isLocalConfig:     d.annotation(localConfigKey) == "true",
	}
	spec, _ := d.fields["spec"].(map[string]any)
	if h.kind == "CustomResourceDefinition" && spec["scope"] == "Cluster" {
		names, _ := spec["names"].(map[string]any)
		h.clusterKind = groupKind{document{fields: spec}.text("group"), document{fields: names}.text("kind")}
	}
	return h
}

// headOfFilled is headOf after substitution, where the filter json may have left a part of the metadata encoded.
func headOfFilled(d document, data []byte) head {
	metadata, isDecoded := d.fields["metadata"].(map[string]any)
	for _, key := range []string{"name", "namespace", "annotations"} {
		_, isEncoded := metadata[key].(json.RawMessage)
		isDecoded = isDecoded && !isEncoded
	}
	if !isDecoded {
		d = document{}
		_ = json.Unmarshal(data, &d.fields) // it was encoded just before
	}
	return headOf(d)
}

func (t *template) heads() []head {
	heads := make([]head, len(t.objects))
	for i := range t.objects {
		heads[i] = t.objects[i].head
	}
	return heads
}

func renameHeads(heads []head, renames []rename) {
	for _, r := range renames {
		for i := range heads {
			if heads[i].name == string(r.from) {
				heads[i].name = string(r.to)
			}
		}
	}
}

// identify returns the identities of a template's objects, which have the given heads. It leaves out kustomize's local
// config, which no site applies, and so also returns the index of each object that it has kept.
func (t *template) identify(heads []head, namespace string) (identities []Identity, indexes []int) {
	isClusterKind := map[groupKind]bool{}
	for _, h := range heads {
		if h.clusterKind.kind != "" {
			isClusterKind[h.clusterKind] = true
		}
	}
	identities = make([]Identity, 0, len(heads))
	indexes = make([]int, 0, len(heads))
	for i, h := range heads {
		if h.isLocalConfig {
			continue
		}
		id := apply.ID{Kind: h.kind, Namespace: cmp.Or(h.namespace, namespace), Name: h.name}
		if group, _, hasGroup := strings.Cut(h.apiVersion, "/"); hasGroup {
			id.Group = group
		}
		if isClusterKind[groupKind{id.Group, id.Kind}] || kustomize.IsClusterScoped(h.apiVersion, h.kind) {
			id.Namespace = ""
		}
		identities = append(identities, Identity{id, h.hasHookAnnotation && isHook(t.objects[i].Manifest)})
		indexes = append(indexes, i)
	}
	return identities, indexes
}

// isHook asks the engine, because some values of the annotations for hooks leave an object an ordinary one.
func isHook(m apply.Manifest) bool {
	ordinary, _ := apply.IDs([]apply.Manifest{m}, "") // a manifest with no ordinary object may be an error
	return len(ordinary) == 0
}
