package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/text"
)

// ChartFile marks a folder as a chart.
const ChartFile = "Chart.yaml"

// Chart is the files of one, by their paths in it.
type Chart map[string][]byte

// Unpack reads what `helm package` wrote.
func Unpack(archive []byte) (Chart, error) {
	zip, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	chart := Chart{}
	for entries := tar.NewReader(zip); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return chart, nil
		} else if err != nil {
			return nil, err
		}
		if _, name, inside := strings.Cut(path.Clean(header.Name), "/"); inside && header.Typeflag == tar.TypeReg {
			if chart[name], err = io.ReadAll(entries); err != nil {
				return nil, err
			}
		}
	}
}

// WithoutIgnored leaves out of a folder what Helm does.
func (c Chart) WithoutIgnored() Chart {
	rules, _ := text.Decode(c[".helmignore"]) // what is no text ignores nothing
	matcher := sourceignore.NewMatcher(sourceignore.ReadPatterns(strings.NewReader("/templates/.?*\n"+string(rules)), nil))
	kept := maps.Clone(c)
	maps.DeleteFunc(kept, func(name string, _ []byte) bool { return matcher.Match(strings.Split(name, "/"), false) })
	return kept
}

// stageTemplate is rendered before all others, since Helm begins with the deepest path.
var stageTemplate = "templates/" + strings.Repeat("z/", 32) + "stage.yaml"

// at returns the chart with a template that sets .Release, which all templates share.
// `helm template` has no flag for the revision.
func (c Chart) at(stage Stage) Chart {
	const template = `{{- $_ := set .Release "Revision" %d }}` +
		`{{- $_ := set .Release "IsUpgrade" %t }}{{- $_ := set .Release "IsInstall" %t }}`
	staged := maps.Clone(c)
	staged[stageTemplate] = fmt.Appendf(nil, template, stage.Revision, stage.IsUpgrade, !stage.IsUpgrade)
	return staged
}

// Pack is the reverse of Unpack. It compresses, since Helm limits the size of each file in a chart.
func (c Chart) Pack() ([]byte, error) {
	var archive bytes.Buffer
	err := c.pack(&archive, gzip.DefaultCompression)
	return archive.Bytes(), err
}

func (c Chart) pack(out io.Writer, level int) error {
	zip, _ := gzip.NewWriterLevel(out, level) // the level is valid
	archive := tar.NewWriter(zip)
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if err := archive.WriteHeader(&tar.Header{Name: "chart/" + name, Mode: 0o644, Size: int64(len(c[name]))}); err != nil {
			return err
		}
		if _, err := archive.Write(c[name]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zip.Close())
}

// each calls fn for every file, and for those of packed subcharts.
func (c Chart) each(fn func(name string, content []byte)) {
	for name, content := range c {
		fn(name, content)
		if path.Ext(name) == ".tgz" && path.Base(path.Dir(name)) == "charts" {
			inner, _ := Unpack(content) // Helm tells of a broken one
			inner.each(fn)
		}
	}
}

// builtInSchema matches the drafts that Helm has in it.
var builtInSchema = regexp.MustCompile(`^https?://json-schema\.org/(draft-0[467]/|draft/20(19-09|20-12)/)?schema#?$`)

// hasOutsideSchema reports whether Helm would fetch or open something else to check the values.
func (c Chart) hasOutsideSchema() (found bool) {
	c.each(func(name string, content []byte) {
		if path.Base(name) == "values.schema.json" {
			root, bad := text.JSONStream(content)()
			found = found || bad != nil || (root != nil && refersOutside(root))
		}
	})
	return found
}

func refersOutside(node *yaml.Node) bool {
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i].Value, node.Content[i+1].Value
		isRef := slices.Contains([]string{"$ref", "$dynamicRef", "$recursiveRef"}, key)
		if value != "" && ((isRef && value[0] != '#') || (key == "$schema" && !builtInSchema.MatchString(value))) {
			return true
		}
	}
	return slices.ContainsFunc(node.Content, refersOutside)
}

// definitions returns the CRDs that `helm install` would put in before it renders.
func (c Chart) definitions() (all []definition) {
	c.each(func(name string, content []byte) {
		if strings.Contains("/"+name, "/crds/") && !strings.Contains("/"+name, "/templates/") {
			all = append(all, definitionsIn(content)...)
		}
	})
	return all
}

// definition is the kind that a CRD adds.
type definition struct {
	Group, Scope string
	Names        struct{ Kind, Plural string }
	Versions     []struct {
		Name   string
		Served bool
	}
}

func definitionsIn(raw []byte) (all []definition) {
	data, _ := text.Decode(raw) // the render tells of what cannot be read
	for next := text.Documents(data); ; {
		node, bad := next()
		if node == nil || bad != nil {
			return all
		}
		var object struct {
			Kind string
			Spec definition
		}
		if node.Decode(&object) == nil && object.Kind == "CustomResourceDefinition" {
			all = append(all, object.Spec)
		}
	}
}
