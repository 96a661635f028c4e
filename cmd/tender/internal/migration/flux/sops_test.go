package flux_test

import (
	"maps"
	"slices"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/testenv"
)

func TestEncryptedFilesStayEncrypted(t *testing.T) {
	testenv.Need(t, testenv.Tool("sops"))
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	seal := func(content string, args ...string) string {
		args = append([]string{"encrypt", "--age", identity.Recipient().String()}, args...)
		sealed, err := testenv.Sops("a.yaml", content, "", args...)
		require.NoError(t, err)
		return sealed
	}
	only := func(keys string) string { return "--encrypted-regex=^(" + keys + ")$" }
	convertWith := func(t *testing.T, spec string, parts ...string) result {
		r := convert(t, checkout(append([]string{charts, kustomization("a", "path: a, "+spec)}, parts...)...))
		r.identities = [][]byte{[]byte(identity.String())}
		require.NotContains(t, r.text(), "hunter2")
		return r
	}
	const decryption = "decryption: {provider: sops}, "

	t.Run("a Secret is moved and filled in", func(t *testing.T) {
		r := convertWith(t, decryption+"targetNamespace: shop, force: true, postBuild: {substitute: {HOST: db}}",
			"-- a/s.yaml --\n", seal(secret("db", "url: 'hunter2@${HOST}'"), only("stringData")))
		require.Empty(t, r.Notes)
		require.True(t, r.bundle("a").NeedsDecryptionKey)
		db := r.rendered("a")["Secret/db"]
		require.Equal(t, "shop", db.GetNamespace())
		require.Equal(t, map[string]any{"url": "hunter2@db"}, db.Object["stringData"])
	})
	t.Run("a generated Secret gives a values file, and keeps its hash", func(t *testing.T) {
		values := seal("pin: hunter2$$\n")
		r := convertWith(t, decryption+"targetNamespace: flux-system, postBuild: {substitute: {PORT: '80'}}", `
-- a/kustomization.yaml --
{resources: [a.yaml], configurations: [names.yaml], secretGenerator: [{name: v, files: [values.yaml]}]}
-- a/names.yaml --
nameReference: [{kind: Secret, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]
-- a/values.yaml --
`, values, "-- a/a.yaml --\n", release("pos", "values: {port: '${PORT}'}, valuesFrom: [{kind: Secret, name: v}]"),
			object("v1", "Pod", "p", "spec: {volumes: [{name: v, secret: {secretName: v}}]}"))
		b := r.bundle("pos")
		require.Equal(t, []string{"values-from-1.sops.yaml", "values.yaml"}, b.Chart.ValuesFiles)
		require.Equal(t, values, string(b.Files["values-from-1.sops.yaml"]))
		require.Equal(t, render.SiteSyntax, b.Substitute, "Flux's syntax would change the $$ in the secret")
		require.YAMLEq(t, "port: 80", string(b.Files["values.yaml"]))

		objects := r.rendered("a-extras")
		names := slices.Sorted(maps.Keys(objects))
		require.Len(t, names, 2)
		pod, err := objects["Pod/p"].MarshalJSON()
		require.NoError(t, err)
		require.Contains(t, string(pod), objects[names[1]].GetName())
	})
	t.Run("a dump names the generated Secret by another hash", func(t *testing.T) {
		from := func(name string) string { return release("pos", "valuesFrom: [{kind: Secret, name: "+name+"}]") }
		in := dump(t, home, charts, kustomization("a", decryption+"path: a"), live(from("v-5fm26gdth5"), "a", ""))
		r := convert(t, withHome(in, `
-- a/kustomization.yaml --
{resources: [a.yaml], namespace: flux-system, configurations: [names.yaml],
 secretGenerator: [{name: v, files: [values.yaml]}]}
-- a/names.yaml --
nameReference: [{kind: Secret, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]
-- a/values.yaml --
`, seal("pin: hunter2\n"), "-- a/a.yaml --\n", from("v")))
		require.Empty(t, r.Notes)
		require.Equal(t, []string{"values-from-1.sops.yaml"}, r.bundle("pos").Chart.ValuesFiles)
	})
	t.Run("encrypted values cannot leave their file", func(t *testing.T) {
		r := convertWith(t, decryption,
			"-- a/s.yaml --\n", seal(secret("v", "values.yaml: 'a: hunter2'"), only("stringData")),
			"-- a/one.yaml --\n", release("one", "valuesFrom: [{kind: Secret, name: v}]"),
			"-- a/two.yaml --\n", seal(release("two", "values: {pin: hunter2, port: 80}"), only("pin")))
		require.Equal(t, []string{"ValuesMissing"}, r.codes())
		require.True(t, r.bundle("one").IsDryRun)
		require.True(t, r.bundle("two").IsDryRun)
		require.YAMLEq(t, "port: 80", string(r.bundle("two").Files["values.yaml"]))
	})
	t.Run("an operator's object is not decrypted", func(t *testing.T) {
		r := convertWith(t, "", "-- a/s.yaml --\n",
			seal(object("example.com/v1", "SopsSecret", "s", "spec: {pin: hunter2}"), only("pin")))
		require.False(t, r.bundle("a").NeedsDecryptionKey)
		require.Contains(t, r.rendered("a")["SopsSecret/s"].Object, "sops")
	})
}
