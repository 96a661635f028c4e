package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

func (s *siteRender) newSubstituter() *substituter {
	sub := newSubstituter(s.resolver.lookup, s.opener)
	if s.Purpose == toPublish {
		// A publisher has no site's values.
		sub.lookup = func(string) (string, *text.Error) { return firstStandIn, nil }
	}
	sub.hasStandIns = s.Purpose == toPublish || s.resolver.standIn != ""
	return sub
}

// substitute returns a template's objects with the site's variables in them.
func (s *siteRender) substitute(t *template) ([]apply.Manifest, error) {
	sub := s.newSubstituter()
	manifests := make([]apply.Manifest, len(t.objects))
	var renames []rename
	var shortcut *splicer
	if s.Purpose == toCompare {
		shortcut = s.newSplicer(t, sub)
	}
	for i, object := range t.objects {
		manifests[i] = object.Manifest
		d := object.parsed
		if d.fields == nil {
			continue
		}
		if data := shortcut.splice(i); data != nil {
			manifests[i].JSON = data
			continue
		}
		switch {
		case !t.needsSubstitution(d, object.JSON):
		case t.syntax == FluxSyntax:
			d = sub.flux(d, object.JSON)
		default:
			d = sub.document(d)
			if t.isFromKustomize && sub.errors == nil {
				renames = append(renames, rehash(d)...)
			}
		}
		if s.Purpose == toPublish && differsBySite(object) {
			d = identityOnly(object.parsed)
		} else if t.hasStandIns && containsStandIn(object.JSON) {
			d = identityOnly(d)
		}
		manifests[i].JSON, _ = json.Marshal(d.fields) // JSON values always encode
		if s.heads != nil {
			s.heads[i] = headOfFilled(d, manifests[i].JSON)
		}
	}
	applyRenames(manifests, renames)
	renameHeads(s.heads, renames)
	if sub.errors != nil || s.Purpose == toPublish {
		return manifests, sub.err()
	}
	return manifests, t.checkTargets(manifests)
}

// rename is the old and the new name of an object that a kustomize generator has made.
type rename struct{ from, to []byte }

// rehash names a generated object by its content after substitution, so that a changed value restarts
// the pods that use the object. It returns no rename for any other object.
func rehash(d document) []rename {
	name := kustomize.Hashed().FindStringSubmatch(d.metadata("name"))
	if name == nil || (!d.isSecret() && d.text("kind") != "ConfigMap") {
		return nil
	}
	hash, err := kustomize.Hash(d.fields)
	if err != nil {
		return nil // the API server refuses such an object
	}
	return []rename{{from: []byte(name[0]), to: []byte(name[1] + "-" + hash)}}
}

// applyRenames can replace plain bytes, because an old name ends in a hash and so occurs nowhere by chance.
func applyRenames(manifests []apply.Manifest, renames []rename) {
	for _, r := range renames {
		for i := range manifests {
			if bytes.Contains(manifests[i].JSON, r.from) {
				manifests[i].JSON = bytes.ReplaceAll(manifests[i].JSON, r.from, r.to)
			}
		}
	}
}

// differsBySite reports whether an object cannot be validated without a site's values. A publisher does not know
// which syntax a site uses, so Flux's syntax counts too, in the fields where it would fail validation.
func differsBySite(object templateObject) bool {
	d := object.parsed
	return d.isSecret() ||
		bytes.Contains(object.JSON, []byte("${{")) ||
		strings.Contains(d.text("apiVersion")+d.text("kind"), "$") ||
		anyText(d.fields["metadata"], func(text string) bool { return strings.Contains(text, "${") })
}

// identityOnly reduces a document whose content is not known to its kind, namespace and name.
// Equal placeholders give equal identities, so a duplicate is still found.
func identityOnly(d document) document {
	standIn := func(value string) string {
		if !strings.Contains(value, "${") {
			return value
		}
		return fmt.Sprintf("site-%.6x", sha256.Sum256([]byte(value)))
	}
	name := d.metadata("name")
	if name == "" && d.metadata("generateName") != "" {
		name = "${" + d.origin
	}
	return document{origin: d.origin, fields: map[string]any{
		"apiVersion": standIn(d.text("apiVersion")),
		"kind":       standIn(d.text("kind")),
		"metadata":   map[string]any{"name": standIn(name), "namespace": standIn(d.metadata("namespace"))},
	}}
}
