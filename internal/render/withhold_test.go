package render_test

import (
	"encoding/binary"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/testenv"
)

func TestAChartsErrorKeepsItsPlaceAndLosesTheValue(t *testing.T) {
	const schema = `{"properties": {"db": {"properties": {"pw": {"pattern": "^a$"}}}}}`
	settings := with(nil)
	settings.Helm.Values = []byte(`{"db": {"pw": "*hunter2 {{ hunter3 }}"}}`)
	for _, helm := range []string{"helm", "helm3"} {
		useHelm(t, helm)
		for _, c := range []struct{ file, content, want string }{
			{"templates/a.yaml", "\n{{ range .Values.db.pw }}{{ end }}", `a.yaml:2:\d+: .Values.db.pw: range`},
			{"templates/a.yaml", "a: b\nc: {{ .Values.db.pw }}: d: e", "pos/templates/a.yaml: .*not valid YAML"},
			{"templates/a.yaml", "{{ tpl .Values.db.pw . }}", `pos/templates/a.yaml:1:\d+: .*the function tpl`},
			{"templates/a.yaml", `{{ required "set db.user" .Values.db.user }}`, `a.yaml:1:\d+: .*: set db.user \(`},
			{"values.schema.json", schema, "db.pw: .*values.schema.json"},
		} {
			_, err := chart.and(files{c.file: c.content}).render(t, settings)
			require.True(t, problem.Is(err, problem.RenderFailed), err)
			require.Regexp(t, c.want, err.Error(), helm)
			require.NotContains(t, err.Error(), "hunter", helm)
		}
	}
}

func TestARenderWithNoSecretKeepsTheFullText(t *testing.T) {
	useHelm(t, "helm")
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}}"
	for _, c := range []struct{ clean, more files }{
		{
			chart.and(files{"values.yaml": "a: quoted7", "templates/a.yaml": "{{ range .Values.a }}{{ end }}"}),
			files{"templates/s.yaml": secret},
		},
		{
			files{
				"kustomization.yaml": "resources: [a.yaml]\nconfigMapGenerator: [{name: g, literals: [quoted7]}]",
				"a.yaml":             configMap("a"),
			},
			files{"a.yaml": asUTF16(secret, binary.LittleEndian)},
		},
		{files{"b.yaml": configMap("a") + "data: {quoted7: a, quoted7: b}"}, files{"a.yaml": secret}},
	} {
		_, err := c.clean.render(t, with(nil))
		require.ErrorContains(t, err, "quoted7")
		_, err = c.clean.and(c.more).render(t, with(nil))
		require.Error(t, err)
		require.NotContains(t, err.Error(), "quoted7")
	}
}

func TestAVariableInASecretIsSecretElsewhereToo(t *testing.T) {
	out, err := files{
		"s.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, " +
			"stringData: {a: '${{ site.pw }}@${{ site.port }}'}}",
		"c.yaml": configMap("c") + "data: {a: '${{ site.pw }} ${{ site.port }} ${{ site.host }}'}",
	}.render(t, with(variables.Set{"pw": "hunter2-long", "port": "5432", "host": "db.example.com"}))
	require.NoError(t, err)
	require.Equal(t, []string{"hunter2-long"}, out.Secrets)
}

func TestADamagedEncryptedFileIsNotTakenForAPlainOne(t *testing.T) {
	testenv.Need(t, testenv.Tool("sops"))
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	sealed, err := testenv.Sops("a.yaml", "a: hunter2", "", "encrypt", "--age", identity.Recipient().String())
	require.NoError(t, err)
	try := func(content string) error {
		bundle := files{"kustomization.yaml": "secretGenerator: [{name: g, files: [a.yaml]}]", "a.yaml": content}
		job := render.Job{Files: bundle.bytes(), Identities: [][]byte{[]byte(identity.String())}}
		_, err := render.Render(t.Context(), job, render.Settings{})
		return err
	}
	wide := asUTF16(sealed, binary.LittleEndian)
	for name, content := range map[string]string{
		"Latin-1": "# \xe5\n" + sealed, "a NUL": sealed + "\x00", "a broken surrogate": wide + "\x3d\xd8",
		"UTF-16 with no mark": wide[2:], "broken YAML": sealed + "\t- [",
	} {
		require.True(t, problem.Is(try(content), problem.DecryptionFailed), name)
	}
	require.NoError(t, try(wide))
	require.NoError(t, try("\x00\xff is binary, and not encrypted"))
}
