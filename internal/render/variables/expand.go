package variables

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/sops"
)

const (
	// maxText is above what the API server takes for a whole object.
	maxText = 16 << 20
	// space includes the no-break space, which is common in text that is copied from a web page.
	space      = `[\s\pZ]*`
	filterRule = `\|` + space + `(\w+)` + space + `("(?:[^"\\]|\\.)*"|'[^']*')?` + space
	syntaxHint = `write a placeholder like ${{ site.region }} or ${{ site.tills | default "2" | int }}; ` +
		`to keep it as text, write $${{ instead of ${{`
)

var (
	opening     = regexp.MustCompile(`\$?\$\{\{` + space + `site\.`)
	rest        = regexp.MustCompile(`^(` + nameRule + `)` + space + `((?:` + filterRule + `){0,5})\}\}`)
	filter      = regexp.MustCompile(filterRule)
	leadingName = regexp.MustCompile(`^` + nameRule)
	filterNames = []string{"int", "bool", "json", "base64", "default"}
)

// Value is the result of expanding a string.
type Value struct {
	Text string
	// IsJSON says that a filter has made it a number, a boolean or a structure, whose JSON is Text.
	IsJSON bool
}

// In reports whether text has a placeholder, or one that is escaped.
func In(text string) bool { return strings.Contains(text, "${{") && opening.MatchString(text) }

// CheckSyntax finds a malformed placeholder in text whose values are not known yet.
func CheckSyntax(template string) *text.Error {
	for _, at := range opening.FindAllStringIndex(template, -1) {
		if template[at[0]+1] == '$' {
			continue
		}
		parts := rest.FindStringSubmatch(template[at[1]:])
		if parts == nil {
			return malformed()
		}
		for _, f := range filter.FindAllStringSubmatch(parts[2], -1) {
			if _, bad := readFilter(parts[1], f[1], f[2]); bad != nil {
				return bad
			}
		}
	}
	return nil
}

func malformed() *text.Error {
	return &text.Error{
		Message: "a ${{ site.… }} placeholder is malformed, is not closed, or has more than five filters",
		Hint:    syntaxHint,
	}
}

// Escape returns a template that expands to text.
func Escape(text string) string { return opening.ReplaceAllString(text, "$$$0") }

// Expand fills in the placeholders of one parsed string. What a value holds is never expanded.
func Expand(template string, lookup Lookup) (Value, *text.Error) {
	return expand(template, lookup, true)
}

// ExpandText is Expand for a place that allows only text, such as a key.
func ExpandText(template string, lookup Lookup) (Value, *text.Error) {
	return expand(template, lookup, false)
}

// expand lets a filter give a number, a boolean or a structure only if typed is set.
func expand(template string, lookup Lookup, typed bool) (Value, *text.Error) {
	var out strings.Builder
	left := template
	for {
		at := opening.FindStringIndex(left)
		if at == nil {
			return Value{Text: out.String() + left}, nil
		}
		out.WriteString(left[:at[0]])
		if left[at[0]+1] == '$' {
			out.WriteString(left[at[0]+1 : at[1]])
			left = left[at[1]:]
			continue
		}
		parts := rest.FindStringSubmatch(left[at[1]:])
		if parts == nil {
			return Value{}, malformed()
		}
		left = left[at[1]+len(parts[0]):]
		isWholeValue := len(template) == at[1]-at[0]+len(parts[0])
		value, bad := evaluate(parts[1], filter.FindAllStringSubmatch(parts[2], -1), lookup, typed && isWholeValue)
		if bad != nil || value.IsJSON {
			return value, bad
		}
		out.WriteString(value.Text)
		if out.Len() > maxText {
			return Value{}, &text.Error{
				Message: fmt.Sprintf("site.%s makes a value larger than %d MiB", parts[1], maxText>>20),
				Hint:    "give the variable a shorter value",
			}
		}
	}
}

// evaluate applies the default first, wherever it is written, and then the other filters from
// left to right. alone says that the placeholder is the whole value.
func evaluate(name string, filters [][]string, lookup Lookup, alone bool) (Value, *text.Error) {
	found, bad := lookup(name)
	for _, f := range filters {
		argument, syntaxErr := readFilter(name, f[1], f[2])
		if syntaxErr != nil {
			return Value{}, syntaxErr
		}
		if f[1] == "default" && (bad != nil || found == Unknown) {
			found = argument
			bad = nil
		}
	}
	if found == Unknown {
		return Value{Text: StandIn(name)}, nil
	}
	value := Value{Text: found}
	for _, f := range filters {
		if f[1] != "default" && bad == nil {
			value, bad = convert(name, f[1], value.Text, alone)
		}
	}
	return value, bad
}

// readFilter returns the filter's argument.
func readFilter(name, filter, quoted string) (string, *text.Error) {
	switch {
	case !slices.Contains(filterNames, filter):
		return "", &text.Error{
			Message: fmt.Sprintf("site.%s has the unknown filter %.20q", name, filter),
			Hint:    "use one of these filters: " + strings.Join(filterNames, ", "),
		}
	case (filter == "default") != (quoted != ""):
		return "", &text.Error{
			Message: fmt.Sprintf("site.%s: the filter default needs a quoted argument; other filters take none", name),
			Hint:    syntaxHint,
		}
	case strings.HasPrefix(quoted, `"`):
		var argument string
		if json.Unmarshal([]byte(quoted), &argument) != nil {
			return "", &text.Error{
				Message: "the default of site." + name + " has a backslash or a line break that JSON does not allow",
				Hint:    "put the default in single quotes",
			}
		}
		return argument, nil
	default:
		return strings.Trim(quoted, "'"), nil
	}
}

var booleans = map[string]bool{
	"true": true, "yes": true, "on": true, "1": true,
	"false": false, "no": false, "off": false, "0": false,
}

func convert(name, filter, value string, alone bool) (Value, *text.Error) {
	isNot := func(what, hint string) (Value, *text.Error) {
		return Value{}, &text.Error{
			Message: fmt.Sprintf("site.%s is not %s, so the filter %s cannot convert it", name, what, filter),
			Hint:    hint,
		}
	}
	switch {
	case IsEncrypted(value) && (filter != "json" || !alone || !json.Valid([]byte(value))):
		return Value{}, filterOnToken(name, filter)
	case strings.HasPrefix(value, sops.StandIn) && filter != "base64":
		return convertStandIn(filter, value, alone), nil
	case filter == "int":
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		if err != nil {
			return isNot("a whole number", "set the variable to digits only, with no separator or unit")
		}
		return Value{strconv.FormatInt(n, 10), alone}, nil
	case filter == "bool":
		truth, ok := booleans[strings.ToLower(strings.TrimSpace(value))]
		if !ok {
			return isNot("true or false", "set the variable to true, false, yes, no, on, off, 1 or 0")
		}
		return Value{strconv.FormatBool(truth), alone}, nil
	case filter == "base64":
		return Value{Text: base64.StdEncoding.EncodeToString([]byte(value))}, nil
	case !alone:
		return Value{Text: quote(value)}, nil
	case !json.Valid([]byte(value)):
		return isNot("JSON", `set the variable to JSON, such as ["a", "b"], or to a list or a mapping in a YAML file`)
	default:
		return Value{value, true}, nil
	}
}

// convertStandIn gives a value of the filter's type, for an encrypted value that is not known.
func convertStandIn(filter, standIn string, alone bool) Value {
	switch filter {
	case "int":
		return Value{"1", alone}
	case "bool":
		return Value{"true", alone}
	default:
		return Value{quote(standIn), alone}
	}
}

func quote(value string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}
