package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

var newSourcesFixture = flag.String("sources-fixture", "",
	"write an export, and a state folder with Git revisions in a named cluster, as testdata/sources/NAME")

func (b *box) inNamedCluster() {
	b.edit("", "clusters: {deck: {kubeconfig: "+must(b.user.Kubeconfig())+"}}")
	b.edit("defaults: {", "defaults: {cluster: deck, ")
}

func TestWriteSourcesFixture(t *testing.T) {
	if *newSourcesFixture == "" {
		t.Skip("only with -sources-fixture")
	}
	b := newBox(t, cluster, registry, "")
	b.name = "fixture-sources"
	b.url = "oci://" + registry.Host + "/fixture-sources:stable"
	b.push("1.0.0", configMap("a", "carried"))
	b.run(0, "export", b.url, "--file", "update.tar")
	repository, _ := b.followGit("semver: 1.x")
	b.inNamedCluster()
	repository.Commit("a.yaml", configMap("a", "1"), "-S")
	repository.Run("git tag -s -m release v1.0.0")
	b.once(0)
	repository.Commit("a.yaml", configMap("a", "2"))
	repository.Run("git tag -s -m release v1.1.0")
	b.once(0)

	dir := filepath.Join("testdata/sources", *newSourcesFixture)
	require.NoError(t, os.CopyFS(filepath.Join(dir, "state"), os.DirFS(b.path("state"))))
	for name, text := range map[string]string{
		"cosign.pub": contents(t, publicKey), "signer.pub": repository.Run("cut -d' ' -f1,2 ../signer.pub"),
		"update.tar":  contents(t, b.path("update.tar")),
		"status.json": b.run(0, "status", "-o", "json"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

func TestTheCommitsAndTheExportOfEachReleaseOpen(t *testing.T) {
	t.Parallel()
	dirs := must(filepath.Glob("testdata/sources/*"))
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		b, was := newBox(t, cluster, registry, ""), status.Site{}
		require.NoError(t, os.CopyFS(b.dir, os.DirFS(dir)))
		require.NoError(t, json.Unmarshal([]byte(contents(t, b.path("status.json"))), &was))
		b.name = was.Bundles[0].Name
		b.url = was.Bundles[0].URL
		b.configure("semver: 1.x, keys: [signer.pub]")
		b.inNamedCluster()
		requireKept(t, []byte(contents(t, b.path("status.json"))), []byte(b.run(0, "status", "-o", "json")))

		// With no render and no git, on a cluster that counts as rebuilt.
		require.NoError(t, os.RemoveAll(b.path("state/renders")))
		db := must(store.Open(t.Context(), b.path("state")))
		require.NoError(t, db.SetCluster("deck", store.Cluster{}))
		require.NoError(t, db.Close())
		b.once(3)
		require.Equal(t, "2", b.value(greeting, "data", "v"))
		b.run(0, "rollback", b.name)
		require.Equal(t, "1", b.value(greeting, "data", "v"))
		b.run(0, "remove", b.name, "--yes")

		require.NoError(t, os.RemoveAll(b.path("state")))
		b.url = "oci://" + registry.Host + "/" + b.name + ":stable"
		b.configure("keys: [cosign.pub]")
		b.run(0, "import", "update.tar")
		require.Equal(t, "carried", b.value(greeting, "data", "v"))
		b.run(0, "remove", b.name, "--yes")
	}
}
