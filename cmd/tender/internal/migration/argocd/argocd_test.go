package argocd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/testenv"
)

const (
	repo      = "https://git.example.com/shop/apps"
	automated = "syncPolicy: {automated: {prune: true, selfHeal: true}}"
)

// appYAML has more fields of the spec after source. Its destination and its policy are defaults.
func appYAML(name, source string, more ...string) string {
	spec := strings.Join(more, ", ")
	if !strings.Contains(spec, "syncPolicy") {
		more = append(more, automated)
	}
	if !strings.Contains(spec, "destination") {
		more = append(more, "destination: {server: 'https://kubernetes.default.svc', namespace: shop}")
	}
	if source != "" {
		more = append(more, fmt.Sprintf("source: {repoURL: '%s', %s}", repo, source))
	}
	name, wave, _ := strings.Cut(name, "@")
	return fmt.Sprintf("---\napiVersion: argoproj.io/v1alpha1\nkind: Application\n"+
		"metadata: {name: %s, namespace: argocd, annotations: {argocd.argoproj.io/sync-wave: '%s'}}\nspec: {%s}\n",
		name, cmp.Or(wave, "0"), strings.Join(more, ", "))
}

func configMap(name string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

// chartFiles is a chart whose ConfigMap has the release's name, and its values as JSON.
const chartFiles = `
-- chart/Chart.yaml --
{apiVersion: v2, name: pos, version: 1.0.0}
-- chart/templates/values.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name | quote }}}
data: {values: {{ toJson .Values | quote }}}
`

// inputOf has the Applications in argocd/apps.yaml, and the other files of a txtar archive.
func inputOf(apps, archive string) migration.Input {
	files := migration.Files{"argocd/apps.yaml": []byte(apps)}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		files[file.Name] = file.Data
	}
	return migration.Input{Home: migration.Checkout{URL: repo, Files: files}, Path: "argocd"}
}

func dumpOf(t *testing.T, objects, archive string) migration.Input {
	t.Helper()
	in := inputOf("", archive)
	var err error
	in.Objects, err = render.Objects("dump", []byte(objects))
	require.NoError(t, err)
	return in
}

type converted struct {
	migration.Migration
	t *testing.T
}

func convert(t *testing.T, in migration.Input) converted {
	t.Helper()
	m, err := Convert(t.Context(), in, migration.Names{})
	require.NoError(t, err)
	for _, b := range m.Bundles {
		all, _ := json.Marshal([]any{b, slices.Collect(maps.Keys(b.Files)), string(joined(b.Files)), m.Notes})
		require.NotContains(t, string(all), "tendersite")
	}
	return converted{m, t}
}

func useHelm(t *testing.T) { t.Setenv("PATH", filepath.Dir(testenv.NeedProgram(t, "helm"))) }

func (c converted) codes() (codes []string) {
	for _, note := range c.Notes {
		codes = append(codes, note.Cause.Code)
	}
	return codes
}

// each returns one property of each bundle, by the bundle's name.
func each[T any](c converted, property func(migration.Bundle) T) map[string]T {
	all := map[string]T{}
	for _, b := range c.Bundles {
		all[b.Name] = property(b)
	}
	return all
}

func (c converted) selectors() map[string]string {
	return each(c, func(b migration.Bundle) string { return b.Selector })
}

func (c converted) bundle(name string) migration.Bundle {
	c.t.Helper()
	b, found := each(c, func(b migration.Bundle) migration.Bundle { return b })[name]
	require.True(c.t, found, "no bundle %s in %v; notes: %v", name, c.selectors(), c.Notes)
	return b
}

// objects renders a bundle for a site. It returns each object by its kind and name.
func (c converted) objects(name, site string) map[string]map[string]any {
	c.t.Helper()
	b := c.bundle(name)
	settings := render.Settings{Site: site, Path: ".", Substitute: b.Substitute, Variables: c.Sites[site]}
	if b.Chart != nil {
		settings.Path = helmchart.Dir
		settings.Namespace = "shop"
		values := settings.Variables.With(variables.Set{"name": site})
		release, bad := variables.Expand(cmp.Or(b.ReleaseName, b.Chart.ReleaseName), values.Lookup)
		require.Nil(c.t, bad)
		settings.Helm.ReleaseName = release.Text
		for _, file := range b.Chart.OrderedValuesFiles(b.Files[chartfolder.ValuesFile] != nil) {
			settings.Helm.ValuesFiles = append(settings.Helm.ValuesFiles,
				render.ValuesFile{OnBox: file, Content: b.Files[file]})
		}
	}
	out, err := render.Render(c.t.Context(), render.Job{Files: b.Files}, settings)
	require.NoError(c.t, err)
	all := map[string]map[string]any{}
	for _, m := range out.Manifests {
		var u unstructured.Unstructured
		require.NoError(c.t, u.UnmarshalJSON(m.JSON))
		all[u.GetKind()+"/"+u.GetName()] = u.Object
	}
	return all
}

func field(object map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}

// values returns what the chart of chartFiles gets.
func (c converted) values(name, site, release string) string {
	c.t.Helper()
	values, _ := field(c.objects(name, site)["ConfigMap/"+release], "data", "values").(string)
	return values
}

func keys[T any](all map[string]T) []string { return slices.Sorted(maps.Keys(all)) }

func TestAnInputWithNoApplicationGivesNothing(t *testing.T) {
	flux := "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\n"
	broken := "-- argocd/kustomization.yaml --\nresources: [missing.yaml]\n-- other/app.yaml --\n" +
		appYAML("a", "path: a")
	for _, in := range []migration.Input{inputOf(flux, ""), inputOf(flux, broken), dumpOf(t, flux, "")} {
		assert.Zero(t, convert(t, in).Migration)
	}
}

func TestADirectoryHasTheFilesThatArgoCDReads(t *testing.T) {
	archive := "-- pos/notes.yaml --\n- a list\n-- pos/values.yaml --\nreplicas: 2\n" +
		"-- pos/skipped.yaml --\n# +argocd:skip-file-rendering\n" + configMap("skipped")
	for name, file := range map[string]string{
		"a": "a.yaml", "b": "b.yml", "hidden": ".h.yaml", "text": "c.txt", "deep": "x/y/a.yaml", "upper": "U.YAML",
	} {
		archive += "-- pos/" + file + " --\n" + configMap(name)
	}
	for options, want := range map[string]string{
		"{}":                                    "a b hidden",
		"{recurse: true}":                       "a b deep hidden",
		"{recurse: true, include: '*a.yaml'}":   "a deep",
		"{recurse: true, exclude: '{x/*,b.*}'}": "a hidden",
		"{include: '[!a].y?l'}":                 "b",
		"{include: '*.txt', disableExtensionFilter: true}": "text",
	} {
		c := convert(t, inputOf(appYAML("pos", "path: ./pos/, directory: "+options), archive))
		got := strings.Join(keys(c.objects("pos", "")), " ")
		assert.Equal(t, want, strings.ReplaceAll(got, "ConfigMap/", ""), options)
		assert.Empty(t, c.Notes, options)
	}
}

func TestAnAppThatWouldLackObjectsGetsNoBundle(t *testing.T) {
	archive := "-- jsonnet/a.jsonnet --\n{}\n-- jsonnet/b.yaml --\n" + configMap("b") +
		"-- broken/a.yaml --\n" + configMap("a") + "data: [\n-- broken/b.yaml --\n" + configMap("b") +
		"-- remote/kustomization.yaml --\nresources: ['https://base.invalid/a.yaml']\n" +
		"-- helm/kustomization.yaml --\nhelmCharts: [{name: a}]\n" +
		"-- override/.argocd-source.yaml --\nplugin: {}\n" + chartFiles
	for source, want := range map[string]string{
		"path: jsonnet":           "NeedsOtherTool",
		"path: remote":            "NeedsOtherTool",
		"path: helm":              "NeedsOtherTool",
		"path: override":          "NeedsOtherTool",
		"path: chart, plugin: {}": "NeedsOtherTool",
		"path: broken":            "BuildFailed",
		"path: missing":           "BuildFailed",
		"path: 7":                 "BuildFailed",
		"chart: argocd-apps":      "ApplicationsUnknown",
		"path: chart, helm: {valueFiles: [missing.yaml]}":               "BuildFailed",
		"path: chart, helm: {valueFiles: [$other/a.yaml]}":              "BuildFailed",
		"path: chart, helm: {valueFiles: ['https://a.invalid/a.yaml']}": "NeedsOtherTool",
		"path: chart, helm: {parameters: [{name: 'a[x]', value: b}]}":   "BuildFailed",
		"path: chart, helm: {version: v3}, directory: {recurse: true}":  "BuildFailed",
		"path: jsonnet, kustomize: {namePrefix: a}":                     "BuildFailed",
	} {
		c := convert(t, inputOf(appYAML("pos", source), archive))
		assert.Equal(t, []string{want}, c.codes(), source)
		assert.Empty(t, c.Bundles, source)
		assert.Equal(t, []migration.App{{Object: "Application/argocd/pos"}}, c.Apps, source)
	}
}

const deployment = `
-- pos/deployment.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: pos}
spec:
  selector: {matchLabels: {app: pos}}
  template:
    metadata: {labels: {app: pos}}
    spec: {containers: [{name: pos, image: pos}]}
-- pos/kustomization.yaml --
namePrefix: own-
resources: [deployment.yaml]
images: [{name: pos, newName: example.com/pos, newTag: "1"}]
`

func TestKustomizeOptionsEditTheKustomization(t *testing.T) {
	c := convert(t, inputOf(appYAML("pos", `path: pos, kustomize: {namePrefix: a-, nameSuffix: -z, namespace: till,
  images: ['pos=*:2'], replicas: [{name: pos, count: "3"}], commonLabels: {by: $ARGOCD_APP_NAME},
  commonAnnotations: {in: $ARGOCD_APP_NAMESPACE}, components: [../extra, ../gone], ignoreMissingComponents: true,
  patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/paused, value: true}'}]}`),
		deployment+"-- extra/kustomization.yaml --\nkind: Component\nresources: [a.yaml]\n"+
			"-- extra/a.yaml --\n"+configMap("x")))
	objects := c.objects("pos", "")
	assert.Equal(t, []string{"ConfigMap/a-x-z", "Deployment/a-pos-z"}, keys(objects))
	got, _ := json.Marshal(objects["Deployment/a-pos-z"])
	const metadata = `"annotations": {"in": "$ARGOCD_APP_NAMESPACE"}`
	assert.JSONEq(t, `{"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": {"name": "a-pos-z", "namespace": "till", "labels": {"by": "pos"}, `+metadata+`},
		"spec": {"paused": true, "replicas": 3, "selector": {"matchLabels": {"app": "pos", "by": "pos"}},
			"template": {"metadata": {"labels": {"app": "pos", "by": "pos"}, `+metadata+`},
				"spec": {"containers": [{"name": "pos", "image": "example.com/pos:2"}]}}}}`, string(got))
	assert.Empty(t, c.Notes)
}

func TestOverrideFilesWinOverTheApplication(t *testing.T) {
	c := convert(t, inputOf(appYAML("pos", "path: pos, kustomize: {namePrefix: a-, nameSuffix: -z}"), deployment+`
-- pos/.argocd-source.yaml --
kustomize: {namePrefix: b-, commonLabels: {a: b}, labelWithoutSelector: true}
path: ignored
-- pos/.argocd-source-pos.yaml --
kustomize: {nameSuffix: null}
-- pos/.argocd-source-other.yaml --
kustomize: {namePrefix: c-}
`))
	object := c.objects("pos", "")["Deployment/b-pos"]
	assert.Equal(t, "b", field(object, "metadata", "labels", "a"))
	assert.Equal(t, map[string]any{"app": "pos"}, field(object, "spec", "selector", "matchLabels"))
}

func TestValuesAreMergedInArgoCDsOrder(t *testing.T) {
	useHelm(t)
	sources := `sources: [{repoURL: 'git@git.example.com:shop/values.git', ref: v},
  {repoURL: '` + repo + `', path: chart,
  helm: {valueFiles: [own.yaml, ../envs/*.yaml, /envs/a.yaml, $v/$ARGOCD_APP_NAME.yaml, gone.yaml],
    ignoreMissingValueFiles: true, values: "ignored: 1", valuesObject: {e: object, f: object},
    parameters: [{name: f, value: "1"}, {name: "list[1].b", value: $ARGOCD_APP_NAMESPACE}],
    fileParameters: [{name: g, path: text.txt}]}}]`
	in := inputOf(appYAML("pos", "", sources), chartFiles+`
-- chart/own.yaml --
{a: own, b: own, list: [x, {a: 1}]}
-- chart/text.txt --
a,b
-- envs/a.yaml --
{c: a, d: a}
-- envs/b.yaml --
{b: b, c: b}
`)
	in.Checkouts = []migration.Checkout{
		{URL: "https://git.example.com/shop/values", Files: migration.Files{"pos.yaml": []byte("{d: ref, e: ref}")}},
	}
	c := convert(t, in)
	assert.JSONEq(t, `{"a": "own", "b": "b", "c": "a", "d": "ref", "e": "object", "f": 1, "g": "a,b\n",
		"list": ["x", {"a": 1, "b": "shop"}]}`, c.values("pos", "", "pos"))
	assert.Empty(t, c.Notes)
}

func TestAChartGetsItsDependenciesFromTheRepository(t *testing.T) {
	useHelm(t)
	app := appYAML("pos", "path: outer, helm: {releaseName: till, values: 'pos: {a: 1}'}")
	c := convert(t, inputOf(app, chartFiles+`
-- outer/Chart.yaml --
{apiVersion: v2, name: outer, version: 1.0.0,
  dependencies: [{name: pos, version: 1.0.0, repository: "file://../chart"}]}
`))
	assert.JSONEq(t, `{"a": 1, "global": {}}`, c.values("pos", "", "till"))
}

func TestRemoteCharts(t *testing.T) {
	for source, want := range map[string]chartfolder.Spec{
		"repoURL: 'https://me:secret@charts.example.com/', chart: pos, helm: {skipCrds: true}": {
			Chart: "pos", Repo: "https://charts.example.com", SkipCRDs: true,
		},
		"repoURL: r.example.com/charts, chart: pos": {Chart: "oci://r.example.com/charts/pos"},
		"repoURL: 'oci://r.example.com/charts/pos', path: ., helm: {valueFiles: [values.yaml], values: 'a: 1'}": {
			Chart: "oci://r.example.com/charts/pos", ValuesFiles: []string{"values.yaml", "values/application.yaml"},
		},
	} {
		status := "status: {sync: {status: OutOfSync, revision: 1.3.0}, " +
			"history: [{revision: 1.1.0}, {revision: 1.2.0}]}\n"
		c := convert(t, dumpOf(t, appYAML("till", "", "source: {targetRevision: 1.*, "+source+"}")+status, ""))
		want.Version = "1.*"
		want.ReleaseName = "till"
		assert.Equal(t, &want, c.bundle("till").Chart, source)
		assert.Equal(t, "1.2.0", c.bundle("till").RunningVersion)
		assert.Empty(t, c.Notes, source)
	}
}

func TestTheLastSourceWinsForARepeatedObject(t *testing.T) {
	useHelm(t)
	archive := chartFiles + "-- a/a.yaml --\n" + configMap("pos") + "data: {from: a}\n" + configMap("only-a") +
		"-- b/b.yaml --\n" + configMap("pos, namespace: shop") + "data: {from: b}\n"
	of := func(first, second string) converted {
		sources := fmt.Sprintf("sources: [{repoURL: '%s', path: %s}, {repoURL: '%[1]s', path: %[3]s}]",
			repo, first, second)
		return convert(t, inputOf(appYAML("pos", "", sources), archive))
	}
	objects := of("a", "b").objects("pos", "")
	assert.Equal(t, []string{"ConfigMap/only-a", "ConfigMap/pos"}, keys(objects))
	assert.Equal(t, "b", field(objects["ConfigMap/pos"], "data", "from"))

	spec := of("a", "chart").bundle("pos").Chart
	assert.Equal(t, []string{"manifests/configmap-only-a.yaml"}, spec.Resources)
	assert.Empty(t, spec.Patches)

	spec = of("chart", "a").bundle("pos").Chart
	assert.Equal(t, []string{"manifests/configmap-only-a.yaml"}, spec.Resources)
	require.Len(t, spec.Patches, 1)
	assert.Contains(t, spec.Patches[0].Patch, "from: a")
}

func TestTextThatLooksLikeAPlaceholderStaysText(t *testing.T) {
	archive := "-- pos/a.yaml --\n" + configMap("a") + "data: {a: '${{ site.x }}'}"
	c := convert(t, inputOf(appYAML("pos", "path: pos"), archive))
	assert.Equal(t, "${{ site.x }}", field(c.objects("pos", "")["ConfigMap/a"], "data", "a"))
}

func TestSettings(t *testing.T) {
	const options = "syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: "
	manual := migration.Bundle{KeepsRemovedObjects: true, Drift: "report", IsDryRun: true}
	dryRun := migration.Bundle{IsDryRun: true}
	ignoring := migration.Bundle{IgnoreFields: []apply.FieldRule{{Kind: "A", Name: "b", Paths: []string{"/c", "d"}}}}
	for _, test := range []struct {
		spec string
		want migration.Bundle
		code string
	}{
		{automated, migration.Bundle{}, ""},
		{"syncPolicy: {automated: {}}", migration.Bundle{KeepsRemovedObjects: true, Drift: "report"}, ""},
		{"syncPolicy: {}", manual, "ManualSync"},
		{"syncPolicy: {automated: {enabled: false}}", manual, "ManualSync"},
		{options + "[CreateNamespace=true, Replace=true]}", migration.Bundle{CreateNamespace: true}, ""},
		{options + "[Prune=confirm]}", migration.Bundle{KeepsRemovedObjects: true}, ""},
		{options + "[Force=true]}", migration.Bundle{}, "ArgoCDSettingNotConverted"},
		{options + "[Delete=false]}", dryRun, "FieldNotConverted"},
		{options + "[Delete=confirm]}", dryRun, "FieldNotConverted"},
		{options + "[PrunePropagationPolicy=orphan]}", migration.Bundle{PrunePropagation: "orphan"}, ""},
		{options + "[New=true]}", dryRun, "FieldNotConverted"},
		{"newField: {a: b}", dryRun, "FieldNotConverted"},
		{"ignoreDifferences: [{kind: A, managedFieldsManagers: [b]}]", dryRun, "FieldNotConverted"},
		{"ignoreDifferences: [{kind: 'A*', jsonPointers: [/c]}]", dryRun, "FieldNotConverted"},
		{"ignoreDifferences: [{group: '*', kind: A, name: b, jsonPointers: [/c], jqPathExpressions: [.d]}]",
			ignoring, ""},
	} {
		spec, want := test.spec, test.want
		c := convert(t, inputOf(appYAML("pos", "path: pos", spec), "-- pos/a.yaml --\n"+configMap("a")))
		got := c.bundle("pos")
		want.Name, want.Namespace, want.Files = "pos", "shop", got.Files
		assert.Equal(t, want, got, spec)
		assert.Equal(t, test.code, strings.Join(c.codes(), " "), spec)
	}
}

func TestAppsShareTheBundleOfAManagedNamespace(t *testing.T) {
	const policy = "syncPolicy: {automated: {}, syncOptions: [CreateNamespace=true], " +
		"managedNamespaceMetadata: {labels: {a: b}}}"
	c := convert(t, inputOf(appYAML("a", "path: a", policy)+appYAML("b", "path: b", policy),
		"-- a/a.yaml --\n"+configMap("a")+"-- b/b.yaml --\n"+configMap("b")))
	assert.Equal(t, map[string][]string{"a": {"a-namespace"}, "b": {"a-namespace"}, "a-namespace": nil},
		dependencies(c))
	namespace := c.objects("a-namespace", "")["Namespace/shop"]
	assert.Equal(t, "b", field(namespace, "metadata", "labels", "a"))
	assert.Equal(t, "disabled", field(namespace, "metadata", "annotations", "tender/prune"))
}

func dependencies(c converted) map[string][]string {
	return each(c, func(b migration.Bundle) []string { return slices.Sorted(slices.Values(b.DependsOn)) })
}

func TestAppOfApps(t *testing.T) {
	const wave = ", annotations: {argocd.argoproj.io/sync-wave: '%d'}"
	archive := "-- root/apps.yaml --\n" + appYAML("root", "path: root") + appYAML("infra@1", "path: infra") +
		appYAML("pos@3", "path: pos") + configMap("early") + configMap(fmt.Sprintf("late"+wave, 2)) +
		"---\n{apiVersion: v1, kind: Secret, stringData: {password: hunter2}, " +
		"metadata: {name: git, labels: {argocd.argoproj.io/secret-type: repository}}}\n" +
		"-- infra/apps.yaml --\n" + appYAML("root", "path: root") + appYAML("db@1", "path: db") +
		appYAML("dns", "path: dns") +
		"-- db/a.yaml --\n" + configMap("db") + "-- dns/a.yaml --\n" + configMap("dns") +
		"-- pos/a.yaml --\n" + configMap("pos")
	c := convert(t, inputOf(appYAML("root", "path: root"), archive))
	assert.Equal(t, map[string][]string{
		"root": nil, "dns": {"root"}, "db": {"dns"}, "root-wave-2": {"db"}, "pos": {"root-wave-2"},
	}, dependencies(c))
	assert.Equal(t, []string{"ConfigMap/early"}, keys(c.objects("root", "")))
	assert.Len(t, c.Apps, 5)
	assert.Empty(t, c.Notes)
	for _, b := range c.Bundles {
		assert.NotContains(t, string(joined(b.Files)), "hunter2")
	}
}

func TestAParentsValuesReachItsChildren(t *testing.T) {
	useHelm(t)
	archive := "-- apps/Chart.yaml --\n{apiVersion: v2, name: apps, version: 1.0.0}\n-- apps/values.yaml --\ndir: a\n" +
		"-- apps/templates/app.yaml --\n" + appYAML("pos", "path: '{{ .Values.dir }}'") +
		"-- a/a.yaml --\n" + configMap("a") + "-- b/b.yaml --\n" + configMap("b")
	in := inputOf(appYAML("pos", "path: a")+appYAML("root", "path: apps, helm: {values: 'dir: b'}"), archive)
	assert.Equal(t, []string{"ConfigMap/b"}, keys(convert(t, in).objects("pos", "")))
	delete(in.Home.Files, "argocd/apps.yaml")
	for _, in.Path = range []string{"apps", "."} {
		assert.Equal(t, []string{"ConfigMap/a"}, keys(convert(t, in).objects("pos", "")))
	}
}

func TestAParentInADumpNeedsNoRepository(t *testing.T) {
	const child = "{group: argoproj.io, kind: Application, namespace: argocd, name: %s}"
	chart := "source: {repoURL: 'https://charts.example.com', chart: a}"
	c := convert(t, dumpOf(t, appYAML("a", "", chart)+appYAML("b@1", "", chart)+
		appYAML("root", "", "source: {repoURL: 'https://git.example.com/other', path: root}")+
		fmt.Sprintf("status: {resources: ["+child+", "+child+"]}", "a", "b"), ""))
	assert.Equal(t, map[string][]string{"a": nil, "b": {"a"}}, dependencies(c))
	assert.Empty(t, c.Notes)
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	archive := "-- argocd/staging/kustomization.yaml --\nresources: [a.yaml]\n-- argocd/staging/a.yaml --\n" +
		appYAML("a", "path: a")
	c := convert(t, inputOf(appYAML("argo", "chart: argo-cd")+configMap("loose")+
		configMap("argocd-cm, labels: {app.kubernetes.io/part-of: argocd}")+
		"data: {application.instanceLabelKey: applications.argoproj.io/app-name}", archive))
	assert.ElementsMatch(t,
		[]string{"ArgoCDItself", "ArgoCDSettingNotConverted", "NotInAnyApplication", "NotInAnyApplication"}, c.codes())
	assert.Empty(t, c.Bundles)
}

func TestTheCheckoutIsNeverGuessedSilently(t *testing.T) {
	for _, test := range []struct {
		url, revision, checkedOut, code string
		isDryRun                        bool
	}{
		{url: "git@git.example.com:shop/apps.git", revision: "HEAD"},
		{url: "https://git.example.com/me/apps.git", code: "CheckoutAssumed"},
		{url: "", code: "CheckoutAssumed", isDryRun: true},
		{url: "https://git.example.com/shop/other", code: "SourceMissing"},
		{url: repo, revision: "main", code: "OtherRevision"},
		{url: repo, revision: "v1", checkedOut: "main", code: "OtherRevision", isDryRun: true},
		{url: repo, revision: "v1", checkedOut: "v1"},
		{url: repo, revision: "abc1234", checkedOut: "abc1234def"},
	} {
		in := inputOf(appYAML("pos", "path: pos, targetRevision: '"+test.revision+"'"),
			"-- pos/a.yaml --\n"+configMap("a"))
		in.Home.URL = test.url
		in.Home.Revisions = strings.Fields(test.checkedOut)
		c := convert(t, in)
		assert.Equal(t, test.code, strings.Join(c.codes(), " "), test)
		assert.Equal(t, test.isDryRun, len(c.Bundles) > 0 && c.Bundles[0].IsDryRun, test)
	}
}

func TestSeveralDestinationsBecomeSites(t *testing.T) {
	archive := "-- a/a.yaml --\n" + configMap("a")
	remote := appYAML("b@1", "path: a", "destination: {server: 'https://oslo.example.com'}")
	assert.Equal(t, map[string]string{"b": ""}, convert(t, inputOf(remote, archive)).selectors())

	apps := appYAML("a", "path: a") + remote + appYAML("c@2", "path: a", "destination: {name: oslo}")
	c := convert(t, inputOf(apps+clusterSecret("oslo", ""), archive))
	assert.Equal(t, map[string]string{"a": "name=in-cluster", "b": "name=oslo", "c": "name=oslo"}, c.selectors())
	assert.Equal(t, map[string][]string{"a": nil, "b": nil, "c": {"b"}}, dependencies(c))
	assert.Equal(t, []string{"in-cluster", "oslo"}, keys(c.Sites))
}

func TestADoubtAboutAParentReachesItsChildren(t *testing.T) {
	archive := "-- root/apps.yaml --\n" + appYAML("pos", "path: pos") + "-- pos/a.yaml --\n" + configMap("a")
	c := convert(t, inputOf(appYAML("root", "path: root, targetRevision: v1"), archive))
	assert.Equal(t, []string{"OtherRevision"}, c.codes())
	assert.True(t, c.bundle("pos").IsDryRun)
}

func TestConflictsBetweenAppsGiveDryRuns(t *testing.T) {
	archive := "-- a/a.yaml --\n" + configMap("a") + "-- b/b.yaml --\n" + configMap("b")
	c := convert(t, inputOf(appYAML("a", "path: a")+appYAML("b", "path: a"), archive))
	assert.Equal(t, []string{"ObjectInTwoApps"}, c.codes())
	assert.Equal(t, map[string]bool{"a": false, "b": true},
		each(c, func(b migration.Bundle) bool { return b.IsDryRun }))

	c = convert(t, inputOf(appYAML("a", "path: a")+appYAML("a", "path: b"), archive))
	assert.Equal(t, []string{"ApplicationDefinedTwice"}, c.codes())
	assert.True(t, c.bundle("a").IsDryRun)
}

func TestAKustomizationMayListArgoCDItself(t *testing.T) {
	c := convert(t, inputOf(appYAML("pos", "path: pos"), "-- pos/a.yaml --\n"+configMap("a")+`
-- argocd/kustomization.yaml --
namespace: argocd
resources:
  - https://github.com/argoproj/argo-cd//manifests/cluster-install?ref=stable
  - apps.yaml
`))
	assert.Equal(t, map[string]string{"pos": ""}, c.selectors())
}

func TestAnAppWithNoNameGetsNoBundle(t *testing.T) {
	c := convert(t, inputOf(appYAML("''", "chart: pos"), ""))
	assert.Equal(t, []string{"BuildFailed"}, c.codes())
	assert.Empty(t, c.Bundles)
}
