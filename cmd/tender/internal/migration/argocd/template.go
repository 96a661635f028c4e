package argocd

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
)

// lookup returns a generator's parameter, by a key such as "metadata.labels.env".
type lookup func(key string) (value string, found bool)

// templater fills in the template of an ApplicationSet.
type templater struct {
	isGo   bool
	lookup lookup
}

// tree returns a copy of JSON values, with each key and each string filled in.
func (t templater) tree(value any) (any, error) {
	switch value := value.(type) {
	case string:
		return t.text(value)
	case []any:
		items := make([]any, len(value))
		for i := range value {
			var err error
			if items[i], err = t.tree(value[i]); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			filled, err := t.text(key)
			if err == nil {
				fields[filled], err = t.tree(value[key])
			}
			if err != nil {
				return nil, err
			}
		}
		return fields, nil
	default:
		return value, nil
	}
}

var (
	plainAction = lazy.Regexp(`(?s)\{\{(.*?)\}\}`)
	goAction    = lazy.Regexp(`(?s)(?:\s*\{\{-\s|\{\{)((?:` + quoted + `|.)*?)(?:\s-\}\}\s*|\}\})`)
	goWord      = lazy.Regexp(quoted + `|[|()]|[^\s|()]+`)
	goField     = lazy.Regexp(`^\$?(\.\w+)+$`)
)

const quoted = `"(?:[^"\\]|\\.)*"|` + "`[^`]*`"

func (t templater) text(template string) (string, error) {
	if !t.isGo {
		return plainAction().ReplaceAllStringFunc(template, func(action string) string {
			if value, found := t.lookup(strings.TrimSpace(action[2 : len(action)-2])); found {
				return value
			}
			return action
		}), nil
	}
	var first error
	filled := goAction().ReplaceAllStringFunc(template, func(action string) string {
		words := goWord().FindAllString(goAction().FindStringSubmatch(action)[1], -1)
		result, rest, err := t.pipeline(words)
		if err == nil && (len(rest) > 0 || !result.found) {
			err = errUnsupported
		}
		if errors.Is(err, errUnsupported) {
			err = &failure{notExpanded, fmt.Sprintf("the template action %.80s", strings.TrimSpace(action))}
		}
		if first == nil {
			first = err
		}
		return result.text
	})
	return filled, first
}

var errUnsupported = errors.New("not supported")

// operand is a value in a Go template. A field has its key, and is not found if it is missing or is a mapping.
type operand struct {
	text, key string
	found     bool
}

// pipeline evaluates words up to the end or a closing parenthesis. It returns the words from there on.
func (t templater) pipeline(words []string) (result operand, rest []string, err error) {
	var piped []operand
	for {
		function := ""
		if len(words) > 0 && isFunction(words[0]) {
			function, words = words[0], words[1:]
		}
		var arguments []operand
		for len(words) > 0 && words[0] != "|" && words[0] != ")" {
			if result, words, err = t.operand(words); err != nil {
				return result, nil, err
			}
			arguments = append(arguments, result)
		}
		result, err = t.call(function, append(arguments, piped...))
		if err != nil || len(words) == 0 || words[0] == ")" {
			return result, words, err
		}
		piped, words = []operand{result}, words[1:]
	}
}

func isFunction(word string) bool { return word[0] >= 'a' && word[0] <= 'z' }

// operand reads the first operand of words, and returns the other words.
func (t templater) operand(words []string) (operand, []string, error) {
	word, rest := words[0], words[1:]
	if word == "(" {
		inner, rest, err := t.pipeline(rest)
		if err != nil || len(rest) == 0 {
			return inner, nil, errors.Join(err, errUnsupported)
		}
		return inner, rest[1:], nil
	}
	if text, err := strconv.Unquote(word); err == nil {
		return operand{text: text, found: true}, rest, nil
	}
	switch {
	case word == ".":
		return operand{}, rest, nil
	case smallNumber().MatchString(word):
		return operand{text: word, found: true}, rest, nil
	case goField().MatchString(word):
		return t.field(strings.TrimLeft(word, "$.")), rest, nil
	default:
		return operand{}, nil, errUnsupported
	}
}

func (t templater) field(key string) operand {
	text, found := t.lookup(key)
	return operand{text: text, key: key, found: found}
}

// textFunctions take texts, and give a text. Each has the number of its arguments.
var textFunctions = map[string]struct {
	arguments int
	call      func(a []string) string
}{
	"toString":   {1, func(a []string) string { return a[0] }},
	"quote":      {1, func(a []string) string { return strconv.Quote(a[0]) }},
	"squote":     {1, func(a []string) string { return "'" + a[0] + "'" }},
	"lower":      {1, func(a []string) string { return strings.ToLower(a[0]) }},
	"upper":      {1, func(a []string) string { return strings.ToUpper(a[0]) }},
	"trim":       {1, func(a []string) string { return strings.TrimSpace(a[0]) }},
	"base":       {1, func(a []string) string { return path.Base(a[0]) }},
	"normalize":  {1, func(a []string) string { return normalize(a[0]) }},
	"trimPrefix": {2, func(a []string) string { return strings.TrimPrefix(a[1], a[0]) }},
	"trimSuffix": {2, func(a []string) string { return strings.TrimSuffix(a[1], a[0]) }},
	"replace":    {3, func(a []string) string { return strings.ReplaceAll(a[2], a[0], a[1]) }},
}

// call returns the only argument if function is empty.
func (t templater) call(function string, arguments []operand) (operand, error) {
	var texts []string
	for _, argument := range arguments {
		texts = append(texts, argument.text)
	}
	isComplete := !slices.ContainsFunc(arguments, func(o operand) bool { return !o.found })
	known, isKnown := textFunctions[function]
	switch {
	case function == "" && len(arguments) == 1:
		return arguments[0], nil
	case function == "index" && len(arguments) > 1 && !arguments[0].found:
		key := strings.TrimPrefix(arguments[0].key+"."+strings.Join(texts[1:], "."), ".")
		return t.field(key), requireValues(key)
	case function == "default" && len(arguments) == 2:
		return t.withDefault(arguments[0], arguments[1])
	case !isKnown || !isComplete || len(arguments) != known.arguments:
		return operand{}, errUnsupported
	case function == "toString" || function == "quote" || function == "squote":
		return operand{text: known.call(texts), found: true}, nil
	default:
		return operand{text: known.call(texts), found: true}, requireValues(strings.Join(texts, " "))
	}
}

func (t templater) withDefault(fallback, value operand) (operand, error) {
	_, isComposite := t.lookup(value.key + compositeSuffix)
	// A false or a 0 counts as empty, unless it is a string.
	_, isEmpty := t.lookup(value.key + emptySuffix)
	switch {
	case isComposite:
		return operand{}, errUnsupported
	case value.text == "" || isEmpty:
		return fallback, nil
	default:
		return value, requireValues(value.text)
	}
}

var notInName = lazy.Regexp(`[^-a-z0-9.]`)

// normalize is Argo CD's function of that name.
func normalize(name string) string {
	name = notInName().ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), 253)], "-.")
}
