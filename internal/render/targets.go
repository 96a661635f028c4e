package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/variables"
)

// target is the name by which a patch or a replacement selects objects.
type target struct{ file, name string }

// targetsIn returns those of a kustomization.
func targetsIn(file string, fields map[string]any) []target {
	type selector struct{ Name string }
	var listed struct {
		Patches, PatchesJSON6902 []struct{ Target selector }
		Replacements             []struct{ Targets []struct{ Select selector } }
	}
	data, _ := json.Marshal(fields)   // it holds JSON values
	_ = json.Unmarshal(data, &listed) // kustomize tells of a malformed one
	var targets []target
	for _, patch := range slices.Concat(listed.Patches, listed.PatchesJSON6902) {
		targets = append(targets, target{file, patch.Target.Name})
	}
	for _, replacement := range listed.Replacements {
		for _, selected := range replacement.Targets {
			targets = append(targets, target{file, selected.Select.Name})
		}
	}
	return targets
}

// unmatched returns the targets that name no object. A name may have gained a prefix or a suffix since.
func (t *template) unmatched(targets []target) []target {
	for _, p := range t.parts {
		if len(targets) == 0 {
			break
		}
		name := nameOf(p.Manifest)
		targets = slices.DeleteFunc(targets, func(wanted target) bool { return strings.Contains(name, wanted.name) })
	}
	return targets
}

// checkTargets refuses a target that names an object as it is called only once its variables are
// filled in. kustomize has seen the placeholder, and has skipped the patch without a word.
func (t *template) checkTargets(filled []apply.Manifest) error {
	for _, wanted := range t.targets {
		for i, p := range t.parts {
			written := p.open.metadata("name")
			if variables.In(written) && strings.Contains(nameOf(filled[i]), wanted.name) {
				message := fmt.Sprintf("%s: the target %s matches nothing, since kustomize knows that object as %s",
					wanted.file, wanted.name, written)
				return invalid(message, "write the name with the placeholder; to patch only some sites, use an overlay")
			}
		}
	}
	return nil
}

func nameOf(m apply.Manifest) string {
	var head struct{ Metadata struct{ Name string } }
	_ = json.Unmarshal(m.JSON, &head) // a name that is not text is refused later
	return head.Metadata.Name
}
