package render_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/variables"
)

var upstream = files{
	"Chart.yaml":         "{apiVersion: v2, name: web, version: v1.2.0, appVersion: '1.10'}",
	"values.yaml":        "replicas: 1\ngreeting: ${{ site.name }}\nmonitor: false",
	"values-edge.yaml":   "replicas: 4",
	"values.schema.json": `{"properties": {"replicas": {"type": "integer", "maximum": 9}}}`,
	"crds/till.yaml":     definition,
	"templates/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {version: "{{ .Chart.Version | replace "+" "_" }}", app: "{{ .Chart.AppVersion }}"}
spec:
  replicas: {{ .Values.replicas }}
  template:
    spec:
      containers: [{name: web, image: "example.com/web:1.0", envFrom: [{configMapRef: {name: words}}]}]
---
` + configMap("words") + `data: {greeting: {{ quote .Values.greeting }}}
{{- if .Values.monitor }}
---
` + configMap("monitor") + "{{- end }}\n",
}

const upstreamSource = "chart: oci://registry.invalid/charts/web\nversion: 1.x\n"

// vendored returns a chart folder that has the chart, and the given lines in its spec file.
func vendored(t *testing.T, chart files, spec string) files {
	t.Helper()
	archive, err := helm.Chart(chart.bytes()).Pack()
	require.NoError(t, err)
	locked := chartfolder.Locked{
		Name: "web", Version: "1.2.0", Source: "oci://registry.invalid/charts/web",
		Digest: chartfolder.Digest(archive), Manifest: "sha256:" + strings.Repeat("ab", 32),
	}
	return files{
		chartfolder.SpecFile: upstreamSource + spec,
		chartfolder.LockFile: string(chartfolder.Lock{Chart: locked}.Format()),
		locked.File():        string(archive),
	}
}

// objectsByName returns each object's JSON by Kind/name.
func objectsByName(t *testing.T, out render.Output) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, m := range out.Manifests {
		var head struct {
			Kind     string
			Metadata struct{ Name string }
		}
		require.NoError(t, json.Unmarshal(m.JSON, &head))
		all[head.Kind+"/"+head.Metadata.Name] += string(m.JSON)
	}
	return all
}

func (f files) objects(t *testing.T, settings render.Settings) map[string]string {
	t.Helper()
	out, err := f.render(t, settings)
	require.NoError(t, err)
	return objectsByName(t, out)
}

func atShop(values variables.Set) render.Settings {
	return render.Settings{Site: "shop-1", Namespace: "shop", Variables: values, Helm: render.Helm{DefaultName: "pos"}}
}

const changes = `patches:
  - path: sidecar.yaml
  - target: {kind: ConfigMap, name: words}
    patch: |
      - {op: replace, path: /metadata/name, value: phrases}
      - {op: add, path: /metadata/annotations, value: {note: renamed}}
  - target: {kind: CustomResourceDefinition}
    patch: '{apiVersion: v1, kind: Any, metadata: {name: any, labels: {patched: "yes"}}}'
images:
  - {name: example.com/web, newName: mirror.invalid/web, newTag: "1.10"}
  - {name: proxy, newTag: "2"}
`

const sidecar = `apiVersion: apps/v1
kind: Deployment
metadata: {name: pos}
spec: {template: {spec: {containers: [{name: proxy, image: proxy}]}}}`

func TestAChartFolderGivesWhatHelmAndKustomizeDo(t *testing.T) {
	own := files{"values.yaml": "replicas: 3\ngreeting: hello", "sidecar.yaml": sidecar}
	for _, program := range []string{"helm", "helm3"} {
		useHelm(t, program)
		args := strings.Fields("template pos . -n shop --include-crds -f own.yaml")
		byHelm := upstream.and(files{"own.yaml": own["values.yaml"]}).byTool(t, program, args...)
		overlay := own.and(files{"all.json": byHelm, "kustomization.yaml": "resources: [all.json]\n" + changes})
		overlay["all.json"] = strings.ReplaceAll(byHelm, "\n", "\n---\n")
		want := files{"a.json": overlay.byTool(t, "kustomize", "build", ".")}.objects(t, render.Settings{})

		folder := vendored(t, upstream, changes).and(own)
		out, err := folder.render(t, atShop(nil))
		require.NoError(t, err)
		require.Equal(t, want, objectsByName(t, out))
		require.Contains(t, want["Deployment/pos"], `"configMapRef":{"name":"phrases"}`)
		require.Equal(t, "web/templates/web.yaml:1", out.Manifests[len(out.Manifests)-1].Origin)
		require.True(t, out.Uses.IsChart())
	}
}

func TestAChartFoldersValuesComeBeforeTheSites(t *testing.T) {
	useHelm(t, "helm")
	folder := vendored(t, upstream, "valuesFiles: [values-edge.yaml, late.yaml]").and(files{
		"values.yaml":    "{replicas: 2, greeting: early, monitor: true}",
		"late.yaml":      "greeting: ${{ site.greeting }}",
		"forgotten.yaml": "replicas: 7",
	})
	settings := atShop(variables.Set{"greeting": "a: b"})
	out, err := folder.render(t, settings)
	require.NoError(t, err)
	objects := objectsByName(t, out)
	require.Contains(t, objects["Deployment/pos"], `"replicas":4`)
	require.Contains(t, objects["ConfigMap/words"], `"greeting":"a: b"`)
	require.Contains(t, objects, "ConfigMap/monitor")
	require.Equal(t, []string{"forgotten.yaml"}, out.Skipped)
	require.Equal(t, []string{"greeting"}, out.Uses.Variables())

	settings.Helm.Values = []byte(`{"replicas": 5}`)
	require.Contains(t, folder.objects(t, settings)["Deployment/pos"], `"replicas":5`)
	settings.Helm.Values = []byte(`{"replicas": 10}`)
	_, err = folder.render(t, settings)
	require.True(t, problem.Is(err, problem.RenderFailed), "the schema must refuse the value: %v", err)
}

func TestADownloadedChartGetsNoVariablesOfItsOwnAccord(t *testing.T) {
	useHelm(t, "helm")
	folder := vendored(t, upstream, `patches: [{target: {kind: ConfigMap}, patch: "{metadata: {labels: {a: b}}}"}]`)
	require.Contains(t, folder.objects(t, atShop(nil))["ConfigMap/words"], `"greeting":"${{ site.name }}"`)
}

func TestWhoNamesTheRelease(t *testing.T) {
	useHelm(t, "helm")
	named := vendored(t, upstream, "releaseName: web")
	settings := atShop(nil)
	out, err := named.render(t, settings)
	require.NoError(t, err)
	require.Contains(t, objectsByName(t, out), "Deployment/web")
	require.Empty(t, out.Uses.Variables())

	set := settings
	set.Helm.ReleaseName = "pos"
	require.Contains(t, named.objects(t, set), "Deployment/pos")
	require.NotEqual(t, settings.Sum(out.Uses), set.Sum(out.Uses), "the site must notice that the name has changed")
	require.Equal(t, settings.Sum(render.All), set.Sum(render.All), "a stored sum must stay the same")
}

func TestSettingsThatFluxAndArgoCDHave(t *testing.T) {
	useHelm(t, "helm")
	objects := vendored(t, upstream, "skipCRDs: true\nversionMetadata: digest").objects(t, atShop(nil))
	require.NotContains(t, objects, "CustomResourceDefinition/tills.example.com")
	require.Contains(t, objects["Deployment/pos"], `{"app":"1.10","version":"1.2.0_abababababab"}`)
}

func TestALocalChartGetsItsLockedDependencies(t *testing.T) {
	useHelm(t, "helm")
	folder := vendored(t, upstream, "")
	lock, err := chartfolder.ParseLock("", []byte(folder[chartfolder.LockFile]))
	require.NoError(t, err)
	folder = folder.and(files{
		chartfolder.SpecFile: "chart: ./chart",
		chartfolder.LockFile: string(chartfolder.Lock{Dependencies: lock.Archives()}.Format()),
		"chart/Chart.yaml":   "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: web, version: 1.x}]}",
		"chart/values.yaml":  "web:\n  greeting: from ${{ site.name }}",
	})
	require.Contains(t, folder.objects(t, atShop(nil))["ConfigMap/words"], `"from shop-1"`)

	bumped := strings.Replace(folder["chart/Chart.yaml"], "1.x", "2.x", 1)
	require.True(t, problem.Is(folder.and(files{"chart/Chart.yaml": bumped}).vet(t), problem.InvalidManifest))

	packed := folder.and(nil)
	lock.Chart.Source = "file://../web"
	packed[chartfolder.LockFile] = string(chartfolder.Lock{Dependencies: lock.Archives()}.Format())
	for name, content := range upstream {
		packed["web/"+name] = content
	}
	require.NoError(t, packed.vet(t))
	edited := packed.and(files{"web/values.yaml": "replicas: 2"})
	require.True(t, problem.Is(edited.vet(t), problem.InvalidManifest), "the old copy must not be published")

	nested := files{}
	for name, content := range folder {
		nested["apps/web/"+name] = content
	}
	require.Equal(t, []string{"apps/web"}, render.Roots(nested.bytes()))
	inner := atShop(nil)
	inner.Path = "apps/web/chart"
	_, err = nested.render(t, inner)
	require.True(t, problem.Is(err, problem.InvalidManifest), "the chart must not go without the folder's values")
	_, err = nested.render(t, atShop(nil))
	require.True(t, problem.Is(err, problem.InvalidManifest), "a plain folder must not swallow a chart folder")
}

func firstProblem(t *testing.T, err error) *problem.Problem {
	t.Helper()
	var refused *apply.Error
	require.ErrorAs(t, err, &refused)
	return refused.Problems[0]
}

func TestAFaultyChartFolderIsRefusedByPublishersAndSites(t *testing.T) {
	useHelm(t, "helm")
	good := vendored(t, upstream, "")
	spec := func(lines string) files { return good.and(files{chartfolder.SpecFile: upstreamSource + lines}) }
	without := func(name string) files {
		rest := good.and(nil)
		delete(rest, name)
		return rest
	}
	const archive = "vendor/web-1.2.0.tgz"
	other := vendored(t, upstream.and(files{"values.yaml": "replicas: 2"}), "")
	for name, c := range map[string]struct {
		folder files
		place  string
	}{
		"other bytes":     {good.and(files{archive: other[archive]}), archive},
		"no archive":      {without(archive), archive},
		"no lock":         {without(chartfolder.LockFile), chartfolder.LockFile},
		"a stale lock":    {good.and(files{chartfolder.SpecFile: "chart: oci://a.invalid/b"}), chartfolder.LockFile},
		"a kustomization": {good.and(files{"kustomization.yaml": "resources: []"}), "kustomization.yaml"},
		"a chart":         {good.and(upstream), "Chart.yaml"},
		"a misspelt key":  {spec("patch: []"), "tender-chart.yaml:3"},
		"a path outside":  {spec("valuesFiles: [../a.yaml]"), "tender-chart.yaml:3"},
		"values.yml":      {good.and(files{"values.yml": "replicas: 2"}), "values.yml"},
		"no values file":  {spec("valuesFiles: [a.yaml]"), "tender-chart.yaml"},
		"broken values":   {good.and(files{"values.yaml": "a: b\n  c: d"}), "values.yaml:2"},
		"no patch file":   {spec("patches: [{path: a.yaml}]"), "tender-chart.yaml"},
		"an empty patch":  {spec("patches: [{patch: '# a'}]"), "tender-chart.yaml:3"},
		"no target":       {spec("patches: [{patch: '[{op: remove, path: /a}]'}]"), "tender-chart.yaml:3"},
	} {
		_, atSite := c.folder.render(t, atShop(nil))
		for _, err := range []error{atSite, c.folder.vet(t)} {
			p := firstProblem(t, err)
			require.Equal(t, problem.InvalidManifest, p.Code, name)
			require.True(t, strings.HasPrefix(p.Message, c.place+":"), "%s: %s", name, p.Message)
			require.NotEmpty(t, p.Hint, name)
		}
	}
}

func TestAChartFoldersSecretsAreDecryptedAndNeverQuoted(t *testing.T) {
	s := newSealer(t)
	const password = "correct-horse-battery"
	sealed := files{
		"secret.yaml": s.seal("secret.yaml", "greeting: "+password),
		"patch.yaml":  s.seal("patch.yaml", configMap("words")+"data: {more: "+password+"-staple}"),
	}
	useHelm(t, "helm")
	const spec = "valuesFiles: [secret.yaml]\npatches:\n  - path: patch.yaml\n"
	folder := vendored(t, upstream, spec).and(sealed)
	out, err := s.render(folder)
	require.NoError(t, err)
	words := objectsByName(t, out)["ConfigMap/words"]
	require.Contains(t, words, `{"greeting":"`+password+`","more":"`+password+`-staple"}`)
	require.Subset(t, out.Secrets, []string{password, password + "-staple"})

	var checked error
	record := func(_ int, _ render.Output, err error) { checked = err }
	job := render.Job{Files: folder.bytes()}
	require.NoError(t, render.Check(t.Context(), job, []render.Settings{with(nil)}, record))
	require.NoError(t, checked, "a check needs no key")
	_, err = folder.prerender(t, render.Job{})
	require.Error(t, err)

	const typo = "releaseName: web\n" + spec + "  - {target: {kind: Deploymnet}, patch: '{spec: {a: b}}'}"
	_, err = render.CheckPatches(t.Context(), vendored(t, upstream, typo).and(sealed).bytes(), ".", render.SiteSyntax)
	require.True(t, problem.Is(err, problem.InvalidManifest), "a password does not decide which objects there are")

	const failing = "  - {target: {kind: ConfigMap}, patch: '[{op: copy, from: /data/greeting, path: /data}, " +
		"{op: add, path: /metadata/annotations, value: 1}, {op: remove, path: /data/a}]'}"
	_, err = s.render(vendored(t, upstream, spec+failing).and(sealed))
	require.True(t, problem.Is(err, problem.InvalidManifest))
	require.NotContains(t, err.Error(), password)
}

func TestAManifestWithTheSpecFilesNameStaysAManifest(t *testing.T) {
	bundle := files{chartfolder.SpecFile: configMap("a"), "more/" + chartfolder.SpecFile: configMap("b")}
	require.ElementsMatch(t, []string{"ConfigMap/a", "ConfigMap/b"}, names(t, bundle, "."))
}
