package flux

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render/sops"
)

// valuesSource is one item of valuesFrom that has been found.
type valuesSource struct {
	valuesReference
	// actual is the key's value in the cluster, and written is the same with its placeholders.
	actual, written string
}

// layer is one values file. It has either values or the content of a SOPS file.
type layer struct {
	values    map[string]any
	encrypted string
}

// valuesSources leaves out what cannot be written. It adds a variable to secrets for each secret with a targetPath.
func (r release) valuesSources(secrets map[string]variable) []valuesSource {
	var found []valuesSource
	for _, from := range r.spec.ValuesFrom {
		holderRef := ref{from.Kind, r.namespace, from.Name}
		key := cmp.Or(from.ValuesKey, "values.yaml")
		holder, isAbsent := r.cluster.holder(holderRef)
		text, hasKey := "", false
		if holder != nil {
			text, hasKey = dataOf(holder.actual)[key]
			isAbsent = !hasKey
		}
		isSecret := !hasKey || holder.mayHoldSecrets || isEncrypted(text) || text == unknown(key)
		switch {
		case isAbsent && from.Optional:
		case !isSecret:
			found = append(found, valuesSource{from, text, writtenValue(holder, key, text)})
		case from.TargetPath == "" && isSopsFile(text):
			found = append(found, valuesSource{from, text, text})
		case from.TargetPath != "" && (hasKey || !from.Optional):
			name := notInVariable().ReplaceAllString(r.namespace+"_"+from.Name+"_"+key, "_")
			secrets[name] = variable{value: unknown(name), origin: fromSecret, holder: holderRef}
			found = append(found, valuesSource{from, unknown(name), unknown(name)})
		default:
			r.doubt(valuesMissing, key+" of "+holderRef.String())
		}
	}
	return found
}

var notInVariable = lazy.Regexp(`^[0-9]|\W`)

func isSopsFile(text string) bool {
	found, ok := sops.Find(text)
	_, err := parseValues(text)
	return ok && found.IsFile && !found.IsEncoded && err == nil
}

// writtenValue returns a text that Flux's syntax turns into the actual value.
func writtenValue(holder *object, key, actual string) string {
	// Flux does not see a placeholder under base64.
	isEncoded := holder.kind == kindSecret && textAt(holder.actual.Object, "stringData", key) == ""
	if holder.scope == nil || isEncoded {
		return escapeFlux(actual)
	}
	return dataOf(holder.written.Object)[key]
}

func escapeFlux(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// compose merges values in Flux's order. Only an encrypted file, which cannot be merged, starts a new layer.
func compose(sources []valuesSource, text func(valuesSource) string, inline map[string]any) ([]layer, error) {
	var layers []layer
	// Flux lets a targetPath change the mappings that the result shares with the inline values, and so does this.
	inline, _ = mapTexts(inline, strings.Clone).(map[string]any)
	result := map[string]any{}
	for _, source := range sources {
		var err error
		switch {
		case isEncrypted(text(source)):
			layers = append(layers, layer{values: result}, layer{encrypted: text(source)})
			result = map[string]any{}
		case source.TargetPath != "":
			result = mergeValues(result, inline)
			err = setPath(result, source.TargetPath, text(source), source.Literal)
		default:
			var values map[string]any
			values, err = parseValues(text(source))
			result = mergeValues(result, values)
		}
		if err != nil {
			return nil, errors.New(source.Kind + "/" + source.Name + ": " + err.Error())
		}
	}
	return append(layers, layer{values: mergeValues(result, inline)}), nil
}

// parseValues quotes nothing in its error, because the text may be from a Secret.
func parseValues(text string) (map[string]any, error) {
	value, err := parse(text)
	values, isMapping := value.(map[string]any)
	if err != nil || (!isMapping && value != nil) {
		return nil, errors.New("the values are no YAML mapping")
	}
	return values, nil
}

// mergeValues keeps a null, so that Helm removes the chart's default for that key.
func mergeValues(first, second map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, first)
	for key, value := range second {
		old, wasMapping := merged[key].(map[string]any)
		if now, isMapping := value.(map[string]any); wasMapping && isMapping {
			value = mergeValues(old, now)
		}
		merged[key] = value
	}
	return merged
}

// setPath sets a value as `helm --set` does, or as `--set-string` if the value has quotes around it.
func setPath(values map[string]any, targetPath, text string, isLiteral bool) error {
	steps, err := helmchart.ParsePath(targetPath)
	if err != nil {
		return errors.New("the targetPath is not valid")
	}
	var value any = text
	if !isLiteral {
		if value, err = parseSetValue(text); err != nil {
			return err
		}
	}
	steps.Set(values, value)
	return nil
}

var listItem = lazy.Regexp(`(?s)(?:\\.|[^,\\])+`)

// parseSetValue lets only the last brace end a list, because an item may be a placeholder such as ${NAME}.
func parseSetValue(text string) (any, error) {
	isQuoted := len(text) > 0 && strings.ContainsRune(`'"`, rune(text[0])) && text[0] == text[len(text)-1]
	if isQuoted {
		text = strings.Trim(text, `'"`)
	}
	isList := strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}")
	if isList {
		text = text[1 : len(text)-1]
	}
	items := []any{}
	for _, item := range listItem().FindAllString(text, -1) {
		item = helmchart.Unescape(item)
		if isQuoted {
			items = append(items, item)
		} else {
			items = append(items, helmchart.Typed(item))
		}
	}
	switch {
	case isList:
		return items, nil
	case len(items) > 1:
		return nil, errors.New("the value for the targetPath has a comma with no backslash before it")
	case len(items) == 0:
		return "", nil
	default:
		return items[0], nil
	}
}

// withoutCiphertext returns a copy without the encrypted values, which cannot be decrypted outside their file.
func withoutCiphertext(values map[string]any) map[string]any {
	kept := map[string]any{}
	for key, value := range values {
		if fields, isMapping := value.(map[string]any); isMapping {
			kept[key] = withoutCiphertext(fields)
		} else if !isEncrypted(encode(value)) {
			kept[key] = value
		}
	}
	return kept
}
