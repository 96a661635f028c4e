package argocd

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
)

const skipMark = "+argocd:skip-file-rendering"

// loadDirectory reads a folder of plain manifests.
func loadDirectory(s source) ([]manifests.Object, error) {
	options := cmp.Or(s.Directory, &directorySpec{})
	var names []string
	for name, content := range s.files {
		inside := strings.TrimPrefix(name, s.dir+"/")
		if migration.IsBelow(name, s.dir) && options.reads(inside) && !bytes.Contains(content, []byte(skipMark)) {
			names = append(names, name)
		}
	}
	// The order decides which copy of an object wins. Argo CD reads a/b.yaml before a.yaml.
	slices.SortFunc(names, func(a, b string) int {
		return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
	})

	var objects []manifests.Object
	for _, name := range names {
		if path.Ext(name) == ".jsonnet" {
			return nil, &failure{needsTool, "jsonnet in " + name}
		}
		found, err := manifests.Read(s.files, []string{name})
		if err != nil && looksLikeManifest(s.files[name]) {
			return nil, err
		}
		objects = append(objects, found...)
	}
	if slices.ContainsFunc(objects, isKustomization) {
		return nil, fmt.Errorf("%s.directory reads a kustomization as a manifest", s.at)
	}
	return objects, nil
}

func isKustomization(o manifests.Object) bool {
	return o.GroupVersionKind().Group == "kustomize.config.k8s.io"
}

// looksLikeManifest tells a broken manifest from another kind of file, which Argo CD skips.
func looksLikeManifest(content []byte) bool {
	has := func(word string) bool { return bytes.Contains(content, []byte(word)) }
	return (has("apiVersion") && has("kind") && has("metadata")) || has("\x00")
}

// reads reports whether Argo CD reads a file, by its path in the source's folder.
func (d directorySpec) reads(name string) bool {
	hasExtension := slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, path.Ext(name))
	return (hasExtension || d.DisableExtensionFilter) &&
		(d.Recurse || !strings.Contains(name, "/")) &&
		(d.Exclude == "" || !matchesGlob(d.Exclude, name, ".")) &&
		(d.Include == "" || matchesGlob(d.Include, name, "."))
}

// matchesGlob knows *, **, ?, [a-z], [!a] and {a,b}. anyChar is a regular expression for what * and ? match.
// As in Argo CD, a malformed pattern matches nothing.
func matchesGlob(glob, name, anyChar string) bool {
	var pattern strings.Builder
	depth := 0
	for rest := glob; rest != ""; {
		part, length := regexp.QuoteMeta(rest[:1]), 1
		switch c := rest[0]; {
		case strings.HasPrefix(rest, "**/") && anyChar != ".":
			part, length = "(.*/)?", 3
		case c == '*':
			part = anyChar + "*"
		case c == '?':
			part = anyChar
		case c == '\\' && len(rest) > 1:
			part, length = regexp.QuoteMeta(rest[1:2]), 2
		case c == '[' && strings.Contains(rest, "]"):
			length = strings.Index(rest, "]") + 1
			part = strings.Replace(rest[:length], "[!", "[^", 1)
		case c == '{':
			part = "(?:"
			depth++
		case c == ',' && depth > 0:
			part = "|"
		case c == '}' && depth > 0:
			part = ")"
			depth--
		}
		pattern.WriteString(part)
		rest = rest[length:]
	}
	matches, _ := regexp.MatchString("^(?:"+pattern.String()+")$", name)
	return matches
}
