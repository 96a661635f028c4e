package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render/variables"
)

// Settings are what a site brings to a bundle's files. Equal settings give equal objects, except for a chart.
type Settings struct {
	Site            string
	Path, Namespace string
	Substitute      Substitution
	Variables       variables.Set
	Helm            Helm
	// EncryptedFiles are the variable files that SOPS has encrypted. Variables has tokens for their values.
	EncryptedFiles []VariableFile
}

// VariableFile is a variable file as it is on the disk.
type VariableFile struct {
	Path    string
	Content []byte
}

// Substitution is the syntax of placeholders.
type Substitution string

// The syntaxes.
const (
	SiteSyntax Substitution = ""
	FluxSyntax Substitution = "flux"
	NoSyntax   Substitution = "none"
)

// Substitutions has the syntaxes by their names in the config and in flags.
var Substitutions = map[string]Substitution{"site": SiteSyntax, "flux": FluxSyntax, "none": NoSyntax}

// Helm is what a chart needs.
type Helm struct {
	// ReleaseName is the name that the user has set. It wins over a chart folder's name, which wins over DefaultName.
	ReleaseName, DefaultName string
	ValuesFiles              []ValuesFile
	// Values is JSON with its placeholders filled in, and wins over the files.
	Values []byte
}

// Name returns the release's name, for a bundle that does not give one itself.
func (h Helm) Name() string { return cmp.Or(h.ReleaseName, h.DefaultName) }

// ValuesFile is one entry of helm.valuesFiles.
type ValuesFile struct {
	// OnBox is the file's path on the site, or "" if the site has no such file.
	OnBox string
	// InBundle is the name to look for in the bundle, or "".
	InBundle string
	// Content is the content of the file at OnBox.
	Content []byte
}

// Uses names what a render has read of its Settings, in order and with commas between.
// A change of any other value makes no new release. The names are stored.
type Uses string

// All stands for every setting. It is used until a render has told which settings it reads.
const All Uses = "*"

// No variable can have these names.
const (
	// helmUse is in the Uses of a chart.
	helmUse = "(helm)"
	// releaseNameUse is in the Uses of a chart folder that names its release.
	releaseNameUse = "(release)"
	// prerenderedUse is in the Uses of a chart that was published rendered, which must suit the site's Helm settings.
	prerenderedUse = "(rendered)"
)

// IsChart reports whether the render was of a chart.
func (u Uses) IsChart() bool { return slices.Contains(strings.Split(string(u), ","), helmUse) }

// Variables returns the names of the variables that the render has looked up, whether they were set or not.
func (u Uses) Variables() []string {
	return slices.DeleteFunc(strings.Split(string(u), ","), func(name string) bool {
		return name == "" || strings.HasPrefix(name, "(")
	})
}

// Key is equal for two settings if a render that has read only uses gives the same objects for both.
func (s Settings) Key(uses Uses) string { return s.Path + "\x00" + s.Namespace + "\x00" + s.Sum(uses) }

// Mark sets IsFromChart on a render's manifests. The render cache does not store that field.
func (u Uses) Mark(manifests []apply.Manifest) {
	isChart := u.IsChart()
	for i := range manifests {
		manifests[i].IsFromChart = isChart
	}
}

// values returns the variables with the built-in one, which Flux does not have.
func (s Settings) values() variables.Set {
	if s.Substitute == FluxSyntax {
		return s.Variables
	}
	return s.Variables.With(variables.Set{variables.SiteName: s.Site})
}

// Sum is a fingerprint of the settings that uses names. It is stored, so it must never change for
// the same settings. It is empty for a bundle that uses none.
func (s Settings) Sum(uses Uses) string {
	if uses == "" && s.Substitute == SiteSyntax {
		return ""
	}
	values := s.values()
	parts := [][]string{{string(s.Substitute)}}
	if uses == All {
		all, _ := json.Marshal(values) // text always encodes
		parts = append(parts, []string{string(all)})
		uses = helmUse
	}
	for name := range strings.SplitSeq(string(uses), ",") {
		part := []string{name}
		if value, isSet := values[name]; isSet {
			part = append(part, value)
		} else {
			part = append(part, s.Helm.fingerprint(name)...)
		}
		parts = append(parts, part)
	}
	all, _ := json.Marshal(parts) // text always encodes
	return fmt.Sprintf("%.12x", sha256.Sum256(all))
}

// fingerprint returns the settings that one name of a Uses stands for.
func (h Helm) fingerprint(use string) (parts []string) {
	if use == releaseNameUse || use == prerenderedUse {
		parts = append(parts, h.ReleaseName)
	}
	if use == helmUse || use == prerenderedUse {
		parts = append(parts, h.Name(), string(h.Values))
		for _, file := range h.ValuesFiles {
			parts = append(parts, file.fingerprint())
		}
	}
	return parts
}

func (f ValuesFile) fingerprint() string {
	if f.OnBox != "" {
		return fmt.Sprintf("sha256:%x", sha256.Sum256(f.Content))
	}
	return f.InBundle
}
