package render_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
)

func TestVariablesFillAChartFoldersChanges(t *testing.T) {
	useHelm(t, "helm")
	for syntax, placeholders := range map[render.Substitution][2]string{
		render.SiteSyntax: {"${{ site.count | int }}", "${{ site.tag }}"},
		render.FluxSyntax: {"${count}", "${tag}"},
	} {
		spec := strings.NewReplacer("COUNT", placeholders[0], "TAG", placeholders[1]).Replace(`resources: [extra.yaml]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/replicas
        value: COUNT
images:
  - name: example.com/web
    newTag: TAG
`)
		settings := atShop(variables.Set{"count": "6", "tag": "1.10"})
		settings.Substitute = syntax
		extra := files{"extra.yaml": configMap("extra") + "data:\n  tag: v" + placeholders[1]}
		objects := vendored(t, upstream, spec).and(extra).objects(t, settings)
		require.Contains(t, objects["Deployment/pos"], `"replicas":6`, syntax)
		require.Contains(t, objects["Deployment/pos"], `"example.com/web:1.10"`, syntax)
		require.Contains(t, objects["ConfigMap/extra"], `"v1.10"`, syntax)
	}
}

func TestPatchesReachEveryCopyOfAnObject(t *testing.T) {
	useHelm(t, "helm")
	hooks := upstream.and(files{
		"templates/hook.yaml": configMap("words") + "  annotations: {helm.sh/hook: pre-install}",
		"templates/job.yaml": "{apiVersion: batch/v1, kind: Job, " +
			"metadata: {generateName: seed-, annotations: {helm.sh/hook: post-install}}}",
	})
	const spec = `patches:
  - patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: words, namespace: shop, labels: {a: b}}}"
  - {target: {kind: Job}, patch: "{metadata: {labels: {a: b}}}"}
  - {target: {kind: Deployment}, patch: "{$patch: delete}"}`
	objects := vendored(t, hooks, spec).objects(t, atShop(nil))
	require.Equal(t, 2, strings.Count(objects["ConfigMap/words"], `"labels":{"a":"b"}`))
	require.NotContains(t, objects["ConfigMap/words"], "namespace")
	require.Contains(t, objects["Job/"], `"generateName":"seed-","labels":{"a":"b"}`)
	require.NotContains(t, objects, "Deployment/pos")
}

func TestAChangeThatDoesNotFitTheChartIsRefused(t *testing.T) {
	useHelm(t, "helm")
	const first = "releaseName: web\npatches:\n  - {target: {kind: Deployment}, patch: '{spec: {paused: true}}'}\n"
	for name, entry := range map[string]string{
		"no such target": "  - {target: {kind: StatefulSet}, patch: '{spec: {replicas: 1}}'}",
		"no such object": "  - {patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: wb}}'}",
		"no such field":  "  - {target: {kind: Deployment}, patch: '[{op: remove, path: /spec/a}]'}",
		"a bad selector": "  - {target: {labelSelector: 'a in'}, patch: '{spec: {replicas: 1}}'}",
		"a label that comes later": "  - {target: {labelSelector: a=b}, patch: '{spec: {replicas: 1}}'}\n" +
			"  - {target: {kind: Deployment}, patch: '{metadata: {labels: {a: b}}}'}",
		"a renamed image": "images: [{name: example.com/web, newName: a}, {name: example.com/web, newTag: '2'}]",
		"no such image":   "images: [{name: example.com/we, newTag: '2'}]",
	} {
		folder := vendored(t, upstream, first+entry)
		if name != "no such field" && name != "a bad selector" {
			folder["values.yaml"] = "greeting: ${{ site.name }}" // a variable that only fills in a field
		}
		_, atSite := folder.render(t, atShop(nil))
		_, atPublisher := render.CheckPatches(t.Context(), folder.bytes(), ".", render.SiteSyntax)
		for _, err := range []error{atSite, atPublisher} {
			p := firstProblem(t, err)
			require.Equal(t, problem.InvalidManifest, p.Code, name)
			require.True(t, strings.HasPrefix(p.Message, "tender-chart.yaml:6:"), "%s: %s", name, p.Message)
		}
	}
	optional := first + "  - {target: {kind: Job}, patch: '{spec: {a: 1}}', optional: true}\n" +
		"images: [{name: a, newTag: b, optional: true}]"
	require.Contains(t, vendored(t, upstream, optional).objects(t, atShop(nil))["Deployment/web"], `"paused":true`)
}

func TestOnlyASiteJudgesAPatchThatDependsOnIt(t *testing.T) {
	useHelm(t, "helm")
	const patch = "patches: [{target: {name: NAME}, patch: '{metadata: {labels: {a: b}}}'}]"
	byValue := vendored(t, upstream, "releaseName: web\n"+strings.Replace(patch, "NAME", "monitor", 1)).
		and(files{"values.yaml": "monitor: ${{ site.monitor | bool }}"})
	byName := vendored(t, upstream, strings.Replace(patch, "NAME", "pos", 1))
	byTarget := vendored(t, upstream, "releaseName: web\n"+strings.Replace(patch, "NAME", "'${{ site.app }}'", 1))
	labelled := upstream.and(files{"templates/web.yaml": configMap("a") + "  labels: {app: {{ .Release.Name }}}"})
	byLabel := vendored(t, labelled, strings.Replace(patch, "name: NAME", "labelSelector: app=pos", 1))
	for _, folder := range []files{byValue, byName, byTarget, byLabel} {
		trial, err := render.Try(t.Context(), folder.bytes(), render.Settings{})
		require.NoError(t, err)
		require.True(t, trial.IsGuess)
		_, err = render.CheckPatches(t.Context(), folder.bytes(), ".", render.SiteSyntax)
		require.NoError(t, err)
		require.NotEmpty(t, folder.objects(t, atShop(variables.Set{"monitor": "true", "app": "web"})))
	}
	_, err := byValue.render(t, atShop(variables.Set{"monitor": "false"}))
	require.True(t, problem.Is(err, problem.InvalidManifest))

	_, err = byTarget.render(t, atShop(variables.Set{"app": ""}))
	require.True(t, problem.Is(err, problem.InvalidVariable), "an empty target would select every object")

	var listed error
	sites := []render.Settings{atShop(nil)}
	record := func(_ int, _ render.Output, err error) { listed = err }
	require.NoError(t, render.Images(t.Context(), render.Job{Files: byValue.bytes()}, sites, record))
	require.NoError(t, listed, "an export must find the images without the site's values")
}

func TestAPatchLeavesOtherObjectsExactlyAsTheyAre(t *testing.T) {
	useHelm(t, "helm")
	odd := upstream.and(files{
		"templates/a.yaml": configMap("local") + "  annotations: {config.kubernetes.io/local-config: 'no', empty: }",
		"templates/b.yaml": "{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a}, items: []}",
		"templates/c.yaml": "{apiVersion: example.com/v1, kind: ConfigMap, metadata: {name: words}}",
	})
	want := vendored(t, odd, "").objects(t, atShop(nil))
	const deletion = "patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: words}, $patch: delete}'}]"
	got := vendored(t, odd, deletion).objects(t, atShop(nil))
	want["ConfigMap/words"] = `{"apiVersion":"example.com/v1","kind":"ConfigMap","metadata":{"name":"words"}}`
	require.Equal(t, want, got)

	const label = "patches: [{target: {name: local}, patch: '{metadata: {labels: {a: b}}}'}]"
	_, err := vendored(t, odd, label).render(t, atShop(nil))
	require.True(t, problem.Is(err, problem.InvalidManifest), "kustomize must not drop the object silently")
}

func TestAResourceCannotRepeatAnObjectOfTheChart(t *testing.T) {
	useHelm(t, "helm")
	repeated := files{"a.yaml": configMap("words") + "  namespace: shop"}
	_, err := vendored(t, upstream, "resources: [a.yaml]").and(repeated).render(t, atShop(nil))
	require.True(t, problem.Is(err, problem.DuplicateObject), err)
}

func TestAPatchKeepsTwoPortsWithOneNumber(t *testing.T) {
	useHelm(t, "helm")
	dns := upstream.and(files{"templates/web.yaml": `
{apiVersion: v1, kind: Service, metadata: {name: dns},
  spec: {ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}, {name: web, port: 80}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: dns}, spec: {template: {spec: {containers: [
  {name: dns, ports: [{name: tcp, containerPort: 53}, {name: udp, containerPort: 53, protocol: UDP}]}]}}}}`})
	const label = "patches: [{target: {name: dns}, patch: '{metadata: {labels: {a: b}}}'}]"
	objects := vendored(t, dns, label).objects(t, atShop(nil))
	for _, name := range []string{"Service/dns", "Deployment/dns"} {
		require.Contains(t, objects[name], `"name":"tcp"`)
		require.Contains(t, objects[name], `"name":"udp"`)
	}
	require.Contains(t, objects["Service/dns"], `{"name":"web","port":80}`)
}
