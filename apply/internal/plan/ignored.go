package plan

import (
	"slices"
	"strconv"

	"github.com/tender-edge/tender/internal/base/fieldpath"
)

// IgnoredFields are the fields of one object that are left to others.
type IgnoredFields []fieldpath.Path

// keepLiveValues returns wanted, with live's values at path and below it. It edits wanted in place.
//
// Of a mapping it copies only the keys that wanted has, so that tender does not take over what others have added.
// Omitting the fields instead would delete those that only tender owns.
func keepLiveValues(wanted, live any, path fieldpath.Path) any {
	step := fieldpath.Step{Key: fieldpath.Any}
	rest := path
	if len(path) > 0 {
		step = path[0]
		rest = path[1:]
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		theirs, _ := live.(map[string]any)
		for key, value := range wanted {
			isChosen := step.Field == "" && (step.Key == key || step.Key == fieldpath.Any)
			if !isChosen || key == BundleLabel || key == OwnerAnnotation {
				continue
			}
			wanted[key] = keepLiveValues(value, theirs[key], rest)
			if wanted[key] == nil {
				delete(wanted, key)
			}
		}
		return wanted
	case []any:
		if len(path) > 0 {
			theirs, _ := live.([]any)
			return keepLiveItems(wanted, theirs, step, rest)
		}
	}
	if len(path) > 0 {
		return wanted
	}
	return live
}

func keepLiveItems(wanted, live []any, step fieldpath.Step, rest fieldpath.Path) []any {
	for i, item := range wanted {
		chosen := step.Key == fieldpath.Any || step.Key == strconv.Itoa(i)
		key := "name"
		if step.Field != "" {
			chosen = keyOf(item, step.Field) == step.Key
			key = step.Field
		}
		// A new item has no live value to keep.
		if partner := findLiveIndex(item, i, key, live); chosen && partner >= 0 {
			wanted[i] = keepLiveValues(item, live[partner], rest)
		}
	}
	return wanted
}

// findLiveIndex finds a list's item in the live list, by its key or else by its index.
// It returns -1 for a new item.
func findLiveIndex(item any, place int, key string, live []any) int {
	if name := keyOf(item, key); name != keyOf(nil, key) {
		return slices.IndexFunc(live, func(other any) bool { return keyOf(other, key) == name })
	}
	if place >= len(live) {
		return -1
	}
	return place
}
