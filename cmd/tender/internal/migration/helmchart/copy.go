// Package helmchart repeats what Helm does for both Flux and Argo CD: it completes a chart from a repository's
// folder, and sets values as --set does.
package helmchart

import (
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/render/helm"
)

const (
	// Dir is the subfolder of a chart folder that has a copied chart.
	Dir = "chart"
	// maxDepth ends charts that depend on each other.
	maxDepth = 10
)

// Metadata is a part of Chart.yaml.
type Metadata struct {
	Name         string
	Dependencies []struct{ Name, Repository string }
}

// ReadMetadata also reads requirements.yaml, where old charts list their dependencies.
func ReadMetadata(files migration.Files, dir string) (metadata Metadata) {
	for _, name := range []string{helm.ChartFile, "requirements.yaml"} {
		_ = yaml.Unmarshal(files[path.Join(dir, name)], &metadata) // Helm reports a broken file.
	}
	return metadata
}

// IsIn reports whether a folder has a chart.
func IsIn(files migration.Files, dir string) bool {
	_, found := files[path.Join(dir, helm.ChartFile)]
	return found
}

// Copy copies the chart in a repository's folder to Dir. It adds the dependencies that are elsewhere in the
// repository, as `helm dependency build` does.
func Copy(to, from migration.Files, dir string) { copyTo(to, Dir, from, dir, 0) }

func copyTo(to migration.Files, toDir string, from migration.Files, dir string, depth int) {
	for name, content := range migration.Below(from, dir) {
		// These files instruct the old tools, and `tender push` would leave out what a .sourceignore lists.
		if !strings.HasPrefix(name, ".argocd-source") && path.Base(name) != ".sourceignore" {
			to[path.Join(toDir, name)] = content
		}
	}
	for _, dependency := range ReadMetadata(from, dir).Dependencies {
		relative, isLocal := strings.CutPrefix(dependency.Repository, "file://")
		subchart := path.Join(toDir, "charts", path.Base(dependency.Name))
		if isLocal && depth < maxDepth && !IsIn(to, subchart) && !hasArchive(to, subchart) {
			copyTo(to, subchart, from, manifests.Clean(path.Join(dir, relative)), depth+1)
		}
	}
}

func hasArchive(files migration.Files, chart string) bool {
	for name := range files {
		if matches, _ := path.Match(chart+"-[0-9]*.tgz", name); matches {
			return true
		}
	}
	return false
}
