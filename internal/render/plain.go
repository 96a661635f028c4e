package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/kustomize"
	"github.com/tender-edge/tender/internal/render/variables"
)

// readPlain reads the manifests in a folder and below it, or in one file.
func (s *siteRender) readPlain(t *template) error {
	names, skipped, err := listManifests(s.Files, s.Path)
	if err != nil {
		return err
	}
	t.skipped = skipped
	decoder := newNodeDecoder()
	for _, name := range names {
		content, err := s.decrypt(name, s.Files[name])
		if err != nil {
			return err
		}
		if err := eachDocument(name, content, decoder, t.add); err != nil {
			return err
		}
	}
	return nil
}

// listManifests returns the sorted names of the manifest files at root, and of the other files there.
func listManifests(files map[string][]byte, root string) (manifests, skipped []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		rest, inside := strings.CutPrefix(name, root+"/")
		switch {
		case name == root:
			rest = path.Base(name)
		case !inside && root != ".":
			continue
		}
		if rest == PrerenderedFile {
			continue
		}
		if isHidden(rest) {
			skipped = append(skipped, name)
			continue
		}
		if err := checkPlain(name, files[name], root); err != nil {
			return nil, nil, err
		}
		if path.Base(name) == variables.DeclarationFile || name == PinFile {
			continue
		}
		if IsManifestName(name) {
			manifests = append(manifests, name)
		} else {
			skipped = append(skipped, name)
		}
	}
	if root != "." && len(manifests)+len(skipped) == 0 {
		return nil, nil, problem.New(problem.EmptyBundle, fmt.Sprintf("the bundle has no files at the path %q", root)).
			WithHint("set path to a folder or file in the bundle; its top folder contains: " + topLevel(files))
	}
	return manifests, skipped, nil
}

// IsManifestName reports whether a file's extension makes it a manifest.
func IsManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func isHidden(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || part == "__MACOSX"
	})
}

func topLevel(files map[string][]byte) string {
	seen := map[string]bool{}
	for name := range files {
		top, _, _ := strings.Cut(name, "/")
		seen[top] = true
	}
	names := slices.Sorted(maps.Keys(seen))
	return strings.Join(names[:min(len(names), 10)], ", ")
}

// checkPlain refuses a kustomization or a chart below a folder of plain manifests. To build
// each one that is found would apply a base beside its overlays, and staging beside production.
func checkPlain(name string, content []byte, root string) error {
	folder := fmt.Sprintf("the folder %q", root)
	if root == "." {
		folder = "the bundle's top folder"
	}
	var what, otherwise string
	switch {
	case isChartFile(name, content):
		what = "a Helm chart"
		otherwise = "move the chart to a bundle of its own"
	case kustomize.IsKustomization(name):
		what = "a kustomization"
		otherwise = "add a kustomization.yaml to " + folder + " that lists what to build"
	default:
		return nil
	}
	return invalid(fmt.Sprintf("%s: found %s, but tender expects only plain manifests under %s", name, what, folder),
		fmt.Sprintf("set path to %s (in the bundle's settings, or with --path), or %s", path.Dir(name), otherwise))
}
