package decode

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/variables"
)

// Error is a mistake in a YAML document.
type Error struct {
	// Line is 0 when it is not known.
	Line    int
	Message string
	Hint    string
	// Node is the key or value that is refused. It is nil for a mistake in syntax.
	Node *yaml.Node
	// KnownKeys is set if Node is an unknown key, and lists the keys of its mapping. The caller chooses the hint.
	KnownKeys []string
}

func (e *Error) Error() string { return e.Message }

// IsUnknownKey reports whether Node is a key that its mapping does not have.
func (e *Error) IsUnknownKey() bool { return e.KnownKeys != nil }

// Refuse returns an *Error about a node.
func Refuse(node *yaml.Node, message, hint string) error {
	return &Error{Line: node.Line, Message: message, Hint: hint, Node: node}
}

// FromText turns an error of package text into an *Error. It returns nil for nil.
func FromText(bad *text.Error) error {
	if bad == nil {
		return nil
	}
	return &Error{Line: bad.Line, Message: bad.Message, Hint: bad.Hint}
}

// QuoteValue returns the words that follow "KEY cannot be" in an error. It hides a value that came from a variable
// or that has a login or a URL's query, since those may hold a password.
func QuoteValue(value *yaml.Node) string {
	switch {
	case variables.IsFilled(value):
		return "set to this value (hidden because it comes from a variable)"
	case strings.Contains(value.Value, "@") && strings.Contains(value.Value, ":"),
		strings.Contains(value.Value, "://") && strings.Contains(value.Value, "?"):
		return "set to this value (hidden because it may contain a password)"
	default:
		return fmt.Sprintf("%.80q", value.Value)
	}
}

// quoteKey returns a key for an error. It hides whatever follows a colon: YAML reads "password:secret",
// with no space, as one key.
func quoteKey(key *yaml.Node) string {
	name, _, hasColon := strings.Cut(key.Value, ":")
	switch {
	case variables.IsFilled(key) || !mask.IsName(name):
		return mask.Hidden
	case hasColon:
		return strconv.Quote(name + ":" + mask.Hidden)
	default:
		return strconv.Quote(name)
	}
}
