// Package internal_test holds the direction of imports, which docs/architecture.md draws.
package internal_test

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/tender-edge/tender/"

// layers lists the folders from the top down. A package may import what is in its own
// folder or in a lower layer. The folders of one layer never import one another.
var layers = [][]string{
	{"e2e", "packaging"},
	{"internal/testenv"},
	{"cmd/tender"},
	{"agent", "systemd"},
	{"agent/internal/action"},
	{"agent/internal/attachment"},
	{"agent/internal/importer", "agent/internal/uninstall", "agent/internal/reporter", "agent/internal/diff"},
	{"agent/internal/live"},
	{"agent/internal/supervisor"},
	{"agent/internal/reconcile"},
	{"agent/internal/peers"},
	{"agent/internal/fetch", "agent/internal/apphold", "agent/internal/facts"},
	{"agent/internal/feed", "agent/internal/cluster", "agent/internal/orphan", "agent/internal/request"},
	{"agent/internal/view", "agent/internal/content", "agent/internal/history", "agent/internal/ownership"},
	{"agent/internal/state"},
	{"agent/internal/env"},
	{"agent/internal/sched", "agent/internal/gc"},
	{"agent/internal/fault"},
	{"internal/fleet"},
	{"internal/site/control", "internal/site/metrics", "internal/site/support"},
	{"internal/site/doctor"},
	{"internal/site/status"},
	{"internal/site/policy"},
	{"internal/site/desired"},
	{"internal/site/config"},
	{"internal/fleet/channel", "internal/site/window"},
	{"internal/render"},
	{"source", "apply", "store"},
	{"internal/trust"},
	{"internal/artifact"},
	{"internal/base"},
}

// place returns the innermost folder of the table that holds a package, and its layer.
func place(path string) (folder string, layer int) {
	for i, folders := range layers {
		for _, candidate := range folders {
			if strings.HasPrefix(path+"/", candidate+"/") && len(candidate) > len(folder) {
				folder, layer = candidate, i
			}
		}
	}
	return folder, layer
}

// imports returns what each package of the module imports on Linux, without its tests.
func imports(t *testing.T) map[string][]string {
	all, linux := map[string][]string{}, build.Default
	linux.GOOS = "linux"
	err := filepath.WalkDir("..", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || dir == ".." {
			return err
		}
		if strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"testdata", "dist", "bin"}, entry.Name()) {
			return fs.SkipDir
		}
		if pkg, err := linux.ImportDir(dir, 0); err == nil && len(pkg.GoFiles) > 0 {
			all[strings.TrimPrefix(filepath.ToSlash(dir), "../")] = pkg.Imports
		}
		return nil
	})
	require.NoError(t, err)
	require.Contains(t, all, "cmd/tender")
	return all
}

func TestImportsPointDownwards(t *testing.T) {
	for path, imported := range imports(t) {
		folder, layer := place(path)
		require.NotEmpty(t, folder, "%s is in no layer", path)
		for _, other := range imported {
			other, isOurs := strings.CutPrefix(other, module)
			otherFolder, otherLayer := place(other)
			if isOurs && otherFolder != folder {
				assert.Greater(t, otherLayer, layer, "%s must not import %s", path, other)
			}
		}
	}
}
