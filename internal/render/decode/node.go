package decode

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/text"
)

// Document parses a file that holds one YAML document. The root is nil if the file holds none.
func Document(raw []byte) (*yaml.Node, error) {
	data, bad := text.Decode(raw)
	if bad != nil {
		return nil, FromText(bad)
	}
	root, bad := text.Document(data)
	if bad != nil {
		return nil, FromText(bad)
	}
	markBareTags(root, data)
	return root, nil
}

var bareTag = regexp.MustCompile(`^(&\S+\s+)?!(\s|$)`)

// markBareTags marks the values that start with "! " as tagged. The YAML parser drops that tag without a trace,
// which would turn the selector "! pilot" into its opposite.
func markBareTags(root *yaml.Node, data []byte) {
	if root == nil || !bytes.ContainsRune(data, '!') {
		return
	}
	lines := strings.Split(string(data), "\n")
	for queue := []*yaml.Node{root}; len(queue) > 0; {
		node := queue[0]
		queue = append(queue[1:], node.Content...)
		if node.Kind == yaml.ScalarNode && bareTag.MatchString(textAt(node, lines)) {
			node.Style |= yaml.TaggedStyle
			node.Tag = "!"
		}
	}
}

// textAt returns a node's line, from the column at which the node starts.
func textAt(node *yaml.Node, lines []string) string {
	if node.Line < 1 || node.Line > len(lines) {
		return ""
	}
	rest := lines[node.Line-1]
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(rest)
		rest = rest[size:]
	}
	return rest
}

// JSON parses JSON that stands in no file, so its nodes have no lines.
func JSON(data []byte) (*yaml.Node, error) {
	node, bad := text.JSONStream(data)()
	if bad != nil {
		return nil, FromText(bad)
	}
	normalizeJSON(node)
	return node, nil
}

// normalizeJSON drops the line of each node, and spells null out so that it can be written as YAML.
func normalizeJSON(node *yaml.Node) {
	node.Line = 0
	if IsNull(node) {
		node.Value = "null"
	}
	for _, child := range node.Content {
		normalizeJSON(child)
	}
}

// Items returns the items of a list. A nil or null node is an empty list, and any other node is a list of one.
func Items(node *yaml.Node) []*yaml.Node {
	switch {
	case node == nil || IsNull(node):
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	default:
		return []*yaml.Node{node}
	}
}

// Resolve returns the node that an alias stands for. It returns any other node as it is.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether a node is null, as the value of a key with nothing after its colon is.
func IsNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
