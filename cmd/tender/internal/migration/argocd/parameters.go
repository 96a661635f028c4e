package argocd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/internal/base/lazy"
)

// firstExponent is the least number that a template prints as 1e+06 if it comes from a values file.
const firstExponent = 1_000_000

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
	steps, err := helmchart.ParsePath(name)
	if err != nil {
		return err
	}
	items, _ := value.([]any)
	if slices.ContainsFunc(append(items, value), isLargeNumber) {
		w.result.doubt(mayDiffer, "the parameter "+name+" is a large number, which a chart may now print "+
			"like 1e+06; if so, put quotes around it")
	}
	// A values file replaces a whole list, but --set changes one item of the list that the files have given.
	if at := slices.IndexFunc(steps, helmchart.Step.IsIndex); at >= 0 && steps[:at].Get(values) == nil {
		if list := w.listSoFar(name, steps[:at]); list != nil {
			steps[:at].Set(values, list)
		}
	}
	steps.Set(values, value)
	return nil
}

func isLargeNumber(value any) bool {
	number, _ := value.(int64)
	return number >= firstExponent || number <= -firstExponent
}

// listSoFar returns the list that the last values file with that field has, or nil.
func (w *valuesWriter) listSoFar(parameter string, steps helmchart.Path) []any {
	for _, name := range slices.Backward(w.chart.spec.ValuesFiles) {
		var values map[string]any
		content, isKnown := w.chart.files[name]
		err := yaml.Unmarshal(content, &values)
		found := steps.Get(values)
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

var listItem = lazy.Regexp(`(?s)((?:\\.|[^\\,}])*)[,}]`)

// parseValue reads a value as Helm does. Argo CD escapes the commas, except in a list such as {a,b}.
func parseValue(text string, forceString bool) (any, error) {
	inner, isList := strings.CutPrefix(text, "{")
	if !isList {
		return parseScalar(text, forceString)
	}
	var list []any
	for _, item := range listItem().FindAllStringSubmatch(inner, -1) {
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
	text = helmchart.Unescape(text)
	if forceString {
		return text, nil
	}
	if value := helmchart.Typed(text); value != text {
		return value, nil
	}
	return asTyped(text)
}
