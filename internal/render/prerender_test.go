package render_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/helm"
)

func (f files) prerender(t *testing.T, job render.Job) (files, error) {
	t.Helper()
	job.Files = f.bytes()
	rendered, err := render.Prerender(t.Context(), job, atShop(nil))
	plain := files{}
	for name, content := range rendered {
		plain[name] = string(content)
	}
	return plain, err
}

func TestAPrerenderedChartHasItsNameNamespaceAndCRDs(t *testing.T) {
	useHelm(t, "helm")
	plain, err := chart.and(files{
		"templates/a.yaml":      configMap("{{ .Release.Name }}"),
		"templates/again.yaml":  configMap("hook") + "  annotations: {helm.sh/hook: pre-install}",
		"templates/role.yaml":   "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}",
		"templates/unused.yaml": `{{ if .Values.reuse }}{{ lookup "v1" "Secret" "a" "b" }}{{ end }}`,
		"templates/random.yaml": configMap("random") + "data: {roll: a{{ randAlpha 20 }}}",
		"templates/script.yaml": configMap("script") + "data:\n  run: {{ `cd ${DIR:-/tmp}; echo $$ ${{ site.a }}` }}",
		"templates/budget.yaml": `{{ if .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}` + "\n" +
			configMap("budget") + "{{ end }}",
	}).prerender(t, render.Job{})
	require.NoError(t, err)
	require.NoError(t, plain.vet(t))
	settings := atShop(nil)
	for _, settings.Substitute = range render.Substitutions {
		require.Contains(t, plain.objects(t, settings)["ConfigMap/script"], "cd ${DIR:-/tmp}; echo $$ ${{ site.a }}")
	}
	settings.Namespace = "default"
	objects := plain.objects(t, settings)
	require.Len(t, objects, 7)
	require.Contains(t, objects, "ConfigMap/budget", "every cluster has that API")
	require.Contains(t, objects["ConfigMap/pos"], `"namespace":"shop"`)
	require.Contains(t, objects["ConfigMap/hook"], "pre-install")
	require.NotContains(t, objects["CustomResourceDefinition/tills.example.com"], "namespace")
	require.NotContains(t, objects["ClusterRole/a"], "namespace")
}

func TestASiteRefusesAPrerenderedChartThatIgnoresItsSettings(t *testing.T) {
	useHelm(t, "helm")
	plain, err := vendored(t, upstream, "").prerender(t, render.Job{})
	require.NoError(t, err)
	named, err := vendored(t, upstream, "releaseName: web").prerender(t, render.Job{})
	require.NoError(t, err)
	accepted, err := plain.render(t, atShop(nil))
	require.NoError(t, err)
	require.Empty(t, accepted.Skipped)
	require.False(t, accepted.Uses.IsChart())
	for name, change := range map[string]func(*render.Settings){
		"values":            func(s *render.Settings) { s.Helm.Values = []byte(`{"a": 1}`) },
		"a values file":     func(s *render.Settings) { s.Helm.ValuesFiles = []render.ValuesFile{{InBundle: "a"}} },
		"a release name":    func(s *render.Settings) { s.Helm.ReleaseName = "till" },
		"the bundle's name": func(s *render.Settings) { s.Helm.DefaultName = "till" },
		"a namespace":       func(s *render.Settings) { s.Namespace = "kiosk" },
	} {
		settings := atShop(nil)
		change(&settings)
		_, err := plain.render(t, settings)
		require.True(t, problem.Is(err, problem.RenderFailed), "%s: %v", name, err)
		require.NotEqual(t, atShop(nil).Key(accepted.Uses), settings.Key(accepted.Uses), name)
		_, err = named.render(t, settings)
		require.Equal(t, name == "the bundle's name", err == nil, "%s: %v", name, err)
	}
}

func TestAChartThatDiffersBetweenSitesIsNotPrerendered(t *testing.T) {
	useHelm(t, "helm")
	data := func(value string) files {
		return files{"templates/b.yaml": configMap("b") + "data:\n  roll: a{{ randAlpha 20 }}\n  a: a" + value}
	}
	looksUp := data(`{{ $found :=lookup "v1" "Secret" "a" "b" }}`)
	inner := looksUp.and(files{"Chart.yaml": "{apiVersion: v2, name: b, version: 1.0.0}"})
	subchart, err := helm.Chart(inner.bytes()).Pack()
	require.NoError(t, err)
	const password = "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {a: {{ randAlpha 20 }}}}"
	asksForAPI := data(`{{ has "tills.example.com/v1/Till" .Capabilities.APIVersions }}`)
	asksForVersion := data(`{{ semverCompare ">=1.33-0" .Capabilities.KubeVersion.Version }}`)
	withVersion := render.Job{Target: helm.Target{KubeVersion: "1.34.0"}}
	for name, c := range map[string]struct {
		change files
		// settledBy describes the clusters so that the chart passes, with the value want.
		settledBy render.Job
		want      string
	}{
		"lookup":               {change: looksUp},
		"lookup in a subchart": {change: files{"charts/b-1.0.0.tgz": string(subchart)}},
		"a variable":           {change: files{"values.yaml": "a: ${{ site.region }}"}},
		"the site's name":      {change: files{"values.yaml": "a: ${{ site.name }}"}},
		"the revision":         {change: data("{{ .Release.Revision }}")},
		"a password":           {change: files{"templates/b.yaml": password}},
		"a private key":        {change: data(`{{ genPrivateKey "ed25519" | replace "\n" " " | trim }}`)},
		"the version":          {asksForVersion, withVersion, "atrue"},
		"a computed API": {
			data(`{{ $.Capabilities.APIVersions.Has (printf "%s/v1" "tills.example.com") }}`),
			render.Job{Target: helm.Target{APIVersions: []string{"tills.example.com/v1"}}}, "atrue",
		},
		"an absent API": {asksForAPI, render.Job{AbsentAPIs: []string{"tills.example.com/v1"}}, "afalse"},
		"a served API": {
			asksForAPI, render.Job{Target: helm.Target{APIVersions: []string{"tills.example.com/v1"}}}, "atrue",
		},
	} {
		steady := chart.and(files{"templates/a.yaml": configMap("a")}).and(c.change)
		_, err := steady.prerender(t, render.Job{})
		require.True(t, problem.Is(err, problem.RenderFailed), "%s: %v", name, err)
		if c.want != "" {
			plain, err := steady.prerender(t, c.settledBy)
			require.NoError(t, err, name)
			require.Contains(t, plain.objects(t, atShop(nil))["ConfigMap/b"], `"a":"`+c.want+`"`, name)
		}
	}
	_, err = chart.and(asksForAPI).and(files{"templates/a.yaml": ""}).prerender(t, withVersion)
	require.ErrorContains(t, err, "tills.example.com/v1/Till", "a version says nothing about a CRD")
}
