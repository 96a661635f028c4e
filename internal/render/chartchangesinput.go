package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// changesLoader reads a chart folder's resources, patches and image overrides, decrypted and substituted.
// They are substituted before they meet Helm's output, in which a placeholder is only text.
type changesLoader struct {
	site   *siteRender
	folder chartFolder
	sub    *substituter
}

func readChartChanges(site *siteRender, folder chartFolder) (chartChanges, error) {
	l := changesLoader{site: site, folder: folder, sub: site.newSubstituter()}
	changes := chartChanges{specFile: folder.path(chartfolder.SpecFile), namespace: site.Namespace}
	for _, name := range folder.Resources {
		documents, err := l.resources(name)
		if err != nil {
			return changes, err
		}
		changes.resources = append(changes.resources, documents...)
	}
	for _, entry := range folder.Patches {
		patches, err := l.patches(entry, fmt.Sprintf("%s:%d", changes.specFile, entry.Line))
		if err != nil {
			return changes, err
		}
		changes.patches = append(changes.patches, patches...)
	}
	for _, image := range folder.Images {
		l.fillTexts(fmt.Sprintf("%s:%d", changes.specFile, image.Line),
			&image.Name, &image.NewName, &image.NewTag, &image.Digest)
		changes.images = append(changes.images, image)
	}
	return changes, l.sub.err()
}

func (l changesLoader) decrypted(key, name string) ([]byte, error) {
	raw, err := l.folder.listedFile(key, name)
	if err != nil {
		return nil, err
	}
	return l.site.decrypt(l.folder.path(name), raw)
}

func (l changesLoader) resources(name string) (documents []document, _ error) {
	content, err := l.decrypted("resources", name)
	if err != nil {
		return nil, err
	}
	err = eachDocument(l.folder.path(name), content, newNodeDecoder(), func(d document) error {
		if len(d.fields) == 0 {
			return nil // SOPS writes an empty document as {}
		}
		return eachObject(d, func(object document) error {
			if !object.hasDisabled("substitute") {
				object = l.fill(object)
			}
			documents = append(documents, object)
			return nil
		})
	})
	return documents, err
}

// patches returns each document of an entry. place is the entry's position in the spec file.
func (l changesLoader) patches(entry chartfolder.Patch, place string) ([]folderPatch, error) {
	name := place + ": patch"
	content := []byte(entry.Patch)
	var err error
	if entry.Path != "" {
		name = l.folder.path(entry.Path)
		if content, err = l.decrypted("patches", entry.Path); err != nil {
			return nil, err
		}
	}
	bodies, err := patchBodies(name, content)
	if err != nil {
		return nil, err
	}
	if len(bodies) == 0 {
		return nil, invalid(place+": the patch is empty", "write the patch, or remove the entry")
	}
	target := kustomize.Target(entry.Target)
	l.fillTexts(place, &target.Name, &target.Namespace, &target.LabelSelector, &target.AnnotationSelector)
	patches := make([]folderPatch, len(bodies))
	for i, body := range bodies {
		patches[i] = folderPatch{entry: entry, subject: subjectOf(entry)}
		filled := l.fill(document{origin: name, fields: map[string]any{"patch": body}}).fields["patch"]
		fields, isMerge := filled.(map[string]any)
		own := unstructured.Unstructured{Object: fields}
		switch {
		case entry.Target != chartfolder.Target{} && isMerge:
			// kustomize needs a kind and a name, although it then uses the target.
			own.SetKind(cmp.Or(own.GetKind(), "Any"))
			own.SetName(cmp.Or(own.GetName(), "any"))
			patches[i].Target = target
		case entry.Target != chartfolder.Target{}:
			patches[i].Target = target
		case own.GetKind() != "" && own.GetName() != "":
			patches[i].own = own
			patches[i].subject = l.ownSubject(entry, body)
		default:
			return nil, invalid(place+": the patch does not say which objects it is for",
				"add a target; a strategic merge patch can instead have a kind and a metadata.name")
		}
		patches[i].JSON, _ = json.Marshal(filled) // JSON values always encode
	}
	// Without the key, an encrypted patch tells neither which object it is for, nor what it does.
	return slices.DeleteFunc(patches, func(p folderPatch) bool {
		return l.site.opener.Blind && containsStandIn(p.JSON)
	}), nil
}

// patchBodies returns each document of a patch, which is a mapping or a list of operations.
func patchBodies(name string, raw []byte) (bodies []any, _ error) {
	err := eachValue(name, raw, newNodeDecoder(), func(_ string, body any) error {
		if fields, isMapping := body.(map[string]any); !isMapping || len(fields) > 0 {
			bodies = append(bodies, body)
		}
		return nil
	})
	return bodies, err
}

func subjectOf(entry chartfolder.Patch) string {
	t := entry.Target
	words := strings.Fields(strings.Join([]string{t.Kind, t.Name, t.LabelSelector, t.AnnotationSelector}, " "))
	return fmt.Sprintf("%.200s", cmp.Or(strings.Join(words, " "), "its target"))
}

// ownSubject names the object of a patch that has no target, unless the name may have been decrypted.
func (l changesLoader) ownSubject(entry chartfolder.Patch, body any) string {
	fields, _ := body.(map[string]any)
	d := document{fields: fields}
	if entry.Path != "" && !strings.Contains(string(l.folder.file(entry.Path)), d.metadata("name")) {
		return "the object in " + entry.Path
	}
	return fmt.Sprintf("%.60s %.140s", d.text("kind"), d.metadata("name"))
}

// fill returns a copy with the site's variables in it.
func (l changesLoader) fill(d document) document {
	return l.sub.inSyntax(d, l.site.Substitute).clone()
}

// fillTexts substitutes in place. A value stays text, even if it looks like a number.
// It refuses a text that becomes empty, because an empty target selects every object.
func (l changesLoader) fillTexts(origin string, texts ...*string) {
	l.sub.origin = origin
	for _, t := range texts {
		filled := *t
		var bad *text.Error
		switch l.site.Substitute {
		case SiteSyntax:
			filled = l.sub.text(*t)
		case FluxSyntax:
			filled, bad = l.sub.envsubst(*t)
		case NoSyntax:
		}
		if bad == nil && *t != "" && strings.TrimSpace(filled) == "" {
			bad = &text.Error{
				Message: "a field of the target or the image is empty after variables are filled in",
				Hint:    "give the variable a value that is not empty",
			}
		}
		if bad != nil {
			l.sub.fail(bad)
		}
		*t = filled
	}
}
