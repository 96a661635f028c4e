package argocd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

const (
	// maxListIndex is Helm's limit.
	maxListIndex = 65536
	// firstExponent is the least number that a template prints as 1e+06 if it comes from a values file.
	firstExponent = 1_000_000
)

// addParameters writes what --set, --set-string and --set-file would set as one more values file.
func (w *valuesWriter) addParameters(options *helmSpec) error {
	values := map[string]any{}
	// Helm reads all --set before all --set-string. Of two with one name, Argo CD passes the last.
	for _, forceString := range []bool{false, true} {
		for _, p := range options.Parameters {
			if p.ForceString != forceString {
				continue
			}
			value, err := parseValue(w.expand(w.source, p.Value), forceString)
			if err == nil {
				err = w.set(values, p.Name, value)
			}
			if err != nil {
				return fmt.Errorf("the parameter %s: %w", p.Name, err)
			}
		}
	}
	for _, p := range options.FileParameters {
		file, files, err := w.locate(p.Path)
		if err != nil {
			return err
		}
		content, found := files[file.name]
		if !found || !utf8.Valid(content) {
			return fmt.Errorf("the file %s of the parameter %s is not a text file in a checkout", file.name, p.Name)
		}
		if err := w.set(values, p.Name, string(content)); err != nil {
			return fmt.Errorf("the parameter %s: %w", p.Name, err)
		}
	}
	if len(values) > 0 {
		content, _ := yaml.Marshal(values) // JSON values always encode
		w.add("parameters.yaml", content)
	}
	return nil
}

func (w *valuesWriter) set(values map[string]any, name string, value any) error {
	steps, err := parseName(name)
	if err != nil {
		return err
	}
	items, _ := value.([]any)
	if slices.ContainsFunc(append(items, value), isLargeNumber) {
		w.result.doubt(mayDiffer, "the parameter "+name+" is a large number, which a chart may now print "+
			"like 1e+06; if so, put quotes around it")
	}
	// A values file replaces a whole list, but --set changes one item of the list that the files have given.
	if at := slices.IndexFunc(steps, step.isIndex); at >= 0 && valueAt(values, steps[:at]) == nil {
		if list := w.listSoFar(name, steps[:at]); list != nil {
			setAt(values, steps[:at], list)
		}
	}
	setAt(values, steps, value)
	return nil
}

func isLargeNumber(value any) bool {
	number, _ := value.(int64)
	return number >= firstExponent || number <= -firstExponent
}

// listSoFar returns the list that the last values file with that field has, or nil.
func (w *valuesWriter) listSoFar(parameter string, steps []step) []any {
	for _, name := range slices.Backward(w.chart.spec.ValuesFiles) {
		var values map[string]any
		content, isKnown := w.chart.files[name]
		err := yaml.Unmarshal(content, &values)
		found := valueAt(values, steps)
		if !isKnown || err != nil || (found != nil && values["sops"] != nil) {
			w.result.doubt(mayDiffer,
				"the parameter "+parameter+" may change a list in "+name+", which it now replaces")
			return nil
		}
		if found != nil {
			list, _ := found.([]any)
			return list
		}
	}
	return nil
}

// step is a key of a mapping, or else an index of a list.
type step struct {
	key   string
	index int
}

func (s step) isIndex() bool { return s.key == "" }

var (
	nameStep = regexp.MustCompile(`^(?:\.((?:\\.|[^\\.\[=,])+)|\[(\d+)\])`)
	escaped  = regexp.MustCompile(`(?s)\\(.?)`)
)

// parseName reads a name such as ingress.hosts[0] or annotations.example\.com/note.
func parseName(name string) ([]step, error) {
	var steps []step
	for rest := "." + name; rest != ""; {
		parts := nameStep.FindStringSubmatch(rest)
		if parts == nil {
			return nil, errors.New("the name is not valid")
		}
		index, _ := strconv.Atoi(parts[2]) // A key has no index, and an overflow gives the largest number.
		if index > maxListIndex {
			return nil, errors.New("the index is too large")
		}
		steps = append(steps, step{escaped.ReplaceAllString(parts[1], "$1"), index})
		rest = rest[len(parts[0]):]
	}
	return steps, nil
}

var listItem = regexp.MustCompile(`(?s)((?:\\.|[^\\,}])*)[,}]`)

// parseValue reads a value as Helm does. Argo CD escapes the commas, except in a list such as {a,b}.
func parseValue(text string, forceString bool) (any, error) {
	inner, isList := strings.CutPrefix(text, "{")
	if !isList {
		return parseScalar(text, forceString)
	}
	var list []any
	for _, item := range listItem.FindAllStringSubmatch(inner, -1) {
		value, err := parseScalar(item[1], forceString)
		if err != nil {
			return nil, err
		}
		list = append(list, value)
		inner = strings.TrimPrefix(inner, item[0])
		if strings.HasSuffix(item[0], "}") && inner == "" {
			return list, nil
		} else if strings.HasSuffix(item[0], "}") {
			break
		}
	}
	return nil, errors.New("the value starts with { but is not a list such as {a,b}")
}

func parseScalar(text string, forceString bool) (any, error) {
	text = escaped.ReplaceAllString(text, "$1")
	number, err := strconv.ParseInt(text, 10, 64)
	switch lower := strings.ToLower(text); {
	case forceString:
		return text, nil
	case lower == "true" || lower == "false":
		return lower == "true", nil
	case lower == "null":
		return nil, nil
	case err == nil && (text == "0" || text[0] != '0'):
		return number, nil
	default:
		return asTyped(text)
	}
}

// valueAt follows keys only.
func valueAt(value any, steps []step) any {
	for _, s := range steps {
		fields, _ := value.(map[string]any)
		value = fields[s.key]
	}
	return value
}

// setAt returns parent with the value at steps. It changes a mapping in place.
func setAt(parent any, steps []step, value any) any {
	if len(steps) == 0 {
		return value
	}
	s := steps[0]
	if s.isIndex() {
		list, _ := parent.([]any)
		list = append(list, make([]any, max(0, s.index+1-len(list)))...)
		list[s.index] = setAt(list[s.index], steps[1:], value)
		return list
	}
	fields, _ := parent.(map[string]any)
	if fields == nil {
		fields = map[string]any{}
	}
	fields[s.key] = setAt(fields[s.key], steps[1:], value)
	return fields
}
