package helm

import (
	"path"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/text"
)

// builtInSchema matches the drafts that are built into Helm.
var builtInSchema = lazy.Regexp(`^https?://json-schema\.org/(draft-0[467]/|draft/20(19-09|20-12)/)?schema#?$`)

// hasExternalSchema reports whether Helm would fetch a URL or open another file to validate the values.
func (c Chart) hasExternalSchema() (found bool) {
	c.each(func(name string, content []byte) {
		if path.Base(name) == "values.schema.json" {
			root, bad := text.JSONStream(content)()
			found = found || bad != nil || (root != nil && hasExternalRef(root))
		}
	})
	return found
}

func hasExternalRef(node *yaml.Node) bool {
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i].Value, node.Content[i+1].Value
		isRef := slices.Contains([]string{"$ref", "$dynamicRef", "$recursiveRef"}, key)
		if value != "" && ((isRef && value[0] != '#') || (key == "$schema" && !builtInSchema().MatchString(value))) {
			return true
		}
	}
	return slices.ContainsFunc(node.Content, hasExternalRef)
}
