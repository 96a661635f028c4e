package render

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/sops"
	"github.com/tender-edge/tender/internal/render/variables"
)

// minSecretLength is the length from which a value counts as secret because a Secret has it.
// A shorter value, such as a port or a region, occurs in other objects by chance.
const minSecretLength = 8

// visibleText is the text of a render's objects, by who may see it.
type visibleText struct {
	// shown has the keys and values that a diff prints: all but the values of Secrets.
	shown []string
	// lines has each line of shown. It leaves out CRDs, whose many descriptions are folded differently in their files.
	lines map[string]bool
	// inSecrets has the values of Secrets, decoded.
	inSecrets []string
	// names identify objects. The inventory and the status show them, so they cannot be secret.
	names map[string]bool
}

func visibleTextOf(manifests []apply.Manifest) visibleText {
	o := visibleText{lines: map[string]bool{}, names: map[string]bool{}}
	for _, m := range manifests {
		var d document
		_ = json.Unmarshal(m.JSON, &d.fields) // it was encoded just before
		if d.isSecret() {
			o.inSecrets = append(o.inSecrets, d.takeValues()...)
		}
		o.names[d.text("apiVersion")] = true
		o.names[d.text("kind")] = true
		o.names[d.metadata("name")] = true
		o.names[d.metadata("namespace")] = true
		eachLeaf(d.fields, func(leaf string) {
			o.shown = append(o.shown, leaf)
			if d.text("kind") == "CustomResourceDefinition" {
				return
			}
			for line := range strings.Lines(leaf) {
				o.lines[strings.TrimSpace(line)] = true
			}
		})
	}
	return o
}

// takeValues removes the values from a Secret, and returns them decoded.
func (d document) takeValues() []string {
	var taken []string
	for _, field := range []string{"data", "stringData"} {
		values, _ := d.fields[field].(map[string]any)
		for key, value := range values {
			content, _ := value.(string)
			if decoded, err := base64.StdEncoding.DecodeString(content); err == nil && field == "data" {
				content = string(decoded)
			}
			taken = append(taken, content)
			values[key] = nil
		}
	}
	return taken
}

// exposedSecrets returns the secrets that occur outside the data of a Secret, where the engine would not mask them.
// It refuses an object whose name has an encrypted value of the site, since a name cannot be masked.
func exposedSecrets(ctx context.Context, s *siteRender, out Output) ([]string, error) {
	decrypted := s.decryptedSecrets()
	hasDecrypted := len(decrypted) > 0
	if !hasDecrypted && (len(s.resolver.used) == 0 || !slices.ContainsFunc(out.Manifests, isSecret)) {
		return nil, nil
	}
	visible := visibleTextOf(out.Manifests)
	secrets := slices.Concat(decrypted, secretValues(s, visible.inSecrets))
	found := visible.occurring(withoutPublished(secrets, s.Files))
	if hasDecrypted && (s.Purpose == toApply || s.Purpose == toCompare) {
		derived, err := derivedLines(ctx, s, visible, out.Stage)
		if err != nil {
			return nil, err
		}
		found = append(found, derived...)
	}
	found = slices.DeleteFunc(found, func(secret string) bool { return visible.names[secret] })
	return withoutPublished(found, s.Files), nil
}

// occurring returns the secrets, and their base64 forms, that a diff would print.
func (v visibleText) occurring(secrets []string) []string {
	shown := strings.Join(v.shown, "\x00")
	var found []string
	for _, secret := range secrets {
		for _, form := range []string{strings.TrimSpace(secret), base64.StdEncoding.EncodeToString([]byte(secret))} {
			if mask.Holds(shown, form) {
				found = append(found, form)
			}
		}
	}
	return found
}

// secretValues returns the values of Secrets, and the site's variables that are a part of such a value.
func secretValues(s *siteRender, inSecrets []string) []string {
	found := slices.Clone(inSecrets)
	for name := range s.resolver.used {
		variable := s.Variables[name]
		if slices.ContainsFunc(inSecrets, func(value string) bool { return mask.Holds(value, variable) }) {
			found = append(found, variable)
		}
	}
	return slices.DeleteFunc(found, func(value string) bool {
		return len(value) < minSecretLength || value == s.resolver.values[variables.SiteName]
	})
}

// derivedLines returns the lines that depend on a decrypted value, whatever a chart or kustomize has made of it.
// It renders again with stand-ins for those values, and compares. If that render fails, it returns every line.
func derivedLines(ctx context.Context, s *siteRender, visible visibleText, stage helm.Stage) ([]string, error) {
	blind := newBatch(s.request, &sops.Opener{Blind: true})
	blind.hidesValues = true
	blind.Target.Stage = stage
	// A value that is kept from the cluster would be the same in both renders, although it may hold a secret.
	blind.Target.KeepsGenerated = false
	again := newSiteRender(blind, s.Settings)
	out, err := again.render(ctx)
	derived := maps.Clone(visible.lines)
	if err != nil {
		err = cmp.Or(again.resolver.revealer.checkNames(out.Manifests), s.resolver.revealer.checkRevealedNames(visible))
		return slices.Collect(maps.Keys(derived)), err
	}
	for line := range visibleTextOf(out.Manifests).lines {
		delete(derived, line)
	}
	return slices.Collect(maps.Keys(derived)), nil
}

var ciphertext = regexp.MustCompile(`ENC\[AES256_GCM,[^\]]*\]`)

// withoutPublished drops the values that the bundle also has in the clear, such as a host's
// name. To mask those would garble what is shown, and tell what the secret is.
func withoutPublished(secrets []string, files map[string][]byte) []string {
	secrets = slices.Compact(slices.Sorted(slices.Values(secrets)))
	for _, content := range files {
		if len(secrets) == 0 {
			break
		}
		public := ciphertext.ReplaceAllString(string(content), "")
		secrets = slices.DeleteFunc(secrets, func(secret string) bool {
			return secret == "" || mask.Holds(public, secret)
		})
	}
	return secrets
}
