package channel

import (
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tender-edge/tender/internal/render/variables"
)

// Labels are the values of a channel that its rings refer to.
type Labels struct {
	Variables variables.Set            `json:"variables,omitempty"`
	Groups    []Group                  `json:"groups,omitempty"`
	Sites     map[string]variables.Set `json:"sites,omitempty"`
}

// labelsOf returns those of a document's values that can decide a site's place in the rings.
func labelsOf(d *Document, rings []Ring) Labels {
	needed := map[string]bool{}
	for _, ring := range rings {
		addKeys(needed, ring.Selector)
		needed[ring.Apart] = true
	}
	var found Labels
	for _, group := range d.Groups {
		if values := keepKeys(group.Variables, needed); values != nil {
			found.Groups = append(found.Groups, Group{Selector: group.Selector, Variables: values})
		}
	}
	for _, group := range found.Groups {
		addKeys(needed, group.Selector)
	}
	found.Variables = keepKeys(d.Variables, needed)
	for site, all := range d.Sites {
		if values := keepKeys(all, needed); values != nil {
			if found.Sites == nil {
				found.Sites = map[string]variables.Set{}
			}
			found.Sites[site] = values
		}
	}
	return found
}

// VariableNames returns the variables that a channel sets, or uses in a selector. They include the site's name.
func (d *Document) VariableNames() map[string]bool {
	names := map[string]bool{variables.SiteName: true}
	addNames := func(values variables.Set) {
		for name := range values {
			names[name] = true
		}
	}
	addNames(d.Variables)
	for _, values := range d.Sites {
		addNames(values)
	}
	for _, group := range d.Groups {
		addNames(group.Variables)
		addKeys(names, group.Selector)
	}
	for _, entry := range d.Entries() {
		addKeys(names, entry.Selector)
	}
	if d.Rings != nil {
		for _, ring := range d.Rings.List {
			addKeys(names, ring.Selector)
		}
	}
	return names
}

func addKeys(keys map[string]bool, selector string) {
	requirements, _ := labels.ParseToRequirements(selector) // A channel file's selectors have been checked.
	for _, requirement := range requirements {
		keys[requirement.Key()] = true
	}
}

// keepKeys returns nil if values has none of the keys.
func keepKeys(values variables.Set, keys map[string]bool) variables.Set {
	kept := maps.Clone(values)
	maps.DeleteFunc(kept, func(name, _ string) bool { return !keys[name] })
	if len(kept) == 0 {
		return nil
	}
	return kept
}
