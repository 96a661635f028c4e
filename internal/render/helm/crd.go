package helm

import (
	"strings"

	"github.com/tender-edge/tender/internal/base/text"
)

// crds returns the CRDs that `helm install` would create before it renders.
func (c Chart) crds() (all []crd) {
	c.each(func(name string, content []byte) {
		if strings.Contains("/"+name, "/crds/") && !strings.Contains("/"+name, "/templates/") {
			all = append(all, crdsIn(content)...)
		}
	})
	return all
}

// crd is the part of a CustomResourceDefinition's spec that discovery shows.
type crd struct {
	Group, Scope string
	Names        struct{ Kind, Plural string }
	Versions     []struct {
		Name   string
		Served bool
	}
}

func (c crd) definesSameKind(other crd) bool { return c.Group == other.Group && c.Names == other.Names }

func crdsIn(raw []byte) (all []crd) {
	data, _ := text.Decode(raw) // the render reports a damaged file
	next := text.Documents(data)
	for {
		node, bad := next()
		if node == nil || bad != nil {
			return all
		}
		var object struct {
			Kind string
			Spec crd
		}
		if node.Decode(&object) == nil && object.Kind == "CustomResourceDefinition" {
			all = append(all, object.Spec)
		}
	}
}
