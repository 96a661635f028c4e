package channel

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/tender-edge/tender/internal/render/variables"
)

// ComparedSecret returns an encrypted variable whose value a selector compares, or "". Such a selector has no answer:
// to decrypt the value would let the selector test guesses, and to compare the ciphertext would choose the wrong sites.
func ComparedSecret(selector string, values variables.Set) string {
	requirements, _ := labels.ParseToRequirements(selector) // A malformed selector compares nothing.
	return comparedSecret(requirements, values)
}

func comparedSecret(requirements []labels.Requirement, values variables.Set) string {
	for _, r := range requirements {
		asksIfSet := r.Operator() == selection.Exists || r.Operator() == selection.DoesNotExist
		if !asksIfSet && variables.IsEncrypted(values[r.Key()]) {
			return r.Key()
		}
	}
	return ""
}

// ComparedSecret returns one of a site's encrypted variables that the document's selectors or the rings compare, or "".
func (d *Document) ComparedSecret(rings *Rings, values variables.Set) string {
	if !slices.ContainsFunc(slices.Collect(maps.Values(values)), variables.IsEncrypted) {
		return ""
	}
	var selectors []string
	for _, group := range d.Groups {
		selectors = append(selectors, group.Selector)
	}
	for _, entry := range d.Entries() {
		selectors = append(selectors, entry.Selector)
	}
	if rings != nil {
		for _, ring := range rings.List {
			if variables.IsEncrypted(values[ring.Apart]) {
				return ring.Apart
			}
			selectors = append(selectors, ring.Selector)
		}
	}
	for _, selector := range selectors {
		if name := ComparedSecret(selector, values); name != "" {
			return name
		}
	}
	return ""
}

// HasEncryptedValues reports whether the document has a value that is encrypted for a site.
func (d *Document) HasEncryptedValues() bool {
	for _, values := range d.Sites {
		for _, value := range values {
			if variables.IsEncrypted(value) {
				return true
			}
		}
	}
	return false
}
