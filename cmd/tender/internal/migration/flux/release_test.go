package flux_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

func TestAReleaseKeepsItsNameAndItsNamespaces(t *testing.T) {
	long := strings.Repeat("a", 54)
	for _, c := range []struct{ spec, name, namespace, storage string }{
		{"", "pos", "flux-system", ""},
		{"targetNamespace: shop", "shop-pos", "shop", "flux-system"},
		{"targetNamespace: shop, storageNamespace: shop, releaseName: till", "till", "shop", ""},
		{"releaseName: " + long, long[:40] + "-a3f01b693925", "flux-system", ""},
	} {
		b := convert(t, checkout(charts, release("pos", c.spec))).bundle("pos")
		require.Equal(t, &chartfolder.Spec{
			Chart: "pos", Repo: "https://charts.example.com", ReleaseName: c.name, StorageNamespace: c.storage,
		}, b.Chart)
		require.Equal(t, c.namespace, b.Namespace)
	}
}

func TestAChartGetsTheVersionMetadataThatFluxAdds(t *testing.T) {
	const pinned = "sha256:0123456789abcdef"
	noTracking := object("fluxcd.controlplane.io/v1", "FluxInstance", "flux",
		"spec: {kustomize: {patches: [{patch: '--feature-gates=DisableChartDigestTracking=true'}]}}")
	for _, c := range []struct{ ref, more, version, metadata string }{
		{"semver: 1.x", "", "1.x", chartfolder.ManifestDigest},
		{"tag: v1.2.3, digest: '" + pinned + "'", "", "v1.2.3", "0123456789ab"},
		{"tag: 1.2.3", noTracking, "1.2.3", ""},
	} {
		r := convert(t, checkout(c.more, release("pos", "chartRef: {kind: OCIRepository, name: c}"),
			source("OCIRepository", "c", "url: 'oci://r.example.com/pos', ref: {"+c.ref+"}")))
		require.Equal(t, &chartfolder.Spec{
			Chart: "oci://r.example.com/pos", Version: c.version, VersionMetadata: c.metadata, ReleaseName: "pos",
		}, r.bundle("pos").Chart)
	}
}

func TestAChartInTheRepositoryIsCopied(t *testing.T) {
	r := convert(t, checkout(release("pos", "chartRef: {kind: HelmChart, name: c}"),
		source("HelmChart", "c", `chart: ./charts/pos, sourceRef: {kind: GitRepository, name: flux-system},
			valuesFiles: [charts/pos/values.yaml, north.yaml]`), `
-- charts/pos/Chart.yaml --
{name: pos, version: 1.0.0, dependencies: [{name: lib, repository: "file://../lib"}]}
-- charts/pos/values.yaml --
{a: 1, b: 1}
-- charts/lib/Chart.yaml --
name: lib
-- north.yaml --
b: 2
`))
	b := r.bundle("pos")
	require.Equal(t, "./chart", b.Chart.Chart)
	require.Contains(t, b.Files, "chart/charts/lib/Chart.yaml")
	require.YAMLEq(t, "{a: 1, b: 2}", string(b.Files["chart/values.yaml"]))
	require.Equal(t, []string{"ChartVersionUnknown"}, r.codes(), "Flux adds the HelmChart's generation")
}

func TestValuesAreMergedInFluxsOrder(t *testing.T) {
	holders := configMap("m", `values.yaml: "{a: first, b: {c: first, d: first}}", more: "{b: {d: second}, e: null}",
		count: "3", code: "007", quoted: "'3'", list: "{x,true}", json: '{"a": [1, 2]}'`)
	at := func(key, path string) string {
		return "{kind: ConfigMap, name: m, valuesKey: " + key + ", targetPath: '" + path + "'}"
	}
	for _, c := range []struct{ from, values, want string }{
		{"{kind: ConfigMap, name: m}, {kind: ConfigMap, name: m, valuesKey: more}", "a: inline",
			"{a: inline, b: {c: first, d: second}, e: null}"},
		{"{kind: ConfigMap, name: m, valuesKey: absent, optional: true}", "a: 1", "{a: 1}"},
		{at("count", "a.b") + "," + at("code", `c\.d`) + "," + at("quoted", "e[1].f") + "," + at("list", "g"), "",
			`{a: {b: 3}, c.d: "007", e: [null, {f: "3"}], g: [x, true]}`},
		{"{kind: ConfigMap, name: m, valuesKey: json, targetPath: a, literal: true}", "", `{a: '{"a": [1, 2]}'}`},
		// In Flux, a targetPath wins over an inline value only below the top level.
		{at("count", "a.b") + "," + at("count", "c"), "a: {b: 1}, c: 1", "{a: {b: 3}, c: 1}"},
	} {
		r := convert(t, checkout(charts, holders, release("pos", "valuesFrom: ["+c.from+"], values: {"+c.values+"}")))
		require.Empty(t, r.Notes)
		require.YAMLEq(t, c.want, string(r.bundle("pos").Files["values.yaml"]))
	}
}

func TestValuesComeFromAGeneratedConfigMap(t *testing.T) {
	r := convert(t, checkout(charts, release("pos", "valuesFrom: [{kind: ConfigMap, name: v}]"), `
-- cluster/kustomization.yaml --
{resources: [flux.yaml], namespace: flux-system, configurations: [names.yaml],
 configMapGenerator: [{name: v, files: [values.yaml]}]}
-- cluster/names.yaml --
nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]
-- cluster/values.yaml --
note: ${{ site.x }}
`))
	require.YAMLEq(t, "note: $${{ site.x }}", string(r.bundle("pos").Files["values.yaml"]))
}

func TestAChartKeepsItsPlaceholdersIfASiteFillsThemInAsFluxDid(t *testing.T) {
	convertWith := func(parts ...string) result {
		return convert(t, checkout(charts, configMap("site", `PORT: "80", VERSION: 1.2.3`),
			configMap("other", `values.yaml: "script: ${HOME}"`),
			kustomization("apps", "path: apps, postBuild: {substituteFrom: [{kind: ConfigMap, name: site}]}"),
			"-- apps/a.yaml --\n", strings.Join(parts, "")))
	}
	r := convertWith(release("pos", `values: {port: "${PORT}"}, valuesFrom: [{kind: ConfigMap, name: other}],
		chart: {spec: {chart: pos, version: "${VERSION}", sourceRef: {kind: HelmRepository, name: charts}}},
		postRenderers: [{kustomize: {images: [{name: pos, newTag: "${VERSION}"}]}}]`))
	b := r.bundle("pos")
	require.Empty(t, r.Notes)
	require.Equal(t, render.FluxSyntax, b.Substitute)
	require.YAMLEq(t, `{port: "${PORT}", script: "$${HOME}"}`, string(b.Files["values.yaml"]))
	require.Equal(t, "1.2.3", b.Chart.Version)
	require.Equal(t, "${VERSION}", b.Chart.Images[0].NewTag)
	require.Equal(t, map[string]string{"PORT": "80", "VERSION": "1.2.3"}, r.Variables)

	// Inside a ConfigMap's text the quotes stay, so the port is no number.
	r = convertWith(release("pos", "valuesFrom: [{kind: ConfigMap, name: v}]"),
		configMap("v", `values.yaml: "port: \"${PORT}\"\n"`))
	require.Equal(t, []string{"VariablesFilledIn"}, r.codes())
	require.YAMLEq(t, `port: "80"`, string(r.bundle("pos").Files["values.yaml"]))
}

func TestPostRenderersAndSettingsBecomePatches(t *testing.T) {
	b := convert(t, checkout(charts, release("pos", `postRenderStrategy: nohooks, commonMetadata: {labels: {a: b}},
		install: {crds: Skip, disableHooks: true}, upgrade: {disableHooks: true}, driftDetection: {mode: warn},
		postRenderers: [{kustomize: {patches: [{target: {kind: Job}, patch: "[]"}, {patch: "a: 1\n---\nb: 2\n"}]}}]`,
	))).bundle("pos")
	var targets []chartfolder.Target
	for _, p := range b.Chart.Patches {
		targets = append(targets, p.Target)
		require.Equal(t, p.Target != chartfolder.Target{}, p.Optional)
	}
	require.Equal(t, []chartfolder.Target{
		{Kind: "Job", AnnotationSelector: "!helm.sh/hook"}, {}, {},
		{Name: ".*", AnnotationSelector: "!helm.sh/hook"},
		{AnnotationSelector: "helm.sh/hook"},
	}, targets)
	require.True(t, b.Chart.SkipCRDs)
	require.Equal(t, "report", b.Drift)
}
