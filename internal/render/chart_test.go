package render_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/subprocess"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/testenv"
)

func useHelm(t *testing.T, name string) {
	t.Helper()
	program := testenv.NeedProgram(t, name)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(program, filepath.Join(dir, "helm")))
	t.Setenv("PATH", dir)
}

const definition = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, " +
	"metadata: {name: tills.example.com}}\n"

var chart = files{
	"Chart.yaml":          "{apiVersion: v2, name: pos, version: 1.0.0}",
	"values.yaml":         "a: chart\nb: chart\nc: chart",
	"prod.yaml":           "b: file\nc: file",
	".helmignore":         "*.bak",
	"crds/till.yaml":      definition,
	"templates/old.bak":   "{{ fail 1 }}",
	"templates/NOTES.txt": "hello",
	"templates/a.yaml": configMap("{{ .Release.Name }}") + `data: {{ toJson .Values }}
script: |+
  {{ .Release.Namespace }} {{ .Release.IsInstall }}
---
# nothing
`,
	"templates/hook.yaml": configMap("hook") + "  annotations: {helm.sh/hook: pre-install}",
	"templates/test.yaml": configMap("test") + "  annotations: {helm.sh/hook: test}",
}

func TestAChartGivesWhatHelmTemplateDoes(t *testing.T) {
	for _, helm := range []string{"helm", "helm3"} {
		useHelm(t, helm)
		settings := with(nil)
		settings.Helm.ValuesFiles = []render.ValuesFile{{InBundle: "prod.yaml"}}
		settings.Helm.Values = []byte(`{"c": "config"}`)
		out, err := chart.render(t, settings)
		require.NoError(t, err)
		args := strings.Fields("template pos . -n shop --skip-tests --include-crds -f prod.yaml --set c=config")
		require.Equal(t, chart.byTool(t, helm, args...), joined(out))
		require.Equal(t, "pos/templates/a.yaml:1", out.Manifests[1].Origin)
	}
}

func TestWhatHelmToleratesIsAccepted(t *testing.T) {
	useHelm(t, "helm")
	out, err := chart.and(files{
		"charts/sub/Chart.yaml":     "{apiVersion: v2, name: sub, version: 1.0.0}",
		"charts/sub/crds/till.yaml": strings.Replace(definition, "metadata: {", "metadata: {labels: {from: sub}, ", 1),
		"templates/twice.yaml":      configMap("twice") + "  labels: {a: first, a: last}",
		"values.schema.json":        `{"$ref": "http://127.0.0.1:1/schema.json"}`,
	}).render(t, with(nil))
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(joined(out), "CustomResourceDefinition"))
	require.NotContains(t, joined(out), `"from":"sub"`)
	require.Contains(t, joined(out), `{"a":"last"}`)
}

func TestASchemaOpensNoOtherFile(t *testing.T) {
	useHelm(t, "helm")
	outside := filepath.Join(t.TempDir(), "outside.json")
	require.NoError(t, os.WriteFile(outside, []byte(`{"required": ["absent"]}`), 0o600))
	for _, key := range []string{"$ref", `\u0024ref`, "$dynamicRef", "$schema"} {
		schema := `{"` + key + `": "file://` + outside + `"}`
		_, err := chart.and(files{"values.schema.json": schema}).render(t, with(nil))
		require.NoError(t, err, key)
	}
	const selfContained = `{
		"$schema": "http://json-schema.org/draft-07/schema#",
		"$ref": "#/$defs/a",
		"$defs": {"a": {"required": ["absent"]}}
	}`
	_, err := chart.and(files{"values.schema.json": selfContained}).render(t, with(nil))
	require.ErrorContains(t, err, "absent")
}

func TestVariablesGoIntoAChartsValuesAndNotItsOutput(t *testing.T) {
	useHelm(t, "helm")
	settings := with(variables.Set{"a": "no", "b": "${{ site.a }}", "n": "7"})
	settings.Helm.ValuesFiles = []render.ValuesFile{
		{OnBox: "/etc/v.yaml", Content: []byte("b: ${{ site.b }}\nc: ${{ site.n | int }}")},
	}
	out, err := chart.and(files{
		"values.yaml":            "a: ${{ site.a }}",
		"charts/sub/Chart.yaml":  "{apiVersion: v2, name: sub, version: 1.0.0}",
		"charts/sub/values.yaml": "d: ${{ site.n }}",
	}).render(t, settings)
	require.NoError(t, err)
	require.Contains(t, joined(out), `"data":{"a":"no","b":"${{ site.a }}","c":7,"sub":{"d":"7"`)
	require.Equal(t, render.Uses("(helm),a,b,n"), out.Uses)
}

func TestChartRefusals(t *testing.T) {
	useHelm(t, "helm")
	for want, more := range map[string]files{
		": a is ***": {
			"templates/a.yaml": `{{ fail (print "a is " .Values.a) }}`, "values.yaml": "a: ${{ site.pin }}",
		},
		"`helm dependency build`": {
			"Chart.yaml": "{apiVersion: v2, name: pos, version: 1.0.0, " +
				"dependencies: [{name: db, version: 1.0.0, repository: 'http://127.0.0.1:1'}]}",
		},
		"put a --- line": {"templates/a.yaml": configMap("a") + configMap("b")},
	} {
		_, err := chart.and(more).render(t, with(variables.Set{"pin": "hunter2"}))
		require.ErrorContains(t, err, want)
	}
	both := with(nil)
	both.Helm.ValuesFiles = []render.ValuesFile{
		{OnBox: "/etc/prod.yaml", InBundle: "prod.yaml", Content: []byte("a: box")},
	}
	_, err := chart.render(t, both)
	require.ErrorContains(t, err, `"prod.yaml" is both`)
	require.Contains(t, problem.From(err, "").Hint, "write its name as ./prod.yaml")

	t.Setenv("PATH", t.TempDir())
	_, err = chart.render(t, with(nil))
	require.ErrorContains(t, err, "helm was not found")
	require.ErrorContains(t, err, "tender push --render")
	require.NoError(t, chart.vet(t), "to publish it takes none")
}

func TestWhatAChartMakesOfASecretIsMasked(t *testing.T) {
	testenv.Need(t, testenv.Tool("sops"))
	useHelm(t, "helm")
	s := newSealer(t)
	sealed := s.seal("v.yaml", "pw: '*hunter2hunter: {x/+'\ncount: 98765432")
	settings := with(nil)
	settings.Helm.ValuesFiles = []render.ValuesFile{{InBundle: "v.yaml"}}
	try := func(name, content string) (render.Output, error) {
		bundle := chart.and(files{"v.yaml": sealed, "templates/a.yaml": "", name: content})
		return s.renderWith(bundle, settings)
	}
	for name, content := range map[string]string{
		"templates/a.yaml":   "a: {{ .Values.pw }}",
		"values.schema.json": `{"properties": {"count": {"maximum": 5}}}`,
	} {
		_, err := try(name, content)
		require.Error(t, err)
		require.NotRegexp(t, "hunter|765", err.Error())
	}
	for _, encoded := range []string{
		".Values.pw | urlquery", `print "u:" .Values.pw | b64enc`,
		`print "u" .Values.pw "@" | b64enc`,
		".Values.pw | upper", ".Values.pw | b32enc", ".Values.pw | sha256sum", ".Values.pw | toJson", ".Values.count",
	} {
		out, err := try("templates/a.yaml", configMap("a")+"data: {v: {{ "+encoded+" | quote }} }")
		require.NoError(t, err)
		var object struct {
			Kind string
			Data struct{ V string }
		}
		for _, m := range out.Manifests {
			require.NoError(t, json.Unmarshal(m.JSON, &object))
		}
		require.Equal(t, mask.Hidden, mask.Text(object.Data.V, out.Secrets), encoded)
		require.Equal(t, "ConfigMap", mask.Text(object.Kind, out.Secrets), encoded)
	}
}

func TestARenderThatRunsAwayIsStopped(t *testing.T) {
	useHelm(t, "helm")
	doubling := "${a}"
	for range 40 {
		doubling = "${a//x/" + doubling + "}"
	}
	flux := with(variables.Set{"a": "xxxx"})
	flux.Substitute = render.FluxSyntax
	slow := chart.and(files{"templates/a.yaml": "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}"})
	large := chart.and(files{"templates/a.yaml": `{{ range until 99999 }}{{ repeat 999999 "x" }}{{ end }}`})
	for _, c := range []struct {
		files    files
		settings render.Settings
		time     time.Duration
		want     string
	}{
		{slow, with(nil), time.Second, "more than 1s"},
		{large, with(nil), time.Hour, "more than 100 MiB"},
		{files{"a.yaml": configMap("a") + "a: " + doubling}, flux, time.Hour, "more than 100 MiB"},
	} {
		job := render.Job{Files: c.files.bytes(), Limits: subprocess.Limits{Time: c.time, Memory: 100 << 20}}
		_, err := render.Render(t.Context(), job, c.settings)
		require.True(t, problem.Is(err, problem.RenderLimit), err)
		require.ErrorContains(t, err, c.want)
	}
}
