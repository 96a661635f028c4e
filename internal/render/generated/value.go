package generated

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/mask"
)

// generatedValue is text that differs between renders of one chart, such as a password or a certificate.
type generatedValue struct {
	field   string
	renders []string
	// live is the value in the cluster, or "".
	live string
	// set changes the first render.
	set func(string)
}

// values returns the object's generated values. A Secret's are decoded, and the cluster has its stringData as data.
func (o Object) values() (found []generatedValue) {
	var renders []any
	for _, d := range o.Renders {
		renders = append(renders, d.Fields)
	}
	if !o.Renders[0].isSecret() {
		return findGenerated("", renders, o.Live.Fields, nil)
	}
	for _, v := range findGenerated(".stringData", fieldOfEach(renders, "stringData"), o.Live.Fields["data"], nil) {
		v.live = decodeData(v.live)
		found = append(found, v)
	}
	for _, v := range findGenerated(".data", fieldOfEach(renders, "data"), o.Live.Fields["data"], nil) {
		set := func(plain string) { v.set(base64.StdEncoding.EncodeToString([]byte(plain))) }
		if decoded := span(v.renders).mapEach(decodeData); decoded.isRandom() {
			found = append(found, generatedValue{v.field, decoded, decodeData(v.live), set})
		}
	}
	return found
}

func decodeData(encoded string) string {
	plain, _ := base64.StdEncoding.DecodeString(encoded) // the engine refuses a value that is not base64
	return string(plain)
}

func fieldOfEach(values []any, key string) (fields []any) {
	for _, value := range values {
		mapping, _ := value.(map[string]any)
		fields = append(fields, mapping[key])
	}
	return fields
}

// asStrings returns nil unless all values are text.
func asStrings(values []any) (texts []string) {
	for _, value := range values {
		text, isText := value.(string)
		if !isText {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// findGenerated returns the strings at and below a field that differ between renders. It leaves annotations out:
// a random annotation is there to restart pods, which a changed setting may need.
func findGenerated(field string, renders []any, live any, set func(string)) (found []generatedValue) {
	switch first := renders[0].(type) {
	case string:
		if texts := asStrings(renders); span(texts).isRandom() && set != nil {
			liveText, _ := live.(string)
			return []generatedValue{{field, texts, liveText, set}}
		}
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(first)) {
			if _, isMapping := first[key].(map[string]any); key != "annotations" || !isMapping {
				set := func(text string) { first[key] = text }
				inner := field + "." + mask.Name(key)
				found = append(found, findGenerated(inner, fieldOfEach(renders, key), liveFields[key], set)...)
			}
		}
	case []any:
		liveItems, _ := live.([]any)
		return findGeneratedInList(field, renders, liveItems)
	}
	return found
}

func findGeneratedInList(field string, renders, live []any) (found []generatedValue) {
	first, _ := renders[0].([]any)
	items := make([][]any, len(first))
	var joined span
	for _, render := range renders {
		list, _ := render.([]any)
		if len(list) != len(first) {
			return nil
		}
		for i, item := range list {
			items[i] = append(items[i], item)
		}
		joined = append(joined, joinItems(list))
	}
	if joined.isRandom() && !slices.Contains(joined, "") {
		set := func(text string) {
			for i, item := range itemEnd().Split(text, len(first)+1)[:len(first)] {
				first[i] = item
			}
		}
		return []generatedValue{{field, joined, joinItems(live), set}}
	}
	for i := range first {
		inner := fmt.Sprintf("%s[%d]", field, i)
		set := func(text string) { first[i] = text }
		if len(findGenerated(inner, items[i], nil, set)) > 0 {
			found = append(found, findGenerated(inner, items[i], findLiveItem(items, i, live), set)...)
		}
	}
	return found
}

const itemSeparator = "\x1e"

var itemEnd = lazy.Regexp(itemSeparator + `[\n ]`)

// joinItems makes one text of a list of texts, such as a command's arguments, so that items may come and go
// around a generated value. A flag shares a line with its value. Any other list gives "".
func joinItems(list []any) string {
	var joined strings.Builder
	items := asStrings(list)
	for i, item := range items {
		if strings.Contains(item, itemSeparator) {
			return ""
		}
		end := "\n"
		isFlag := strings.HasPrefix(item, "-") && !strings.Contains(item, "=")
		if isFlag && i+1 < len(items) && !strings.HasPrefix(items[i+1], "--") {
			end = " "
		}
		joined.WriteString(item + itemSeparator + end)
	}
	return joined.String()
}

// findLiveItem finds an item in the live list, or returns nil. items has each item's renders.
// The position counts only if the rest of the list is unchanged. Otherwise one live item alone must match.
func findLiveItem(items [][]any, i int, live []any) any {
	if slices.EqualFunc(items, live, matchesFixedText) {
		return live[i]
	}
	for _, matches := range []func([]any, any) bool{hasSameName, hasSameAccount, matchesFixedText} {
		found := slices.DeleteFunc(slices.Clone(live), func(item any) bool { return !matches(items[i], item) })
		if len(found) != 1 {
			continue
		}
		competing := slices.DeleteFunc(slices.Clone(items), func(item []any) bool { return !matches(item, found[0]) })
		if len(competing) == 1 {
			return found[0]
		}
	}
	return nil
}

func hasSameName(renders []any, live any) bool {
	return matchesInKeys(renders, live, func(key string) bool { return key == "name" })
}

func hasSameAccount(renders []any, live any) bool {
	return matchesInKeys(renders, live, accountKey().MatchString)
}

// matchesInKeys reports whether an item has fixed text under at least one chosen key,
// and the live item has the same text under each such key.
func matchesInKeys(renders []any, live any, isChosen func(key string) bool) (hasAny bool) {
	first, _ := renders[0].(map[string]any)
	liveFields, _ := live.(map[string]any)
	for key := range first {
		if texts := asStrings(fieldOfEach(renders, key)); isChosen(key) && texts != nil && !span(texts).isRandom() {
			if liveFields[key] != texts[0] {
				return false
			}
			hasAny = true
		}
	}
	return hasAny
}

// matchesFixedText reports whether the live value has each text that is the same in all renders.
// The API server may have added fields, and dropped empty ones.
func matchesFixedText(renders []any, live any) bool {
	switch first := renders[0].(type) {
	case string:
		return first == "" || span(asStrings(renders)).isRandom() || live == first
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(first)), func(key string) bool {
			return !matchesFixedText(fieldOfEach(renders, key), liveFields[key])
		})
	case []any:
		liveItems, _ := live.([]any)
		for i := range first {
			var items []any
			for _, render := range renders {
				if list, _ := render.([]any); i < len(list) {
					items = append(items, list[i])
				}
			}
			if i >= len(liveItems) || !matchesFixedText(items, liveItems[i]) {
				return false
			}
		}
		return true
	default:
		return live == nil || fmt.Sprint(live) == fmt.Sprint(first)
	}
}

// credentialTexts returns the texts of an object that may hold a credential. A Secret's are decoded.
func credentialTexts(d Manifest) (texts []string) {
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case string:
			texts = append(texts, value)
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			for key, item := range value {
				_, isMapping := item.(map[string]any)
				if !isMapping || !slices.Contains([]string{"metadata", "status", "selector"}, key) {
					walk(item)
				}
			}
		}
	}
	if !d.isSecret() {
		walk(d.Fields)
		return texts
	}
	walk(d.Fields["data"])
	texts = span(texts).mapEach(decodeData)
	walk(d.Fields["stringData"])
	return texts
}
