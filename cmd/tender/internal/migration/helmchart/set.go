package helmchart

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
)

// maxListIndex is Helm's limit.
const maxListIndex = 65536

// Path is the place of a value, from the part of --set before the equals sign.
type Path []Step

// Step is a key of a mapping, or else an index of a list.
type Step struct {
	key   string
	index int
}

// IsIndex reports whether the step goes into a list.
func (s Step) IsIndex() bool { return s.key == "" }

var (
	nextStep = lazy.Regexp(`^(?:\.((?:\\.|[^\\.\[=,])+)|\[(\d+)\])`)
	escaped  = lazy.Regexp(`(?s)\\(.?)`)
)

// ParsePath reads a name such as ingress.hosts[0] or annotations.example\.com/note.
func ParsePath(name string) (Path, error) {
	var steps Path
	for rest := "." + name; rest != ""; {
		parts := nextStep().FindStringSubmatch(rest)
		if parts == nil {
			return nil, errors.New("the name is not valid")
		}
		index, _ := strconv.Atoi(parts[2]) // A key has no index, and an overflow gives the largest number.
		if index > maxListIndex {
			return nil, errors.New("the index is too large")
		}
		steps = append(steps, Step{Unescape(parts[1]), index})
		rest = rest[len(parts[0]):]
	}
	return steps, nil
}

// Get follows keys only.
func (p Path) Get(value any) any {
	for _, s := range p {
		fields, _ := value.(map[string]any)
		value = fields[s.key]
	}
	return value
}

// Set returns parent with the value at the path. It changes a mapping in place.
func (p Path) Set(parent, value any) any {
	if len(p) == 0 {
		return value
	}
	s := p[0]
	if s.IsIndex() {
		list, _ := parent.([]any)
		list = append(list, make([]any, max(0, s.index+1-len(list)))...)
		list[s.index] = p[1:].Set(list[s.index], value)
		return list
	}
	fields, _ := parent.(map[string]any)
	if fields == nil {
		fields = map[string]any{}
	}
	fields[s.key] = p[1:].Set(fields[s.key], value)
	return fields
}

// Unescape removes the backslashes that protect characters in --set.
func Unescape(text string) string { return escaped().ReplaceAllString(text, "$1") }

// Typed returns the boolean, the null or the integer that --set makes of a text, or else the text.
func Typed(text string) any {
	number, err := strconv.ParseInt(text, 10, 64)
	switch {
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return strings.EqualFold(text, "true")
	case strings.EqualFold(text, "null"):
		return nil
	case err == nil && (text == "0" || text[0] != '0'):
		return number
	default:
		return text
	}
}
