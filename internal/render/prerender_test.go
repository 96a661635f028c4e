package render_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/helm"
)

func (f files) prerender(t *testing.T, target helm.Target) (files, error) {
	t.Helper()
	file, err := render.Prerender(t.Context(), render.Job{Files: f.bytes(), Target: target}, atShop(nil))
	return files{"manifests.yaml": string(file)}, err
}

func TestAPrerenderedChartHasItsNameNamespaceAndCRDs(t *testing.T) {
	useHelm(t, "helm")
	plain, err := chart.and(files{
		"templates/a.yaml":      configMap("{{ .Release.Name }}"),
		"templates/again.yaml":  configMap("hook") + "  annotations: {helm.sh/hook: pre-install}",
		"templates/role.yaml":   "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}",
		"templates/unused.yaml": `{{ if .Values.reuse }}{{ lookup "v1" "Secret" "a" "b" }}{{ end }}`,
		"templates/random.yaml": configMap("random") + "data: {roll: a{{ randAlpha 20 }}}",
	}).prerender(t, helm.Target{})
	require.NoError(t, err)
	require.NoError(t, plain.vet(t))
	objects := plain.objects(t, render.Settings{Namespace: "elsewhere"})
	require.Len(t, objects, 5)
	require.Contains(t, objects["ConfigMap/pos"], `"namespace":"shop"`)
	require.Contains(t, objects["ConfigMap/hook"], "pre-install")
	require.NotContains(t, objects["CustomResourceDefinition/tills.example.com"], "namespace")
	require.NotContains(t, objects["ClusterRole/a"], "namespace")
}

func TestAChartThatDiffersBetweenSitesIsNotPrerendered(t *testing.T) {
	useHelm(t, "helm")
	data := func(value string) files {
		return files{"templates/b.yaml": configMap("b") + "data: {a: a" + value + "}"}
	}
	looksUp := data(`{{ (lookup "v1" "Secret" "a" "b").kind }}`)
	subchart, err := helm.Chart(looksUp.and(files{"Chart.yaml": "{apiVersion: v2, name: b, version: 1.0.0}"}).bytes()).Pack()
	require.NoError(t, err)
	for name, c := range map[string]struct {
		change files
		// passesWithVersion says that the chart needs nothing but a description of the cluster.
		passesWithVersion bool
	}{
		"lookup":               {change: looksUp},
		"lookup in a subchart": {change: files{"charts/b-1.0.0.tgz": string(subchart)}},
		"a variable":           {change: files{"values.yaml": "a: ${{ site.region }}"}},
		"the site's name":      {change: files{"values.yaml": "a: ${{ site.name }}"}},
		"a placeholder":        {change: files{"templates/b.yaml": configMap("b") + "data:\n  a: {{ `${{ site.a }}` }}"}},
		"the revision":         {change: data("{{ .Release.Revision }}")},
		"a password": {change: files{
			"templates/b.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {a: {{ randAlpha 20 }}}}",
		}},
		"an API":      {data(`{{ $.Capabilities.APIVersions.Has "apps/v1/Deployment" }}`), true},
		"the version": {data(`{{ semverCompare ">=1.33-0" .Capabilities.KubeVersion.Version }}`), true},
	} {
		steady := chart.and(files{"templates/a.yaml": configMap("a")}).and(c.change)
		_, err := steady.prerender(t, helm.Target{})
		require.True(t, problem.Is(err, problem.RenderFailed), "%s: %v", name, err)
		_, err = steady.prerender(t, helm.Target{KubeVersion: "1.34.0"})
		require.Equal(t, c.passesWithVersion, err == nil, "%s: %v", name, err)
	}
}
