package vendoring

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/cmd/tender/internal/folder"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

// serveCharts starts a repository with web 1.0.0 and 2.0.0, whose bytes differ from every other repository's.
func serveCharts(t *testing.T) string {
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("PATH", t.TempDir())
	files := map[string]string{"index.yaml": "entries:\n  web:\n"}
	for _, version := range []string{"1.0.0", "2.0.0"} {
		chart := helm.Chart{helm.ChartFile: []byte("name: web\nversion: " + version), "README": []byte(t.TempDir())}
		archive, err := chart.Pack()
		require.NoError(t, err)
		files[version] = string(archive)
		files["index.yaml"] += fmt.Sprintf("  - {version: %[1]s, urls: [%[1]s]}\n", version)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, files[path.Base(req.URL.Path)])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func filesIn(t *testing.T, dir string) map[string][]byte {
	files, err := folder.Read(dir, nil)
	require.NoError(t, err)
	return files
}

func stepsFor(t *testing.T, r Request) (steps []step, before, after state) {
	before, after, err := new(Downloader).prepare(t.Context(), r)
	require.NoError(t, err)
	steps, err = plan(before, after)
	require.NoError(t, err)
	return steps, before, after
}

func TestAFolderIsRepairedAfterACrashAtEachStep(t *testing.T) {
	first := Request{Chart: "web", Repo: serveCharts(t), Version: "1.0.0"}
	for name, change := range map[string]Request{
		"create": first, "update": {Version: "2.0.0"}, "other bytes": {Chart: "web", Repo: serveCharts(t)},
	} {
		for done, total := 0, 1; done <= total; done++ {
			dir := t.TempDir()
			first.Dir, change.Dir = dir, dir
			if name != "create" {
				_, err := new(Downloader).Vendor(t.Context(), first)
				require.NoError(t, err)
			}
			steps, before, after := stepsFor(t, change)
			total = len(steps)
			require.NoError(t, write(dir, steps[:done]))
			require.NoError(t, os.Mkdir(filepath.Join(dir, stagingDir), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, stagingDir, "0"), []byte("half"), 0o600))

			hasNewSpec := slices.ContainsFunc(steps[:done], func(s step) bool { return s.name == chartfolder.SpecFile })
			repair, want := Request{Dir: dir}, after.files
			if !hasNewSpec && name == "create" {
				repair = change
			} else if !hasNewSpec {
				want = before.files
			}
			_, err := new(Downloader).Vendor(t.Context(), repair)
			require.NoError(t, err, "%s, after %d steps", name, done)
			assert.Equal(t, want, filesIn(t, dir), "%s, after %d steps", name, done)
		}
	}
}

func TestAFailedWriteIsUndone(t *testing.T) {
	parent := t.TempDir()
	r := Request{Dir: filepath.Join(parent, "apps", "web"), Chart: "web", Repo: serveCharts(t), Version: "1.0.0"}
	failing := step{name: "a file that cannot be removed"}
	steps, _, _ := stepsFor(t, r)
	require.Error(t, write(r.Dir, append(steps, failing)))
	assert.NoDirExists(t, filepath.Join(parent, "apps"))

	require.NoError(t, write(r.Dir, steps))
	steps, before, _ := stepsFor(t, Request{Dir: r.Dir, Version: "2.0.0"})
	require.Error(t, write(r.Dir, append(steps, failing)))
	assert.Equal(t, before.files, filesIn(t, r.Dir))
}
