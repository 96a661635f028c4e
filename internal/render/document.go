package render

import (
	"fmt"

	"github.com/tender-edge/tender/internal/base/text"
)

// document is one mapping of a file, as JSON values. It has no schema, since
// it may be any Kubernetes object.
type document struct {
	origin string
	fields map[string]any
	// generated says that a kustomize generator has made it.
	generated bool
}

// eachDocument calls fn for each document of a file that is not empty.
func eachDocument(name string, raw []byte, room *budget, fn func(document) error) error {
	data, bad := text.Decode(raw)
	if bad != nil {
		return invalid(bad.In(name), bad.Hint)
	}
	for next := text.FileDocuments(name, data); ; {
		node, bad := next()
		if bad == nil && node == nil {
			return nil
		}
		var value any
		if bad == nil {
			value, bad = room.value(node, 0)
		}
		if bad != nil {
			return invalidIn(name, bad)
		}
		if value == nil {
			continue
		}
		origin := fmt.Sprintf("%s:%d", name, node.Line)
		fields, ok := value.(map[string]any)
		if !ok {
			return invalid(origin+": the document is a list or a plain value, not a Kubernetes object", notManifestHint)
		}
		if err := fn(document{origin: origin, fields: fields}); err != nil {
			return err
		}
	}
}
