package vendoring

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

const (
	specHeader = "# After you change chart, repo, version or verify, run `tender vendor` on this folder.\n" +
		"# `tender vendor --update` takes the highest version that the range under version allows.\n"
	specExamples = `
# Patches and image overrides run after Helm. Write them as in a kustomization:
#
# patches:
#   - target: {kind: Deployment}
#     patch: |
#       - op: add
#         path: /spec/template/spec/priorityClassName
#         value: shop-critical
# images:
#   - name: ghcr.io/example/app
#     newName: registry.example.com/mirror/app
`
	newValues = "# The values that differ from the chart's own. `helm show values vendor/*.tgz` lists those.\n"
)

func newSpecFile(spec chartfolder.Spec) []byte {
	return slices.Concat([]byte(specHeader), spec.Format(), []byte(specExamples))
}

// editSpecFile changes only the lines of the keys in which two specs differ. To decode and encode
// the file would lose its blank lines, and change the style of the user's patches.
func editSpecFile(raw []byte, old, spec chartfolder.Spec) ([]byte, error) {
	if bytes.Equal(old.Format(), spec.Format()) {
		return raw, nil
	}
	const byteOrderMark = "\ufeff"
	content, hasMark := strings.CutPrefix(string(raw), byteOrderMark)
	e := editor{lines: slices.Collect(strings.Lines(strings.TrimSuffix(content, "\n") + "\n")), end: "\n"}
	if strings.Contains(content, "\r\n") {
		e.end = "\r\n"
	}
	e.set("", "chart", spec.Chart)
	e.set("", "releaseName", spec.ReleaseName, "version", "repo", "chart")
	if old.Verify != spec.Verify {
		e.open("verify", "version", "repo", "chart")
		e.set("verify", "keyring", spec.Verify.Keyring)
		e.set("verify", "key", spec.Verify.Key)
	}
	e.set("", "version", spec.Version, "repo", "chart")
	e.set("", "repo", spec.Repo, "chart")
	edited := strings.Join(e.lines, "")
	if hasMark {
		edited = byteOrderMark + edited
	}
	result, err := chartfolder.ParseSpec(chartfolder.SpecFile, []byte(edited))
	if err != nil || !bytes.Equal(result.Format(), spec.Format()) {
		const message = "cannot change " + chartfolder.SpecFile + ", which is not UTF-8 with one key on each line"
		return nil, problem.WithHint(errors.New(message),
			"change the file yourself, and run `tender vendor DIR` with no flags")
	}
	return []byte(edited), nil
}

// editor changes the lines of a YAML file. It may break a file in an unusual style, so its user checks the result.
type editor struct {
	lines []string
	end   string
}

// set gives a key a value, and removes the key for an empty value. parent is "" for a key at the top.
// A new key goes after the first of the given keys that the file has, or else directly under its parent.
func (e *editor) set(parent, key, value string, after ...string) {
	encoded, _ := yaml.Marshal(value) // text always encodes
	entry := key + ": " + strings.TrimSpace(string(encoded))
	name, old := e.find(parent, key)
	switch {
	case name == nil && value == "", name != nil && old.Value == value:
	case name == nil:
		e.insert(parent, entry, after)
	case value == "":
		e.replace(name, cmp.Or(old.LineComment, name.LineComment))
	default:
		e.replace(name, entry+" "+cmp.Or(old.LineComment, name.LineComment))
	}
}

// open makes a key at the top ready for keys on the lines below it.
func (e *editor) open(key string, after ...string) {
	switch name, old := e.find("", key); {
	case name == nil:
		e.insert("", key+":", after)
	case old.Style == yaml.FlowStyle || old.Kind != yaml.MappingNode:
		e.replace(name, key+": "+cmp.Or(old.LineComment, name.LineComment))
	}
}

// replace removes the key's line if text is empty.
func (e *editor) replace(key *yaml.Node, text string) {
	if key.Line > len(e.lines) {
		return
	}
	if text == "" {
		e.lines = slices.Delete(e.lines, key.Line-1, key.Line)
		return
	}
	e.lines[key.Line-1] = strings.Repeat(" ", key.Column-1) + strings.TrimSpace(text) + e.end
}

func (e *editor) insert(parent, entry string, after []string) {
	for _, key := range append(after, parent) {
		name, value := e.find("", key)
		if name == nil || value.Line > len(e.lines) {
			continue
		}
		line, column := value.Line, name.Column
		if key == parent {
			line, column = name.Line, name.Column+2
			if len(value.Content) > 0 {
				column = value.Content[0].Column
			}
		}
		e.lines = slices.Insert(e.lines, line, strings.Repeat(" ", column-1)+entry+e.end)
		return
	}
}

// find returns nil if the key is missing.
func (e *editor) find(parent, key string) (name, value *yaml.Node) {
	var document yaml.Node
	if yaml.Unmarshal([]byte(strings.Join(e.lines, "")), &document) != nil || len(document.Content) == 0 {
		return nil, nil
	}
	mapping := document.Content[0]
	if parent != "" {
		_, mapping = e.find("", parent)
	}
	for i := 0; mapping != nil && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}
