package main

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/cmd/tender/internal/vendoring"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/testenv"
)

// vendorRig is a working folder with the real Helm, and a Helm repository that serves the subfolder www.
type vendorRig struct {
	*testing.T
	dir, checkout string
	server        *httptest.Server
	requests      atomic.Int32
}

func newVendorRig(t *testing.T, parts ...testenv.Part) *vendorRig {
	testenv.Need(t, append(parts, testenv.Tool("helm"))...)
	t.Setenv("PATH", testenv.Bin()+string(os.PathListSeparator)+os.Getenv("PATH"))
	dir := t.TempDir()
	r := &vendorRig{T: t, dir: dir, checkout: testenv.Root()}
	t.Chdir(dir)
	for _, name := range []string{"HOME", "HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, filepath.Join(dir, "."+name))
	}
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(dir, "repositories.yaml"))
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(dir, "logins.json"))
	r.server = httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(r.server.Close)
	return r
}

func (r *vendorRig) serve(w http.ResponseWriter, req *http.Request) {
	r.requests.Add(1)
	http.FileServer(http.Dir("www")).ServeHTTP(w, req)
}

func (r *vendorRig) run(line string, more ...string) {
	r.Helper()
	args := append(strings.Fields(line), more...)
	cmd := exec.CommandContext(r.Context(), args[0], args[1:]...)
	// A proxy at a closed loopback port keeps cosign from asking Sigstore's public services.
	cmd.Env = append(os.Environ(), "COSIGN_PASSWORD=", "HTTPS_PROXY=http://127.0.0.1:1")
	out, err := cmd.CombinedOutput()
	require.NoError(r, err, "%s: %s", line, out)
}

func (r *vendorRig) write(name, content string) {
	require.NoError(r, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(r, os.WriteFile(name, []byte(content), 0o600))
}

func (r *vendorRig) read(name string) string {
	content, err := os.ReadFile(name)
	require.NoError(r, err)
	return string(content)
}

func (r *vendorRig) edit(name, old, replacement string) {
	require.Contains(r, r.read(name), old)
	r.write(name, strings.Replace(r.read(name), old, replacement, 1))
}

// testChart is a chart with one ConfigMap, which by default has the chart's name.
type testChart struct{ name, version, object, value, metadata string }

func (r *vendorRig) writeChart(dir string, c testChart) {
	r.write(dir+"/Chart.yaml", "apiVersion: v2\nname: "+c.name+"\nversion: "+c.version+"\n"+c.metadata)
	r.write(dir+"/templates/config.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: "+
		cmp.Or(c.object, "{{ .Chart.Name }}")+"\ndata:\n  value: "+cmp.Or(c.value, "v{{ .Chart.Version }}")+"\n")
}

// pack puts a chart's archive in www, and returns the archive's path.
func (r *vendorRig) pack(c testChart, flags ...string) string {
	r.writeChart("src/"+c.name, c)
	r.run("helm package src/"+c.name+" -d www", flags...)
	return "www/" + c.name + "-" + c.version + ".tgz"
}

func (r *vendorRig) publish(name string, versions ...string) {
	for _, version := range versions {
		r.pack(testChart{name: name, version: version})
	}
	r.index()
}

func (r *vendorRig) index() { r.run("helm repo index www") }

func (r *vendorRig) startRegistry(options testenv.RegistryOptions) *testenv.Registry {
	r.Chdir(r.checkout) // testenv finds its programs from the working folder
	defer r.Chdir(r.dir)
	testenv.Need(r.T, testenv.Distribution)
	registry, err := testenv.StartRegistry(r.TempDir(), options)
	require.NoError(r, err)
	r.Cleanup(registry.Stop)
	return registry
}

// words splits a command line, in which REPO stands for the repository's URL.
func (r *vendorRig) words(line string) []string {
	return strings.Fields("vendor " + strings.ReplaceAll(line, "REPO", r.server.URL))
}

// vendor returns the change of each archive, such as "Updated web 1.0.0 1.1.0", and the notes.
func (r *vendorRig) vendor(line string) (changes []string, notes string) {
	r.Helper()
	code, stdout, stderr := call(r.T, append(r.words(line), "-o", "json")...)
	require.Equal(r, exitOK, code, "%s: %s", line, stderr)
	var result vendoring.Result
	require.NoError(r, json.Unmarshal([]byte(stdout), &result))
	for _, a := range result.Archives {
		changes = append(changes, strings.Join(strings.Fields(
			string(a.Change)+" "+a.Name+" "+a.PreviousVersion+" "+a.Version), " "))
	}
	return changes, stderr
}

func (r *vendorRig) expect(line string, want ...string) (notes string) {
	r.Helper()
	changes, notes := r.vendor(line)
	require.Equal(r, want, changes, line)
	return notes
}

// refuse runs a command that must fail, must mention the texts, and must leave the folder apps exactly as it was.
func (r *vendorRig) refuse(want exitCode, line string, mentions ...string) (stderr string) {
	r.Helper()
	before := r.snapshot()
	code, _, stderr := call(r.T, r.words(line)...)
	require.Equal(r, want, code, "%s: %s", line, stderr)
	assert.Equal(r, before, r.snapshot(), line)
	for _, text := range mentions {
		assert.Contains(r, stderr, text, line)
	}
	return stderr
}

// snapshot returns the content of each file in apps, and "" for each folder.
func (r *vendorRig) snapshot() map[string]string {
	all := map[string]string{}
	_ = filepath.WalkDir("apps", func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			all[name] = ""
		}
		if err == nil && !entry.IsDir() {
			all[name] = r.read(name)
		}
		return nil
	})
	return all
}

const webSpec, webLock = "apps/web/" + chartfolder.SpecFile, "apps/web/" + chartfolder.LockFile

func (r *vendorRig) spec() chartfolder.Spec {
	spec, err := chartfolder.ParseSpec(webSpec, []byte(r.read(webSpec)))
	require.NoError(r, err)
	return spec
}

func (r *vendorRig) lock() chartfolder.Lock {
	lock, err := chartfolder.ParseLock(webLock, []byte(r.read(webLock)))
	require.NoError(r, err)
	return lock
}

func (r *vendorRig) render() string {
	code, stdout, stderr := call(r.T, "render", "apps/web", "-n", "shop")
	require.Equal(r, exitOK, code, stderr)
	return stdout
}
