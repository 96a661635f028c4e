package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/cmd/tender/internal/vendoring"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

func TestVendorCreatesRestoresAndUpdatesAFolder(t *testing.T) {
	r := newVendorRig(t)
	r.publish("web", "1.0.0", "1.1.0-rc.1")
	r.expect("web apps/web --repo REPO", "Added web 1.0.0")
	assert.Equal(t, chartfolder.Spec{Chart: "web", Repo: r.server.URL, Version: "^1.0.0", ReleaseName: "web"}, r.spec())
	assert.Equal(t, r.read("www/web-1.0.0.tgz"), r.read("apps/web/vendor/web-1.0.0.tgz"))
	assert.Contains(t, r.render(), "v1.0.0")

	r.publish("web", "1.2.0", "2.0.0")
	created := r.snapshot()
	requests := r.requests.Load()
	r.expect("apps/web", "Unchanged web 1.0.0")
	assert.Equal(t, requests, r.requests.Load(), "a complete folder needs no network")
	require.NoError(t, os.RemoveAll("apps/web/vendor"))
	r.expect("apps/web", "Restored web 1.0.0")
	assert.Equal(t, created, r.snapshot())

	r.write("apps/web/vendor/mine-1.0.0.tgz", "mine")
	notes := r.expect("apps/web --update", "Updated web 1.0.0 1.2.0")
	assert.Contains(t, notes, "2.0.0")
	assert.NoFileExists(t, "apps/web/vendor/web-1.0.0.tgz")
	assert.FileExists(t, "apps/web/vendor/mine-1.0.0.tgz")

	r.edit(webSpec, "^1.0.0", "2.x # agreed with the shops")
	assert.Contains(t, r.expect("apps/web", "Updated web 1.2.0 2.0.0"), chartfolder.LockFile)

	r.write("apps/web/values.yaml", "size: 3\n")
	want := strings.NewReplacer("2.x", "~1.1.0-0", "releaseName: web", "releaseName: shop").Replace(r.read(webSpec))
	r.expect("web apps/web --repo REPO/ --version ~1.1.0-0 --release-name shop", "Updated web 2.0.0 1.1.0-rc.1")
	assert.Equal(t, want, r.read(webSpec))
	assert.Equal(t, "size: 3\n", r.read("apps/web/values.yaml"))

	require.NoError(t, os.Remove(webLock))
	r.expect("apps/web", "Added web 1.1.0-rc.1")
}

func TestVendorRefusesAndLeavesTheFolderAsItWas(t *testing.T) {
	r := newVendorRig(t)
	r.publish("web", "1.0.0", "1.2.0")
	r.refuse(exitFailure, "web apps/web --repo REPO --version 1.1.0", "1.0.0, 1.2.0")
	r.refuse(exitFailure, "wbe apps/web --repo REPO", "web")
	r.refuse(exitFailure, "web apps/web --repo REPO/other", "/other/index.yaml")
	r.refuse(exitFailure, "apps/web", chartfolder.SpecFile)
	for _, name := range []string{"Chart.yaml", "kustomization.yaml", "deployment.yaml"} {
		r.write("apps/"+name+".d/"+name, "kind: Any\n")
		r.refuse(exitFailure, "web apps/"+name+".d --repo REPO", name)
	}
	r.expect("web apps/web --repo REPO --version 1.0.0", "Added web 1.0.0")
	good := chartfolder.Digest([]byte(r.read("www/web-1.0.0.tgz")))

	listed := chartfolder.Digest([]byte(r.read("www/web-1.2.0.tgz")))
	r.write("www/web-1.2.0.tgz", r.read("www/web-1.0.0.tgz"))
	r.refuse(exitFailure, "apps/web --version 1.2.0", good)
	r.edit("www/index.yaml", strings.TrimPrefix(listed, "sha256:"), strings.TrimPrefix(good, "sha256:"))
	r.refuse(exitFailure, "apps/web --version 1.2.0", "web 1.0.0")

	require.NoError(t, os.Remove("www/web-1.2.0.tgz"))
	r.pack(testChart{name: "web", version: "1.0.0", value: "replaced"})
	r.index()
	r.refuse(exitFailure, "apps/web --update", good)
	r.write("apps/web/vendor/web-1.0.0.tgz", r.read("www/web-1.0.0.tgz"))
	r.refuse(exitFailure, "apps/web", good, "apps/web/vendor/web-1.0.0.tgz")
	require.NoError(t, os.Remove("apps/web/vendor/web-1.0.0.tgz"))
	r.refuse(exitFailure, "apps/web", good)

	require.NoError(t, os.Remove(webLock))
	r.write("apps/web/vendor/web-1.0.0.tgz", "edited")
	r.refuse(exitFailure, "apps/web", "apps/web/vendor/web-1.0.0.tgz")
	require.NoError(t, os.Remove("apps/web/vendor/web-1.0.0.tgz"))
	r.expect("apps/web", "Added web 1.0.0")

	r.write("apps/web/.sourceignore", "*.tgz\n")
	r.refuse(exitFailure, "apps/web", ".sourceignore")
	require.NoError(t, os.Remove("apps/web/.sourceignore"))
	r.server.Close()
	r.refuse(exitFailure, "apps/web --update", r.server.Listener.Addr().String())
}

func TestVendorRefusesABadCommandLine(t *testing.T) {
	t.Chdir(t.TempDir())
	const repo = " --repo https://charts.invalid"
	for _, line := range []string{
		"", "web" + repo, "oci://registry.invalid/web", "web dir", "./web dir" + repo, "web https://charts.invalid",
		"oci://registry.invalid/web dir" + repo, "web dir --repo charts.invalid", "web dir --version >>1" + repo,
		"web dir --release-name Web" + repo, "web dir --verify-key a.pub" + repo, "web dir --cert-file a" + repo,
		"oci://registry.invalid/web:1.0.0 dir --version 2.x", "web dir --repo https://ann:hunter2@charts.invalid",
		"web dir" + repo + "?token=hunter2", "oci://ann:hunter2@registry.invalid/web dir",
	} {
		message, hint := fail(t, exitUsage, "vendor "+line)
		assert.NotContains(t, message+hint, "hunter2")
		assert.NoDirExists(t, "dir")
	}
}

func TestVendorRefusesAVersionThatDoesNotSuitTheFolder(t *testing.T) {
	r := newVendorRig(t)
	r.pack(testChart{name: "web", version: "2.0.0", object: "renamed"})
	r.pack(testChart{name: "web", version: "3.0.0", value: `{{ required "set the size" .Values.size }}`})
	r.publish("web", "1.0.0")
	r.expect("web apps/web --repo REPO --version 1.x", "Added web 1.0.0")
	r.refuse(exitFailure, "apps/web --version 3.x", "set the size")
	assert.Contains(t, r.expect("web apps/new --repo REPO", "Added web 3.0.0"), "set the size")

	plain := r.read(webSpec)
	patch := func(name string) string {
		return "patches:\n  - target: {name: " + name + "}\n" +
			"    patch: '[{op: add, path: /data/more, value: patched}]'\n"
	}
	r.write(webSpec, plain+patch("missing"))
	r.refuse(exitFailure, "apps/web", chartfolder.SpecFile+":")
	r.write(webSpec, plain+"images: [{name: missing, newTag: '1'}]\n")
	r.refuse(exitFailure, "apps/web", chartfolder.SpecFile+":")
	r.write(webSpec, plain+patch("web"))
	assert.Empty(t, r.expect("apps/web", "Unchanged web 1.0.0"))
	r.refuse(exitFailure, "apps/web --version 2.x", "2.0.0")

	// With a variable that chooses objects the trial is a guess, so only the previous chart can tell.
	const bySite = "  - {target: {name: '${{ site.shop }}'}, patch: '{data: {a: b}}', optional: true}\n"
	r.write(webSpec, plain+patch("web")+bySite)
	r.edit(webSpec, "1.x", "2.x")
	r.refuse(exitFailure, "apps/web", "2.0.0")
	require.NoError(t, os.RemoveAll("apps/web/vendor"))
	r.refuse(exitFailure, "apps/web", "2.0.0")
	r.edit(webSpec, "{name: web}", "{name: missing}")
	assert.Contains(t, r.expect("apps/web", "Updated web 1.0.0 2.0.0"), "Warning")

	r.edit(webSpec, "releaseName:", "resources: [missing.yaml]\nreleaseName:")
	r.refuse(exitFailure, "apps/web --version 1.x", "missing.yaml")
}

func TestVendorWorksWithoutHelm(t *testing.T) {
	r := newVendorRig(t)
	r.publish("web", "1.0.0", "1.1.0")
	t.Setenv("PATH", t.TempDir())
	assert.Contains(t, r.expect("web apps/web --repo REPO --version 1.0.0", "Added web 1.0.0"), "helm")
	r.expect("apps/web --version 1.1.0", "Updated web 1.0.0 1.1.0")
}

func TestVendorAddsTheDependenciesThatAChartLacks(t *testing.T) {
	r := newVendorRig(t)
	r.publish("db", "1.0.0", "2.0.0")
	r.publish("cache", "1.0.0")
	r.run("helm repo add shop " + r.server.URL)
	r.write(webSpec, "chart: ./chart\n")
	r.writeChart("apps/web/common", testChart{name: "common", version: "0.1.0"})
	r.writeChart("apps/web/chart", testChart{name: "web", version: "1.0.0", metadata: `dependencies:
  - {name: db, version: 1.x, repository: '@shop'}
  - {name: db, version: 2.x, repository: 'alias:shop', alias: newdb}
  - {name: db, version: 2.x, repository: '` + r.server.URL + `', alias: otherdb}
  - {name: common, version: 0.x, repository: 'file://../common'}
  - {name: cache, version: 1.x, repository: '` + r.server.URL + `'}
`})
	r.run("helm dependency update apps/web/chart")
	for _, name := range []string{"db-1.0.0", "db-2.0.0", "common-0.1.0"} {
		require.NoError(t, os.Remove("apps/web/chart/charts/"+name+".tgz"))
	}
	r.publish("db", "1.1.0")
	require.NoError(t, os.Rename("repositories.yaml", "hidden.yaml"))
	r.expect("apps/web", "Added db 1.0.0", "Added db 2.0.0", "Added common 0.1.0")
	rendered := r.render()
	for _, name := range []string{"web", "db", "newdb", "otherdb", "common", "cache"} {
		assert.Contains(t, rendered, "name: "+name+"\n")
	}

	require.NoError(t, os.Remove("apps/web/chart/Chart.lock"))
	requests := r.requests.Load()
	r.expect("apps/web", "Unchanged db 1.0.0", "Unchanged db 2.0.0", "Unchanged common 0.1.0")
	assert.Equal(t, requests, r.requests.Load())
	r.refuse(exitFailure, "apps/web --update", `"shop"`)
	require.NoError(t, os.Rename("hidden.yaml", "repositories.yaml"))
	r.writeChart("apps/web/common", testChart{name: "common", version: "0.1.0", value: "edited"})
	r.expect("apps/web --update", "Updated db 1.0.0 1.1.0", "Unchanged db 2.0.0", "Updated common 0.1.0 0.1.0")
	assert.Contains(t, r.render(), "edited")

	r.edit("apps/web/chart/Chart.yaml", "file://../common", "file://../../../src/db")
	r.refuse(exitFailure, "apps/web", "file://../../../src/db")
	r.write("apps/web/chart/Chart.yaml", "apiVersion: v1\nname: web\nversion: 1.0.0\n")
	r.write("apps/web/chart/requirements.yaml", "dependencies: [{name: db, version: 2.x, repository: '@shop'}]\n")
	r.expect("apps/web", "Unchanged db 2.0.0", "Removed db 1.1.0", "Removed common 0.1.0")
	assert.NoFileExists(t, "apps/web/vendor/db-1.1.0.tgz")
}

func TestNewestCompletesAPackagedChartAndReadsEachFileOnce(t *testing.T) {
	r := newVendorRig(t)
	r.publish("db", "1.0.0")
	// `helm package` refuses a chart that lacks a dependency, but other tools do not.
	r.writeChart("src/web", testChart{name: "web", version: "1.0.0",
		metadata: "dependencies: [{name: db, version: 1.x, repository: '" + r.server.URL + "'}]\n"})
	r.run("tar -czf www/web-1.0.0.tgz -C src web")
	r.index()
	var downloader vendoring.Downloader
	for _, version := range []string{"", "1.x"} {
		spec := chartfolder.Spec{Chart: "web", Repo: r.server.URL, Version: version}
		got, err := downloader.Newest(t.Context(), spec, nil)
		require.NoError(t, err)
		assert.Equal(t, map[string][]byte{
			"vendor/web-1.0.0.tgz": []byte(r.read("www/web-1.0.0.tgz")),
			"vendor/db-1.0.0.tgz":  []byte(r.read("www/db-1.0.0.tgz")),
		}, got.Archives)
	}
	assert.EqualValues(t, 3, r.requests.Load())
	r.expect("web apps/web --repo REPO", "Added web 1.0.0", "Added db 1.0.0")
	assert.Contains(t, r.render(), "name: db\n")
}
