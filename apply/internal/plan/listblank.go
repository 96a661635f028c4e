package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Most lists in a custom resource are atomic: they have one owner, so managedFields cannot show who filled a blank
// in an item. The previous manifest can: if it had the same blank, then somebody else has written the live value.

// listBlank is a blank in an item of a list.
type listBlank struct {
	hash string
	item map[string]any
	key  string
	// live is the value at the same place in the live object, if any.
	live any
}

// findListBlanks compares wanted with live, which may be nil.
func findListBlanks(wanted, live any, path kube.FieldPath, isInList bool) (found []listBlank) {
	switch wanted := wanted.(type) {
	case map[string]any:
		theirs, _ := live.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			at := append(slices.Clip(path), key)
			if isInList && isBlank(wanted[key]) {
				found = append(found, listBlank{hashPath(at), wanted, key, theirs[key]})
			}
			found = append(found, findListBlanks(wanted[key], theirs[key], at, isInList)...)
		}
	case []any:
		for _, item := range mappings(wanted) {
			at := append(slices.Clip(path), keyOf(item, "name"))
			found = append(found, findListBlanks(item, liveItem(item, mappings(live)), at, true)...)
		}
	}
	return found
}

// liveItem finds an item by its name, or else by all the values that it has. It returns nil if that is not clear.
func liveItem(item map[string]any, live []map[string]any) map[string]any {
	matches := slices.DeleteFunc(live, func(other map[string]any) bool {
		if !isBlank(item["name"]) {
			return !reflect.DeepEqual(item["name"], other["name"])
		}
		return !isPartOf(item, other)
	})
	if len(matches) != 1 {
		return nil
	}
	return matches[0]
}

// isPartOf reports whether live has each value of wanted that is not blank.
func isPartOf(wanted, live any) bool {
	if isBlank(wanted) {
		return true
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		theirs, _ := live.(map[string]any)
		differs := func(key string) bool { return !isPartOf(wanted[key], theirs[key]) }
		return !slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), differs)
	case []any:
		theirs, _ := live.([]any)
		return slices.EqualFunc(wanted, theirs, isPartOf)
	default:
		return reflect.DeepEqual(wanted, live)
	}
}

func hashListBlanks(fields map[string]any) string {
	var hashes []string
	for _, blank := range findListBlanks(fields, nil, nil, false) {
		hashes = append(hashes, blank.hash)
	}
	slices.Sort(hashes)
	return strings.Join(slices.Compact(hashes), "")
}

// carryListBlanks gives each blank of wanted its live value, if the previous manifest had that blank too.
// earlier is the ListBlanks of the previous manifest.
func carryListBlanks(wanted, live map[string]any, earlier string) {
	for _, blank := range findListBlanks(wanted, live, nil, false) {
		if !isBlank(blank.live) && strings.Contains(earlier, blank.hash) {
			blank.item[blank.key] = blank.live
		}
	}
}
