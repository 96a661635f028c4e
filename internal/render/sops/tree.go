package sops

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/text"
)

// keepKey is Flux's mark on an object that its own operator decrypts.
const keepKey = "kustomize.toolkit.fluxcd.io/decrypt"

// openTree opens YAML or JSON. One MAC covers all the documents that were
// encrypted together, and files that were joined have one each.
func (o *Opener) openTree(name string, raw, data []byte) ([]byte, *text.Error) {
	var documents []*yaml.Node
	for next := text.FileDocuments(name, data); ; {
		node, bad := next()
		if bad != nil && treeMAC.Match(data) {
			return nil, damaged(bad)
		}
		if bad != nil {
			return raw, nil // it only mentions the mark, as a script may
		}
		if node == nil {
			break
		}
		documents = append(documents, node)
	}
	isJSON := text.HasJSONExtension(name) || json.Valid(data)
	var vaults []*vault
	for _, document := range documents {
		var m metadata
		if envelope := child(document, "sops"); envelope == nil || envelope.Decode(&m) != nil || m.MAC == "" || isKept(document) {
			continue
		}
		i := slices.IndexFunc(vaults, func(v *vault) bool { return v.MAC == m.MAC })
		if i < 0 {
			v, bad := o.newVault(m)
			if bad != nil {
				return nil, bad
			}
			i, vaults = len(vaults), append(vaults, v)
		}
		at := indexOf(document, "sops")
		if at > 0 { // what ended the document is now above the envelope
			last := document.Content[at-2]
			last.FootComment = strings.TrimSpace(last.FootComment + "\n" + document.Content[at].HeadComment)
		}
		document.Content = slices.Delete(document.Content, at, at+2)
		if bad := (walk{vaults[i], isJSON}).node(document, "", ""); bad != nil {
			return nil, bad
		}
	}
	for _, v := range vaults {
		if bad := v.checkMAC(); bad != nil {
			return nil, bad
		}
	}
	if vaults == nil {
		return raw, nil
	}
	if isJSON {
		return encodeJSON(name, documents)
	}
	return encodeYAML(documents)
}

func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func child(mapping *yaml.Node, key string) *yaml.Node {
	if i := indexOf(mapping, key); i >= 0 {
		return mapping.Content[i+1]
	}
	return nil
}

func isKept(document *yaml.Node) bool {
	mark := child(child(child(document, "metadata"), "annotations"), keepKey)
	return mark != nil && strings.EqualFold(mark.Value, "disabled")
}

type walk struct {
	*vault
	isJSON bool
}

// node decrypts in place. A comment was encrypted for the place of its node, or the one above.
func (w walk) node(node *yaml.Node, place, above string) *text.Error {
	w.commentsOf(node, place, above)
	switch node.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			inner := place + pair[0].Value + ":"
			if strings.Contains(pair[1].LineComment, Mark) { // SOPS moves it up
				pair[0].HeadComment = strings.TrimSpace(pair[0].HeadComment + "\n" + pair[1].LineComment)
				pair[1].LineComment = ""
			}
			w.commentsOf(pair[0], inner, place)
			if bad := w.node(pair[1], inner, place); bad != nil {
				return bad
			}
		}
	case yaml.SequenceNode:
		return w.list(node, place, above)
	case yaml.AliasNode:
		return &text.Error{Line: node.Line, Message: "SOPS writes no aliases", Hint: altered}
	default:
		return w.scalar(node, place)
	}
	return nil
}

func (w walk) commentsOf(node *yaml.Node, place, above string) {
	for _, comment := range []*string{&node.HeadComment, &node.LineComment, &node.FootComment} {
		if strings.Contains(*comment, Mark) {
			*comment = w.comments(*comment, cmp.Or(place, ":"), cmp.Or(above, ":"))
		}
	}
}

// list turns back into comments the items that SOPS has made of them.
func (w walk) list(list *yaml.Node, place, above string) *text.Error {
	var items []*yaml.Node
	var comments []string
	for _, item := range list.Content {
		if strings.HasPrefix(item.Value, Mark) && strings.HasSuffix(item.Value, "type:comment]") {
			comments = append(comments, w.comments("#"+item.Value, place))
			continue
		}
		if bad := w.node(item, place, above); bad != nil {
			return bad
		}
		item.HeadComment = strings.TrimSpace(strings.Join(append(comments, item.HeadComment), "\n"))
		items, comments = append(items, item), nil
	}
	list.Content = items
	if len(items) > 0 && comments != nil {
		items[len(items)-1].FootComment = strings.Join(comments, "\n")
	}
	return nil
}

func (w walk) scalar(node *yaml.Node, place string) *text.Error {
	if !strings.HasPrefix(node.Value, Mark) {
		w.passScalar(node)
		return nil
	}
	found, bad := w.take(node.Value, place, node.Line)
	node.Value, node.Tag, node.Style = found.text, "", 0
	switch found.kind {
	case "int", "time":
	case "float":
		node.Value = cmp.Or(yamlFloats[found.text], found.text)
	case "bool":
		node.Value = strings.ToLower(found.text)
	default:
		// The encoder knows which texts need quotes, such as "no", but breaks a block that starts with a space.
		var quoted yaml.Node
		node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
		if !w.isJSON && strings.TrimLeftFunc(found.text, unicode.IsSpace) == found.text && quoted.Encode(found.text) == nil && quoted.Value == found.text {
			node.Style = quoted.Style
		}
	}
	return bad
}

// yamlFloats are the numbers that YAML spells differently from Go.
var yamlFloats = map[string]string{"+Inf": ".inf", "-Inf": "-.inf", "NaN": ".nan"}

// passScalar counts a value that is in the clear towards the MAC.
func (w walk) passScalar(node *yaml.Node) {
	number, err := strconv.ParseFloat(node.Value, 64)
	if !w.isJSON || node.Style != 0 || err != nil {
		w.pass(macText(node))
		return
	}
	asFloat := strconv.FormatFloat(number, 'f', -1, 64)
	asInteger := asFloat
	if whole, err := strconv.ParseInt(node.Value, 10, 64); err == nil {
		asInteger = strconv.FormatInt(whole, 10)
	}
	w.passNumber(asInteger, asFloat)
}

// macText spells a value in the clear as SOPS does for the MAC.
func macText(node *yaml.Node) string {
	var (
		truth  bool
		whole  int64
		number float64
		moment time.Time
	)
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return ""
	case tag == "!!bool" && node.Decode(&truth) == nil:
		return map[bool]string{true: "True", false: "False"}[truth]
	case tag == "!!int" && node.Decode(&whole) == nil:
		return strconv.FormatInt(whole, 10)
	case (tag == "!!int" || tag == "!!float") && node.Decode(&number) == nil:
		return strconv.FormatFloat(number, 'f', -1, 64)
	case tag == "!!timestamp" && node.Decode(&moment) == nil:
		return moment.Format(time.RFC3339Nano)
	}
	var plain string
	_ = node.Decode(&plain) // what is no text does not match the MAC
	return plain
}

func encodeJSON(name string, documents []*yaml.Node) ([]byte, *text.Error) {
	// SOPS encrypts a file of a format that it does not know as one value, under the key "data".
	data := child(documents[0], "data")
	if data != nil && data.Kind == yaml.ScalarNode && len(documents[0].Content) == 2 && !text.HasJSONExtension(name) {
		return []byte(data.Value), nil
	}
	var out bytes.Buffer
	for _, document := range documents {
		if json.Indent(&out, appendJSON(nil, document), "", "\t") != nil {
			return nil, &text.Error{Message: "it is not JSON once it is decrypted", Hint: altered}
		}
		out.WriteByte('\n')
	}
	return out.Bytes(), nil
}

func encodeYAML(documents []*yaml.Node) ([]byte, *text.Error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	for _, document := range documents {
		if encoder.Encode(document) != nil {
			return nil, &text.Error{Line: document.Line, Message: "it is not YAML once it is decrypted", Hint: altered}
		}
	}
	_ = encoder.Close() // to memory
	return out.Bytes(), nil
}

// appendJSON keeps the order of keys.
func appendJSON(out []byte, node *yaml.Node) []byte {
	if node.Kind == yaml.ScalarNode && node.Style == 0 {
		return append(out, cmp.Or(node.Value, "null")...)
	} else if node.Kind == yaml.ScalarNode {
		quoted, _ := json.Marshal(node.Value) // a string always encodes
		return append(out, quoted...)
	}
	brackets, separators := "[]", ",,"
	if node.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out = append(out, brackets[0])
	for i, inner := range node.Content {
		if i > 0 {
			out = append(out, separators[i%2])
		}
		out = appendJSON(out, inner)
	}
	return append(out, brackets[1])
}
