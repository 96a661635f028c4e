package render

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// contentType is what a path in a bundle holds.
type contentType int

const (
	plainContent contentType = iota
	kustomizeContent
	chartContent
)

// contentAt returns what root holds, and the path to render. That is the folder,
// if root names a file that makes the folder a kustomization or a chart.
func contentAt(files map[string][]byte, root string) (contentType, string) {
	root = path.Clean(root)
	has := func(name string) bool {
		_, ok := files[path.Join(root, name)]
		return ok
	}
	_, isFile := files[root]
	switch {
	case IsChartFolder(files, root):
		return chartContent, root
	case has("kustomization.yaml"), has("kustomization.yml"), has("Kustomization"):
		return kustomizeContent, root
	case has(helm.ChartFile), isFile && strings.HasSuffix(root, ".tgz"):
		return chartContent, root
	case isFile && (kustomize.IsKustomization(root) || isChartFile(root, files[root])):
		return contentAt(files, path.Dir(root))
	default:
		return plainContent, root
	}
}

// isChartFile reports whether a file makes its folder a chart or a chart folder.
func isChartFile(name string, content []byte) bool {
	if path.Base(name) != chartfolder.SpecFile {
		return path.Base(name) == helm.ChartFile
	}
	// A signed bundle may have a manifest of that name, and must go on rendering as it did.
	objects, _ := Objects(name, content)
	return !slices.ContainsFunc(objects, func(o Object) bool { return o.GetAPIVersion() != "" && o.GetKind() != "" })
}

// IsChartFolder reports whether the path is a folder with a chartfolder.SpecFile.
func IsChartFolder(files map[string][]byte, root string) bool {
	name := path.Join(root, chartfolder.SpecFile)
	content, ok := files[name]
	return ok && isChartFile(name, content)
}

// IsChart reports whether the path would be rendered with Helm.
func IsChart(files map[string][]byte, root string) bool {
	content, _ := contentAt(files, root)
	return content == chartContent
}

// PlainFiles returns the manifest files at a path that are applied as they are written.
// It returns none for a kustomization or a chart.
func PlainFiles(files map[string][]byte, root string) []string {
	content, root := contentAt(files, root)
	if content != plainContent {
		return nil
	}
	names, _, _ := listManifests(files, root) // a render reports the error
	return names
}

// Roots returns the paths that a site could render. That is the bundle's top, unless the top
// is a plain folder with charts or kustomizations below it.
func Roots(files map[string][]byte) []string {
	if content, _ := contentAt(files, "."); content != plainContent {
		return []string{"."}
	}
	var roots []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !isRootFile(name, files[name]) || isHidden(name) {
			continue
		}
		if !isInSubchart(name, roots) && !isInChartFolder(files, name) {
			roots = append(roots, path.Dir(name))
		}
	}
	if roots == nil {
		return []string{"."}
	}
	return roots
}

// isRootFile reports whether a file makes its folder a chart or a kustomization. A component cannot be built alone.
func isRootFile(name string, content []byte) bool {
	if kustomize.IsKustomization(name) {
		return !bytes.Contains(content, []byte("kustomize.config.k8s.io/v1alpha1"))
	}
	return isChartFile(name, content)
}

// isInChartFolder reports whether a file belongs to a chart folder above its own folder, as a local chart does.
func isInChartFolder(files map[string][]byte, name string) bool {
	for dir := path.Dir(name); dir != "."; {
		if dir = path.Dir(dir); IsChartFolder(files, dir) {
			return true
		}
	}
	return false
}

func isInSubchart(name string, roots []string) bool {
	return strings.Contains("/"+name, "/charts/") &&
		slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(name, root+"/") })
}
