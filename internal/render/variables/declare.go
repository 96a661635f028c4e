package variables

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/text"
)

// DeclarationFile is the name of the file in which a bundle declares its variables.
const DeclarationFile = "tender-variables.yaml"

// Declaration is what a bundle says of one variable.
type Declaration struct {
	Default     *string
	Allowed     []string
	Description string
	// File is where it stands.
	File string
}

// Declare reads a declaration file.
func Declare(file string, raw []byte) (map[string]Declaration, *text.Error) {
	data, bad := text.Decode(raw)
	var node *yaml.Node
	if bad == nil {
		node, bad = text.Document(data)
	}
	if bad == nil && node != nil {
		node, bad = Fill(node, nil)
	}
	if bad != nil || node == nil {
		return nil, bad
	}
	if node.Kind != yaml.MappingNode {
		return nil, &text.Error{
			Line:    node.Line,
			Message: "the declarations must be a mapping",
			Hint:    "write region: {default: north, allowed: [north, south]}",
		}
	}
	pairs, bad := pairsOf(node)
	all := map[string]Declaration{}
	for _, pair := range pairs {
		name, d := pair[0].Value, Declaration{File: file}
		if bad = CheckName(name, pair[0].Line); bad == nil {
			bad = d.read(name, pair[1])
		}
		all[name] = d
		if bad != nil {
			return nil, bad
		}
	}
	return all, bad
}

var declarationKeys = []string{"default", "allowed", "description"}

func (d *Declaration) read(name string, node *yaml.Node) *text.Error {
	pairs, bad := pairsOf(node)
	if node.Kind != yaml.MappingNode && (node.Value != "" || node.ShortTag() != "!!null") {
		pairs = [][2]*yaml.Node{{{Value: "default"}, node}}
		bad = nil
	}
	for _, pair := range pairs {
		switch key, value := pair[0], pair[1]; {
		case key.Value == "default":
			d.Default = new(string)
			*d.Default, bad = valueOf(name+".default", value)
		case key.Value == "description":
			d.Description = strings.Join(strings.Fields(value.Value), " ")
		case key.Value != "allowed":
			bad = &text.Error{
				Line:    key.Line,
				Message: fmt.Sprintf("unknown key %.60q under %s", key.Value, name),
				Hint:    "the keys are " + strings.Join(declarationKeys, ", "),
			}
		case value.Kind != yaml.SequenceNode || len(value.Content) == 0 || slices.ContainsFunc(value.Content, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode }):
			bad = &text.Error{
				Line:    key.Line,
				Message: "allowed must be a list of values",
				Hint:    "write allowed: [north, south]",
			}
		default:
			for _, item := range value.Content {
				d.Allowed = append(d.Allowed, item.Value)
			}
		}
		if bad != nil {
			return bad
		}
	}
	if d.Default != nil && !d.Allows(*d.Default) {
		return &text.Error{
			Line:    node.Line,
			Message: "the default of " + name + " is not among its allowed values",
			Hint:    "add it to them",
		}
	}
	return bad
}

// Allows reports whether a site may have the value.
func (d Declaration) Allows(value string) bool {
	return d.Allowed == nil || slices.Contains(d.Allowed, value)
}
