package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

var newFixture = flag.String("fixture", "", "write a state folder of this release, as testdata/stores/NAME")

// A fixture is never written again: it stands for the boxes that ran its release.
func TestWriteFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("only with -fixture")
	}
	b := newBox(t, cluster, registry, "")
	b.name = "fixture"
	b.url = "oci://" + registry.Host + "/fixture:stable"
	// The test that opens the fixture lacks this value, so it must use the encrypted render.
	b.configure("timeout: 100ms, variables: {b: 1}")
	hook := "{apiVersion: v1, kind: Secret, " +
		"metadata: {generateName: hook-, annotations: {argocd.argoproj.io/hook: PreSync}}}"
	b.push("1.0.0", configMap("a", "1"), configMap("b", "${{ site.b }}"),
		"{apiVersion: v1, kind: Namespace, metadata: {name: fixture-held}}")
	b.run(0, "run", "--once")
	b.push("1.1.0", configMap("a", "2"), hook)
	b.run(0, "run", "--once")
	b.push("1.2.0", configMap("a", "3"), slowApp)
	b.run(1, "run", "--once")
	b.run(0, "hold", "--for", "1s", "--reason", "stocktaking")
	b.eventually(func() error { return is("held", b.bundle().Hold != nil, false) })

	dir := filepath.Join("testdata/stores", *newFixture)
	require.NoError(t, os.CopyFS(filepath.Join(dir, "state"), os.DirFS(b.path("state"))))
	for name, text := range map[string]string{
		"cosign.pub": contents(t, publicKey), "status.json": b.run(0, "status", "-o", "json"),
		"history.json": b.run(0, "history", b.name, "-o", "json"),
		"run.json":     b.run(0, "history", b.name, "2", "-o", "json"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

// requireKept asserts that later has all that the JSON text earlier has.
func requireKept(t *testing.T, earlier, later []byte) {
	t.Helper()
	var fields, laterFields map[string]json.RawMessage
	var items, laterItems []json.RawMessage
	switch {
	case json.Unmarshal(earlier, &fields) == nil && json.Unmarshal(later, &laterFields) == nil:
		for key, value := range fields {
			require.Contains(t, laterFields, key)
			if key != "hint" && key != "message" {
				requireKept(t, value, laterFields[key])
			}
		}
	case json.Unmarshal(earlier, &items) == nil && json.Unmarshal(later, &laterItems) == nil:
		require.Len(t, laterItems, len(items))
		for i := range items {
			requireKept(t, items[i], laterItems[i])
		}
	default:
		require.JSONEq(t, string(earlier), string(later))
	}
}

func requireTableKept[R store.State | store.Revision | store.Entry | store.Run](t *testing.T, table *bbolt.Bucket) {
	require.NoError(t, table.ForEach(func(_, stored []byte) error {
		var record R
		require.NoError(t, json.Unmarshal(stored, &record))
		again, err := json.Marshal(record)
		requireKept(t, stored, again)
		return err
	}))
}

func requireRecordsKept(t *testing.T, file string) {
	db, err := bbolt.Open(file, 0o600, &bbolt.Options{ReadOnly: true})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.View(func(tx *bbolt.Tx) error {
		bundle := tx.Bucket([]byte("bundles")).Bucket([]byte("fixture"))
		requireTableKept[store.State](t, bundle.Bucket([]byte("head")))
		requireTableKept[store.Revision](t, bundle.Bucket([]byte("revisions")))
		requireTableKept[store.Entry](t, bundle.Bucket([]byte("inventory")))
		requireTableKept[store.Run](t, bundle.Bucket([]byte("runs")))
		return nil
	}))
}

// fixtureBox has a copy of the fixture's folder, and no registry.
func fixtureBox(t *testing.T, dir string) *box {
	var was status.Site
	require.NoError(t, json.Unmarshal([]byte(contents(t, filepath.Join(dir, "status.json"))), &was))
	b := newBox(t, cluster, registry, "")
	b.name = "fixture"
	b.url = was.Bundles[0].URL
	b.configure("")
	require.NoError(t, os.CopyFS(b.dir, os.DirFS(dir)))
	b.edit(publicKey, "cosign.pub")
	return b
}

func TestTheStoreOfEachReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	dirs, err := filepath.Glob("testdata/stores/*")
	require.NoError(t, err)
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		b := fixtureBox(t, dir)
		requireRecordsKept(t, b.path("state/tender.db"))
		db, err := store.Open(t.Context(), b.path("state"))
		require.NoError(t, err)
		require.NoError(t, db.Close())
		for name, args := range map[string][]string{
			"status.json": {"status"}, "history.json": {"history", b.name}, "run.json": {"history", b.name, "2"},
		} {
			requireKept(t, []byte(contents(t, b.path(name))), []byte(b.run(0, append(args, "-o", "json")...)))
		}

		// With only the store's backup file, on a rebuilt cluster, the blobs and signatures are still usable.
		b = fixtureBox(t, dir)
		require.NoError(t, os.Remove(b.path("state/tender.db")))
		db, err = store.Open(t.Context(), b.path("state"))
		require.NoError(t, err)
		require.NoError(t, db.SetCluster(store.OwnCluster, store.Cluster{}))
		require.NoError(t, db.Close())
		b.run(0, "rollback", b.name, "--to", "1.0.0")
		require.Equal(t, "1", b.value("ConfigMap/$NS/b", "data", "v"))
		b.remove("ConfigMap/$NS/b")
	}
}
