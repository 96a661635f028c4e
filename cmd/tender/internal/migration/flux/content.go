package flux

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/variables"
)

// content is the part of a chart folder in which a site fills in variables.
type content struct {
	layers  []layer
	patches []chartfolder.Patch
	images  []chartfolder.Image
}

// setContent writes the values and the patches. They keep Flux's placeholders if a site would make the same
// of them as Flux did. Otherwise they get this cluster's values.
func (r release) setContent(b *bundle) {
	secrets := map[string]variable{}
	sources := r.valuesSources(secrets)
	if isEncrypted(encode(r.spec.Values)) {
		r.doubt(valuesMissing, "the encrypted part of spec.values")
	}
	actual, err := r.content(r.spec, sources, func(s valuesSource) string { return s.actual })
	if err != nil {
		r.fail(invalidObject, err.Error())
		return
	}
	if written, uses := r.withPlaceholders(sources, actual); written != nil {
		b.Substitute = render.FluxSyntax
		b.uses = uses
		maps.Copy(b.uses, secrets)
		written.addTo(b, func(text string) string { return replaceUnknown(text, fluxPlaceholder) })
	} else {
		b.uses = secrets
		placeholder := func(name string) string { return r.sitePlaceholder(b, name) }
		actual.addTo(b, func(text string) string { return replaceUnknown(variables.Escape(text), placeholder) })
	}
	r.noteVariables(b.uses)
	for _, secret := range hashedSecretsIn(encode(r.spec.Values), r.cluster.objects) {
		r.doubt(unknownField, "spec.values names "+secret.String()+", whose hash changes when a site decrypts it")
	}
}

// sitePlaceholder stands for a secret in a bundle with tender's syntax.
func (r release) sitePlaceholder(b *bundle, name string) string {
	if _, isKnown := b.uses[name]; !isKnown {
		b.uses[name] = variable{value: unknown(name), origin: fromSecret, holder: r.owner}
		r.doubt(unknownField, secretAsText(name))
	}
	return "${{ site." + name + " }}"
}

func secretAsText(name string) string {
	return "the placeholder for " + name + " is now always text, with no default and no function"
}

func (r release) content(spec releaseSpec, sources []valuesSource, text func(valuesSource) string) (content, error) {
	layers, err := compose(sources, text, withoutCiphertext(spec.Values))
	return content{layers, r.patches(spec), r.images(spec)}, err
}

// withPlaceholders returns nil if there is no placeholder, or if a site would not get the actual content.
//
// Flux substitutes in a ConfigMap or a patch as text, and with the variables of that object's own Kustomization.
// A site substitutes in parsed values, with one set of variables, and in decrypted files too.
func (r release) withPlaceholders(sources []valuesSource, actual content) (*content, map[string]variable) {
	s := r.object.scope
	if s == nil {
		if slices.ContainsFunc(sources, func(s valuesSource) bool {
			return s.written != escapeFlux(s.actual) && !isEncrypted(s.actual)
		}) {
			r.note(variablesFilledIn, "")
		}
		return nil, nil
	}
	var spec releaseSpec
	fields, _ := r.object.written.Object.Object["spec"].(map[string]any)
	// The other fields may have a placeholder where a number or a boolean belongs.
	_, badSpec := migration.Decode(map[string]any{
		"values":        fields["values"],
		"postRenderers": fields["postRenderers"],
	}, "spec", &spec)
	written, badValues := r.content(spec, sources, func(s valuesSource) string { return s.written })
	uses := map[string]variable{}
	filled, badPlaceholder := written.filled(func(value any) (any, error) { return s.fill(value, uses) })
	wanted, _ := actual.filled(func(value any) (any, error) { return value, nil })
	isValid := badSpec == nil && badValues == nil && badPlaceholder == nil
	switch {
	case isValid && len(uses) == 0:
		return nil, nil
	case isValid && filled == wanted && len(actual.layers) == 1:
		for i := range written.patches {
			written.patches[i].Target = actual.patches[i].Target
		}
		return &written, uses
	}
	r.note(variablesFilledIn, "")
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		if v := uses[name]; v.isGuessed() {
			r.doubt(variablesUnread, name+" from "+v.unread.String())
		} else if v.isUpToTheUser() {
			r.doubt(unknownField, secretAsText(name))
		}
	}
	return nil, nil
}

// filled returns the content as JSON, after fill has changed each part.
func (c content) filled(fill func(any) (any, error)) (string, error) {
	var parts []any
	for _, l := range c.layers {
		parts = append(parts, l.values)
	}
	for _, p := range c.patches {
		parsed, err := parse(p.Patch)
		if err != nil {
			return "", err
		}
		parts = append(parts, parsed)
	}
	for _, i := range c.images {
		// A site keeps each of these as text, and so does YAML in a text of several lines.
		parts = append(parts, strings.Join([]string{i.Name, i.NewName, i.NewTag, i.Digest, "."}, "\n"))
	}
	for i := range parts {
		var err error
		if parts[i], err = fill(parts[i]); err != nil {
			return "", err
		}
	}
	return encode(parts), nil
}

// addTo adds the content to a chart folder, with each text changed.
func (c content) addTo(b *bundle, change func(string) string) {
	for i, l := range c.layers {
		name := fmt.Sprintf("values-from-%d.yaml", i/2+1)
		text := format(mapTexts(l.values, change))
		switch {
		case l.encrypted != "":
			name = fmt.Sprintf("values-from-%d.sops.yaml", i/2+1)
			text = []byte(l.encrypted)
			b.NeedsDecryptionKey = true
		case len(l.values) == 0:
			continue
		case i == len(c.layers)-1:
			name = chartfolder.ValuesFile
		}
		b.Files[name] = text
		if name != chartfolder.ValuesFile || len(b.Chart.ValuesFiles) > 0 {
			b.Chart.ValuesFiles = append(b.Chart.ValuesFiles, name)
		}
	}
	for _, p := range c.patches {
		if parsed, err := parse(p.Patch); err == nil && hasUnknown(p.Patch) {
			p.Patch = string(format(mapTexts(parsed, change))) // a placeholder may need quotes
		} else {
			p.Patch = change(p.Patch)
		}
		b.Chart.Patches = append(b.Chart.Patches, p)
	}
	for _, i := range c.images {
		b.Chart.Images = append(b.Chart.Images, chartfolder.Image{
			Name: change(i.Name), NewName: change(i.NewName), NewTag: change(i.NewTag), Digest: change(i.Digest),
			Optional: true,
		})
	}
}
