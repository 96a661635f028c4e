package render

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/render/helm"
)

// readChartOutput returns the objects in Helm's output, without the chart's tests.
// Lines count from where a template's output starts.
func readChartOutput(rendered []byte) ([]document, error) {
	decoder := newHelmNodeDecoder()
	var all []document
	for i, section := range bytes.Split(append([]byte("\n"), rendered...), []byte("\n---\n# Source: ")) {
		name := []byte("the chart")
		body := section
		if i > 0 {
			name, body, _ = bytes.Cut(section, []byte("\n"))
		}
		err := eachDocument(string(name), append(slices.Clip(body), '\n'), decoder, func(d document) error {
			return eachObject(d, func(object document) error {
				all = append(all, object)
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return withoutRepeatedCRDs(slices.DeleteFunc(all, document.isTest)), nil
}

// withoutRepeatedCRDs keeps one of the copies that subcharts bring in their crds folders.
// Helm applies one over the other, in no fixed order.
func withoutRepeatedCRDs(documents []document) (kept []document) {
	indexes := map[string]int{}
	for _, d := range documents {
		key := d.text("kind") + "/" + d.metadata("namespace") + "/" + d.metadata("name")
		switch index, isRepeated := indexes[key]; {
		case !strings.Contains(d.origin, "crds/") || strings.Contains(d.origin, "/templates/"):
			kept = append(kept, d)
		case !isRepeated:
			indexes[key] = len(kept)
			kept = append(kept, d)
		case d.origin > kept[index].origin:
			kept[index] = d
		}
	}
	return kept
}

// isTest reports whether only `helm test` would make the object. Helm's own --skip-tests
// also drops a hook that is both a test and, say, a pre-install hook.
func (d document) isTest() bool {
	for hook := range strings.SplitSeq(d.annotation("helm.sh/hook"), ",") {
		if !strings.HasPrefix(strings.ToLower(strings.TrimSpace(hook)), "test") {
			return false
		}
	}
	return true
}

func (d document) collection(namespace string) helm.Collection {
	return helm.Collection{
		APIVersion: d.text("apiVersion"),
		Kind:       d.text("kind"),
		Namespace:  cmp.Or(d.metadata("namespace"), namespace),
	}
}
