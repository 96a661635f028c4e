package render

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/internal/base/text"
)

// document is one mapping of a file, as JSON values. It has no schema, since
// it may be any Kubernetes object.
type document struct {
	origin string
	fields map[string]any
	// generated says that a kustomize generator has made the document.
	generated bool
}

// decodeText is text.Decode with an error that names the file.
func decodeText(name string, raw []byte) ([]byte, error) {
	data, bad := text.Decode(raw)
	if bad != nil {
		return nil, invalidIn(name, bad)
	}
	return data, nil
}

// eachDocument calls fn for each document of a file that is not empty.
func eachDocument(name string, raw []byte, decoder *nodeDecoder, fn func(document) error) error {
	return eachValue(name, raw, decoder, func(origin string, value any) error {
		fields, ok := value.(map[string]any)
		if !ok {
			return invalid(origin+": the YAML document is a list or a single value, not a mapping", notManifestHint)
		}
		return fn(document{origin: origin, fields: fields})
	})
}

// eachValue is eachDocument for a file whose documents need not be mappings.
func eachValue(name string, raw []byte, decoder *nodeDecoder, fn func(origin string, value any) error) error {
	data, err := decodeText(name, raw)
	if err != nil {
		return err
	}
	next := text.FileDocuments(name, data)
	for {
		node, bad := next()
		if bad != nil {
			return invalidIn(name, bad)
		}
		if node == nil {
			return nil
		}
		value, bad := decoder.value(node, 0)
		if bad != nil {
			return invalidIn(name, bad)
		}
		if value == nil {
			continue
		}
		if err := fn(fmt.Sprintf("%s:%d", name, node.Line), value); err != nil {
			return err
		}
	}
}

// clone returns a copy that shares nothing with the document, and has only the types that a JSON decoder gives.
func (d document) clone() document {
	data, _ := json.Marshal(d.fields) // JSON values always encode
	d.fields = nil
	_ = kjson.Unmarshal(data, &d.fields)
	return d
}

// text returns a top-level field, or "" if the field is not a string.
func (d document) text(key string) string {
	value, _ := d.fields[key].(string)
	return value
}

func (d document) metadata(key string) string {
	metadata, _ := d.fields["metadata"].(map[string]any)
	return document{fields: metadata}.text(key)
}

func (d document) annotation(key string) string {
	metadata, _ := d.fields["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	return document{fields: annotations}.text(key)
}

// hasDisabled reports whether a label or an annotation turns off one of Flux's steps: "substitute" or "decrypt".
func (d document) hasDisabled(step string) bool {
	metadata, _ := d.fields["metadata"].(map[string]any)
	for _, key := range []string{"labels", "annotations"} {
		marks, _ := metadata[key].(map[string]any)
		if value, _ := marks["kustomize.toolkit.fluxcd.io/"+step].(string); strings.EqualFold(value, "disabled") {
			return true
		}
	}
	return false
}

func (d document) isSecret() bool { return d.text("kind") == "Secret" && d.text("apiVersion") == "v1" }

func (d document) isConfigMap() bool {
	return d.text("kind") == "ConfigMap" && d.text("apiVersion") == "v1"
}

// eachText calls fn for every key and every string.
func eachText(value any, fn func(string)) {
	switch value := value.(type) {
	case string:
		fn(value)
	case []any:
		for _, item := range value {
			eachText(item, fn)
		}
	case map[string]any:
		for key, item := range value {
			fn(key)
			eachText(item, fn)
		}
	}
}

// anyText reports whether test holds for a key or a string.
func anyText(value any, test func(string) bool) bool {
	found := false
	eachText(value, func(text string) { found = found || test(text) })
	return found
}

// eachLeaf calls fn for every key, every string and every number.
func eachLeaf(value any, fn func(string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachLeaf(item, fn)
		}
	case map[string]any:
		for key, item := range value {
			fn(key)
			eachLeaf(item, fn)
		}
	case string:
		fn(value)
	case float64:
		fn(strconv.FormatFloat(value, 'f', -1, 64))
	}
}
