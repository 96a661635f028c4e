package flux_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/flux"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
)

// These return one document each. A spec is a YAML mapping without its braces.

func object(apiVersion, kind, name, rest string) string {
	namespace, name, hasNamespace := strings.Cut(name, "/")
	if !hasNamespace {
		name = namespace
		namespace = "flux-system"
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %q, namespace: %q}, %s}\n",
		apiVersion, kind, name, namespace, rest)
}

func kustomization(name, spec string) string {
	if !strings.Contains(spec, "sourceRef") {
		spec = "sourceRef: {kind: GitRepository, name: flux-system}, " + spec
	}
	return object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "spec: {prune: true, "+spec+"}")
}

func source(kind, name, spec string) string {
	return object("source.toolkit.fluxcd.io/v1", kind, name, "spec: {"+spec+"}")
}

func release(name, spec string) string {
	if !strings.Contains(spec, "chartRef:") && !strings.Contains(spec, "chart:") {
		spec = "chart: {spec: {chart: pos, sourceRef: {kind: HelmRepository, name: charts}}}, " + spec
	}
	return object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, "spec: {"+spec+"}")
}

func configMap(name, data string) string { return object("v1", "ConfigMap", name, "data: {"+data+"}") }
func secret(name, data string) string    { return object("v1", "Secret", name, "stringData: {"+data+"}") }

func namespace(name string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}\n"
}

var charts = source("HelmRepository", "charts", "url: 'https://charts.example.com/'")

// files reads a txtar archive.
func files(parts ...string) migration.Files {
	all := migration.Files{}
	for _, file := range txtar.Parse([]byte(strings.Join(parts, ""))).Files {
		all[file.Name] = file.Data
	}
	return all
}

// checkout has the first parts in a file in the cluster's folder.
func checkout(parts ...string) migration.Input {
	all := files("-- cluster/flux.yaml --\n" + strings.Join(parts, ""))
	return migration.Input{Home: migration.Checkout{Files: all}, Path: "cluster"}
}

func dump(t *testing.T, parts ...string) migration.Input {
	objects, err := render.Objects("dump", []byte(strings.Join(parts, "")))
	require.NoError(t, err)
	return migration.Input{Objects: objects}
}

type result struct {
	migration.Migration
	t *testing.T
	// identities are the site's age keys.
	identities [][]byte
}

func convert(t *testing.T, in migration.Input) result {
	m, err := flux.Convert(t.Context(), in, migration.Names{})
	require.NoError(t, err)
	return result{Migration: m, t: t}
}

func (r result) bundle(name string) migration.Bundle {
	i := slices.IndexFunc(r.Bundles, func(b migration.Bundle) bool { return b.Name == name })
	require.GreaterOrEqual(r.t, i, 0, "no bundle %s in %v, with notes %v", name, r.dependencies(), r.Notes)
	return r.Bundles[i]
}

func (r result) codes() (codes []string) {
	for _, n := range r.Notes {
		codes = append(codes, n.Cause.Code)
	}
	return slices.Compact(codes)
}

func (r result) dependencies() map[string]string {
	all := map[string]string{}
	for _, b := range r.Bundles {
		all[b.Name] = strings.Join(b.DependsOn, " ")
	}
	return all
}

// text is everything that would be written or shown.
func (r result) text() string { return fmt.Sprintf("%s %v %v", r.allFiles(), r.Variables, r.Notes) }

func (r result) allFiles() (text string) {
	for _, b := range r.Bundles {
		text += fmt.Sprintf("%s %v", b.Files, b.Variables)
		if b.Chart != nil {
			text += string(b.Chart.Format())
		}
	}
	return text
}

// rendered returns what a site would apply for a bundle of plain objects, by kind and name.
func (r result) rendered(name string) map[string]*unstructured.Unstructured {
	b := r.bundle(name)
	values := variables.Set{}
	for _, from := range []map[string]string{r.Variables, b.Variables} {
		for key, value := range from {
			values[key] = value
		}
	}
	out, err := render.Render(r.t.Context(), render.Job{Files: b.Files, Identities: r.identities},
		render.Settings{Substitute: b.Substitute, Variables: values})
	require.NoError(r.t, err)
	objects := map[string]*unstructured.Unstructured{}
	for _, manifest := range out.Manifests {
		o := &unstructured.Unstructured{}
		require.NoError(r.t, o.UnmarshalJSON(manifest.JSON))
		objects[o.GetKind()+"/"+o.GetName()] = o
	}
	return objects
}

// data returns the data of a ConfigMap that a site would apply.
func (r result) data(bundle, name string) any {
	return r.rendered(bundle)["ConfigMap/"+name].Object["data"]
}

func TestAnInputWithNothingOfFluxGivesNothing(t *testing.T) {
	for _, in := range []migration.Input{
		checkout(configMap("a", "")),
		checkout("not: a manifest\n"),
		dump(t, configMap("a", ""), charts),
	} {
		require.Zero(t, convert(t, in).Migration)
	}
}

func TestAClusterFolderThatCannotBeBuiltIsAnError(t *testing.T) {
	in := checkout(kustomization("a", ""), "-- cluster/broken.yaml --\nkind: [\n")
	_, err := flux.Convert(t.Context(), in, migration.Names{})
	require.ErrorContains(t, err, "cluster")
}

func TestWhatCannotBeCarriedOverHasACause(t *testing.T) {
	const notConverted, dryRun, converted = "not converted", "dry run", "converted"
	oci := func(spec string) string {
		return release("a", "chartRef: {kind: OCIRepository, name: c}") +
			source("OCIRepository", "c", "url: 'oci://r.example.com/c', "+spec)
	}
	from := func(kind, spec string) string {
		return kustomization("a", "path: app, sourceRef: {kind: "+kind+", name: other}") + source(kind, "other", spec)
	}
	for _, c := range []struct{ input, code, outcome string }{
		{kustomization("a", "path: app, kubeConfig: {secretRef: {name: k}}"), "OtherCluster", notConverted},
		{kustomization("a", "path: missing"), "BuildFailed", notConverted},
		{kustomization("a", "path: app, wait: 'yes'"), "BuildFailed", notConverted},
		{kustomization("a", "path: app, sourceRef: {kind: GitRepository, name: other}"), "ObjectMissing", notConverted},
		{kustomization("a", "sourceRef: {kind: ExternalArtifact, name: other}"), "SourceMissing", notConverted},
		{from("GitRepository", "url: 'https://me:hunter2@git.example.com/other'"), "SourceMissing", notConverted},
		{from("Bucket", "endpoint: s3.example.com, bucketName: b"), "SourceMissing", notConverted},
		{from("GitRepository", "url: 'ssh://git@git.example.com/home', ref: {tag: v1}"), "OtherRevision", dryRun},
		{kustomization("a", "path: app, suspend: true"), "Suspended", dryRun},
		{kustomization("a", "path: app, postBuild: {newField: 1}"), "FieldNotConverted", dryRun},
		{kustomization("a", "path: app, ignore: [{paths: [/a], target: {name: 'a.*'}}]"), "FieldNotConverted", dryRun},
		{kustomization("a", "path: app, dependsOn: [{name: b}]"), "DependencyDropped", converted},
		{kustomization("a", "path: app, healthCheckExprs: [{kind: A, current: x}]"), "HealthCheckDiffers", converted},
		{release("a", ""), "ObjectMissing", notConverted},
		{release("a", "releaseName: Not_Valid") + charts, "BuildFailed", notConverted},
		{release("a", "install: {newField: 1}") + charts, "FieldNotConverted", dryRun},
		{release("a", "upgrade: {preserveValues: true}") + charts, "FieldNotConverted", dryRun},
		{release("a", "valuesFrom: [{kind: Secret, name: s, optional: true}]") + charts, "ValuesMissing", dryRun},
		{release("a", "") + source("HelmRepository", "charts", "url: 'https://me:hunter2@c.example.com'"),
			"ChartLogin", converted},
		{oci("ref: {tag: latest}"), "ChartVersionUnknown", dryRun},
		{oci("ref: {semver: 1.x, semverFilter: rc}"), "ChartVersionUnknown", dryRun},
		{oci("ref: {tag: 1.0.0}, verify: {provider: notation}"), "ChartNotVerified", converted},
		{object("fluxcd.controlplane.io/v1", "ResourceSet", "a", ""), "ResourceSet", notConverted},
		{strings.Replace(release("a", ""), "metadata: {",
			"metadata: {annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}, ", 1) + charts,
			"Suspended", dryRun},
		{release("a", "values: {raw: [{apiVersion: helm.toolkit.fluxcd.io/v2}]}") + charts,
			"ChartMakesFluxObjects", dryRun},
		{release("a", "chart: {spec: {chart: flux2-sync, sourceRef: {kind: HelmRepository, name: charts}}}") + charts,
			"ChartMakesFluxObjects", dryRun},
		{release("a", `postRenderers: [{kustomize: {patches: [
			{target: {name: a}, patch: '[{"op": "replace", "path": "/metadata/name", "value": "b"}]'},
			{target: {name: a}, patch: '[]'}]}}]`) + charts, "FieldNotConverted", dryRun},
	} {
		in := checkout(c.input, "-- app/a.yaml --\n", configMap("a", ""))
		in.Home.URL = "https://git.example.com/home"
		r := convert(t, in)
		require.Equal(t, []string{c.code}, r.codes(), c.input)
		require.Len(t, r.Apps, 1)
		require.Equal(t, c.outcome != notConverted, r.Apps[0].IsConverted, c.input)
		require.Equal(t, c.outcome != notConverted, len(r.Bundles) == 1, c.input)
		require.Equal(t, c.outcome == dryRun, len(r.Bundles) == 1 && r.Bundles[0].IsDryRun, c.input)
		require.NotContains(t, r.text(), "hunter2")
	}
}

func TestFluxItselfIsInNoBundle(t *testing.T) {
	r := convert(t, checkout(
		release("flux", "chart: {spec: {chart: flux-operator, sourceRef: {kind: HelmRepository, name: charts}}}"),
		release("pos", "dependsOn: [{name: flux}]"), charts,
		object("notification.toolkit.fluxcd.io/v1beta3", "Alert", "chat", ""),
		"-- cluster/flux-system/gotk-components.yaml --\n", namespace("flux-system"),
		"-- cluster/flux-system/gotk-sync.yaml --\n", kustomization("flux-system", "path: cluster"),
		source("GitRepository", "flux-system", "url: 'ssh://git@git.example.com/home'")))
	require.Equal(t, map[string]string{"pos": ""}, r.dependencies())
	require.ElementsMatch(t, []string{"FluxAutomation", "FluxItself"}, r.codes())
	require.True(t, r.bundle("pos").CreateNamespace, "a new site has no namespace flux-system")
}

func TestAnObjectOfAnExtensionIsCountedAsNotConverted(t *testing.T) {
	r := convert(t, checkout(charts, release("pos", ""),
		object("infra.contrib.fluxcd.io/v1alpha2", "Terraform", "vpc", "")))
	require.Equal(t, []string{"OtherController"}, r.codes())
	require.Contains(t, r.Apps, migration.App{Object: "Terraform/flux-system/vpc"})
}

func TestNoBundleDependsOnAServiceAccountThatGoesWithFlux(t *testing.T) {
	r := convert(t, checkout(charts, release("pos", "serviceAccountName: helm-controller"),
		kustomization("a", "path: a, serviceAccountName: kustomize-controller"),
		"-- a/a.yaml --\n", namespace("shop")))
	require.Empty(t, r.bundle("pos").ServiceAccount)
	require.Empty(t, r.bundle("a").ServiceAccount)
}
