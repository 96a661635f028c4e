package manifests_test

import (
	"maps"
	"slices"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/testenv"
)

type texts map[string]string

func (t texts) files() migration.Files {
	files := migration.Files{}
	for name, text := range t {
		files[name] = []byte(text)
	}
	return files
}

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}\n"
}

func names(objects []manifests.Object) (all []string) {
	for _, o := range objects {
		all = append(all, o.GetNamespace()+"/"+o.GetName()+" in "+o.File)
	}
	return all
}

func TestAFolderWithNoKustomizationIsBuiltAsFluxBuildsIt(t *testing.T) {
	objects, err := manifests.Build(texts{
		"apps/a.yaml": configMap("a"), "apps/deep/b.yml": configMap("b"), "apps/c.json": configMap("c"),
		"apps/k/kustomization.yaml": "resources: [d.yaml]", "apps/k/d.yaml": configMap("d"),
		"apps/k/unlisted.yaml": configMap("e"), "apps2/f.yaml": configMap("f"),
	}.files(), "./apps/", manifests.Overlay{"namespace": "shop", "patches": []string{}})
	require.NoError(t, err)
	require.ElementsMatch(t,
		[]string{"shop/a in apps/a.yaml", "shop/b in apps/deep/b.yml", "shop/d in apps/k/d.yaml"}, names(objects))

	_, err = manifests.Build(texts{"a.yaml": configMap("a")}.files(), "../missing", nil)
	require.ErrorIs(t, err, manifests.ErrNoFolder)
}

func TestAnOverlayEditsTheFoldersOwnKustomization(t *testing.T) {
	files := texts{
		"kustomization.yaml": "{resources: [a.yaml], namePrefix: own-, nameSuffix: -own}", "a.yaml": configMap("a"),
	}
	objects, err := manifests.Build(files.files(), "", manifests.Overlay{"namePrefix": "new-", "nameSuffix": ""})
	require.NoError(t, err)
	require.Equal(t, []string{"/new-a-own in a.yaml"}, names(objects))
}

// rendered returns the objects that a site would apply.
func rendered(t *testing.T, files migration.Files, identity *age.X25519Identity) (all []string) {
	job := render.Job{Files: files}
	if identity != nil {
		job.Identities = [][]byte{[]byte(identity.String())}
	}
	values := variables.Set{"PORT": "80", "QUOTE": `"`}
	out, err := render.Render(t.Context(), job, render.Settings{Substitute: render.FluxSyntax, Variables: values})
	require.NoError(t, err)
	for _, manifest := range out.Manifests {
		all = append(all, string(manifest.JSON))
	}
	return all
}

func TestWrittenValuesKeepTheirTypes(t *testing.T) {
	source := texts{"kustomization.yaml": "{resources: [a.yaml], namespace: shop}", "a.yaml": `
apiVersion: example.com/v1
kind: App
metadata: {name: a}
spec:
  bare: ${PORT}
  quoted: "${PORT}"
  text: ${QUOTE}${PORT}${QUOTE}
  kept: $${PORT}
  fallback: ${MISSING:=true}
  words: ["yes", "n", "0421", "1e3", "12:30", "2027-01-01", "~", "", " a", "=", "a: ${PORT}"]
  numbers: [9007199254740993, 1.5, null, true]
  lines: "a \n\tb\n\n"
  "on": {"1": {}}
`}.files()
	objects, err := manifests.Build(source, ".", nil)
	require.NoError(t, err)
	files, isEncrypted, err := manifests.Write(objects)
	require.NoError(t, err)
	require.False(t, isEncrypted)
	require.Equal(t, []string{"app-a.yaml"}, slices.Collect(maps.Keys(files)))
	require.Equal(t, rendered(t, source, nil), rendered(t, files, nil))
}

func TestAnUnchangedFileIsCopiedUnderANameThatMeansNothingElse(t *testing.T) {
	source := texts{
		"a/app.yaml": "# why\n" + configMap("a"), "b/app.yaml": configMap("b"), "values.yaml": configMap("c"),
		".hidden.yaml": configMap("d"), "two.yaml": configMap("'../../e'") + "---\n" + configMap("dropped"),
	}.files()
	objects, err := manifests.Read(source, manifests.List(source, ".", true))
	require.NoError(t, err)
	files, _, err := manifests.Write(objects[:4])
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"app.yaml", "2-app.yaml", "hidden.yaml", "configmap-..-..-e.yaml"},
		slices.Collect(maps.Keys(files)))
	require.Equal(t, source["a/app.yaml"], files["app.yaml"])

	files, _, err = manifests.Write(objects[len(objects)-1:])
	require.NoError(t, err)
	require.Contains(t, files, "manifest-values.yaml")
}

const user = `apiVersion: v1
kind: Pod
metadata: {name: user}
spec: {containers: [{name: a, image: a, envFrom: [{secretRef: {name: db}}]}]}
`

func TestEncryptedContentDecryptsToTheSameObjects(t *testing.T) {
	testenv.Need(t, testenv.Tool("sops"))
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	seal := func(name, content string, args ...string) string {
		args = append([]string{"encrypt", "--age", identity.Recipient().String()}, args...)
		sealed, err := testenv.Sops(name, content, "", args...)
		require.NoError(t, err)
		return sealed
	}
	secret := func(name, key string) string {
		return "apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\nstringData: {" + key + ": hunter2}\n"
	}
	manifest := func(content string) string { return seal("a.yaml", content, "--encrypted-regex", "^stringData$") }
	db := manifest(secret("db", "a"))
	const moved = "namespace: shop\nnamePrefix: p-\nlabels: [{pairs: {a/b: c}}]\n"
	const listed = "resources: [db.sops.yaml, user.yaml, dropped.yaml]\n"
	const generated = "resources: [user.yaml, dropped.yaml]\nsecretGenerator: [{name: db, "
	for name, source := range map[string]texts{
		"unchanged":   {"kustomization.yaml": listed, "db.sops.yaml": db},
		"transformed": {"kustomization.yaml": listed + moved, "db.sops.yaml": db},
		"two in a file": {
			"kustomization.yaml": listed + moved,
			"db.sops.yaml":       manifest(secret("db", "a") + "---\n" + secret("b", "a")),
		},
		"patch": {
			"kustomization.yaml": listed + moved + "patches: [{path: p.yaml}]",
			"db.sops.yaml":       db, "p.yaml": manifest(secret("db", "b")),
		},
		"env file": {"kustomization.yaml": moved + generated + "envs: [a.env]}]", "a.env": seal("a.env", "A=hunter2")},
		"file":     {"kustomization.yaml": generated + "files: [v.yaml]}]", "v.yaml": seal("v.yaml", "a: hunter2\n")},
	} {
		t.Run(name, func(t *testing.T) {
			source["user.yaml"] = user
			source["dropped.yaml"] = configMap("dropped")
			objects, err := manifests.Build(source.files(), ".", nil)
			require.NoError(t, err)
			objects = slices.DeleteFunc(objects, func(o manifests.Object) bool { return o.GetKind() == "ConfigMap" })
			files, isEncrypted, err := manifests.Write(objects)
			require.NoError(t, err)
			require.True(t, isEncrypted)
			for name, content := range files {
				require.NotContains(t, string(content), "hunter2", name)
			}
			source["dropped.yaml"] = ""
			require.ElementsMatch(t, rendered(t, source.files(), identity), rendered(t, files, identity))
		})
	}
}
