package plan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tender-edge/tender/internal/base/fieldpath"
)

// IgnoredFields are the fields of one object that are left to others.
type IgnoredFields []fieldpath.Path

// yield returns wanted, with live's values from the end of path down. Of a
// mapping it takes only wanted's keys, so as not to claim what others have added.
// To leave the fields out would delete those that are still ours.
func yield(wanted, live any, path fieldpath.Path) any {
	step, rest := fieldpath.Step{Key: fieldpath.Any}, path
	if len(path) > 0 {
		step, rest = path[0], path[1:]
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		theirs, _ := live.(map[string]any)
		for key, value := range wanted {
			if step.Field != "" || (step.Key != key && step.Key != fieldpath.Any) || key == BundleLabel || key == OwnerAnnotation {
				continue
			}
			if wanted[key] = yield(value, theirs[key], rest); wanted[key] == nil {
				delete(wanted, key)
			}
		}
		return wanted
	case []any:
		if len(path) > 0 {
			theirs, _ := live.([]any)
			return yieldItems(wanted, theirs, step, rest)
		}
	}
	if len(path) > 0 {
		return wanted
	}
	return live
}

func yieldItems(wanted, live []any, step fieldpath.Step, rest fieldpath.Path) []any {
	for i, item := range wanted {
		chosen := step.Key == fieldpath.Any || step.Key == strconv.Itoa(i)
		key := "name"
		if step.Field != "" {
			chosen = keyOf(item, step.Field) == step.Key
			key = step.Field
		}
		// An item that is new has nobody's value to keep.
		if partner := partnerOf(item, i, key, live); chosen && partner >= 0 {
			wanted[i] = yield(item, live[partner], rest)
		}
	}
	return wanted
}

func keyOf(item any, key string) string {
	fields, _ := item.(map[string]any)
	return fmt.Sprint(fields[key])
}

// partnerOf finds a list's item in the live list: by its key, or with none by its place. It returns -1 for a new item.
func partnerOf(item any, place int, key string, live []any) int {
	if name := keyOf(item, key); name != keyOf(nil, key) {
		return slices.IndexFunc(live, func(other any) bool { return keyOf(other, key) == name })
	}
	if place >= len(live) {
		return -1
	}
	return place
}
