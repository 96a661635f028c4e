package flux_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

// live adds a status to a document, and the labels of the Kustomization that has applied it.
func live(document, owner, status string) string {
	return strings.Replace(document, "metadata: {", "status: {"+status+"}, metadata: {labels: {"+
		"kustomize.toolkit.fluxcd.io/namespace: flux-system, kustomize.toolkit.fluxcd.io/name: '"+owner+"'}, ", 1)
}

var home = source("GitRepository", "flux-system", "url: 'https://git.example.com/home'")

func withHome(in migration.Input, parts ...string) migration.Input {
	in.Checkouts = []migration.Checkout{{URL: "https://git.example.com/home", Files: files(parts...)}}
	return in
}

func TestADumpTellsTheRunningVersion(t *testing.T) {
	r := convert(t, dump(t, charts,
		live(release("a", ""), "",
			"history: [{status: failed, chartVersion: 2.0.0}, {status: deployed, chartVersion: 1.0.0}]"),
		live(release("b", "chartRef: {kind: OCIRepository, name: c}"), "gone",
			"history: [{status: deployed, chartVersion: 1.2.3+0123456789ab}]"),
		live(source("OCIRepository", "c", "url: 'oci://r.example.com/b', ref: {semver: 1.x}"), "",
			"artifact: {revision: 'v1.2.3@sha256:0123456789abcdef'}")))
	require.Equal(t, "1.0.0", r.bundle("a").RunningVersion)
	require.Equal(t, "v1.2.3", r.bundle("b").RunningVersion)
	require.Equal(t, "0123456789ab", r.bundle("b").Chart.VersionMetadata)
	require.Equal(t, []string{"KustomizationMissing"}, r.codes())
}

func TestALiveObjectWinsOverTheCheckouts(t *testing.T) {
	inventory := "inventory: {entries: [{id: flux-system_pos_helm.toolkit.fluxcd.io_HelmRelease}]}"
	in := dump(t, home, charts, live(kustomization("apps", "path: apps"), "", inventory),
		live(release("pos", "values: {a: live}"), "apps", ""))
	r := convert(t, withHome(in, "-- apps/a.yaml --\n", release("pos", "values: {a: git}")))
	require.Empty(t, r.Notes)
	require.Len(t, r.Bundles, 1)
	require.YAMLEq(t, "a: live", string(r.bundle("pos").Files["values.yaml"]))

	r = convert(t, withHome(in, "-- apps/a.yaml --\n", release("pos", ""), configMap("new", "")))
	require.Equal(t, []string{"OtherRevision"}, r.codes())
	require.True(t, r.bundle("apps-base").IsDryRun)

	r = convert(t, in)
	require.Equal(t, []string{"SourceMissing"}, r.codes())
	require.False(t, r.bundle("pos").IsDryRun)
}

func TestNoSecretOfADumpIsWritten(t *testing.T) {
	data := secret("s", "PIN: hunter2, values.yaml: 'pin: hunter2'")
	r := convert(t, dump(t, charts, data, release("a", "valuesFrom: [{kind: Secret, name: s}]"),
		release("b", "valuesFrom: [{kind: Secret, name: s, valuesKey: PIN, targetPath: db.pin}]")))
	require.Equal(t, []string{"ValuesMissing", "VariablesMissing"}, r.codes())
	require.True(t, r.bundle("a").IsDryRun)
	require.YAMLEq(t, "db: {pin: '${{ site.flux_system_s_PIN }}'}", string(r.bundle("b").Files["values.yaml"]))
	require.NotContains(t, r.text(), "hunter2")

	// The value has passed through a Kustomization that reads no Secret itself.
	r = convert(t, dump(t, home, charts, live(release("pos", "values: {pin: hunter2}"), "apps", ""),
		live(kustomization("apps", "postBuild: {substitute: {PIN: hunter2}}"), "top", ""),
		kustomization("top", "postBuild: {substituteFrom: [{kind: Secret, name: s}]}")))
	require.Empty(t, r.Bundles)
	require.NotContains(t, r.text(), "hunter2")

	// Flux has put the Secret's value into the live HelmRelease.
	for _, secrets := range []string{data, ""} {
		in := dump(t, home, charts, secrets, live(release("pos", "values: {pin: hunter2}"), "apps", ""),
			kustomization("apps", "path: apps, postBuild: {substituteFrom: [{kind: Secret, name: s}]}"))
		r = convert(t, in)
		require.Equal(t, []string{"SecretsInDump", "SourceMissing"}, r.codes())
		require.Empty(t, r.Bundles)

		r = convert(t, withHome(in, "-- apps/a.yaml --\n", release("pos", "values: {pin: '${PIN:=0}'}")))
		require.YAMLEq(t, "pin: ${PIN:=0}", string(r.bundle("pos").Files["values.yaml"]))
		require.NotContains(t, r.text(), "hunter2")
	}
}

func TestALiveObjectThatDiffersFromTheCheckoutMayHaveASecret(t *testing.T) {
	in := dump(t, home, charts, live(release("pos", "values: {pin: hunter2}"), "apps", ""),
		kustomization("apps", "path: apps, decryption: {provider: sops}"))
	r := convert(t, withHome(in, "-- apps/a.yaml --\n", release("pos", "")))
	require.Equal(t, []string{"SecretsInDump"}, r.codes())
	require.NotContains(t, r.text(), "hunter2")
}

func TestACheckoutClearsTheKustomizationsBelowOneThatDecrypts(t *testing.T) {
	child := kustomization("child", "path: child")
	in := dump(t, home, kustomization("top", "path: top, decryption: {provider: sops}"), live(child, "top", ""))
	r := convert(t, withHome(in, "-- top/a.yaml --\n", child, "-- child/a.yaml --\n", namespace("shop")))
	require.Empty(t, r.Notes)
	require.Contains(t, r.rendered("child"), "Namespace/shop")
}

func TestAReleaseWithSecretsIsSuspendedIfTheLiveOneIs(t *testing.T) {
	in := dump(t, home, charts, live(release("pos", "suspend: true, values: {pin: hunter2}"), "apps", ""),
		kustomization("apps", "path: apps, postBuild: {substituteFrom: [{kind: Secret, name: s}]}"))
	r := convert(t, withHome(in, "-- apps/a.yaml --\n", release("pos", "values: {pin: '${PIN}'}")))
	require.Equal(t, []string{"Suspended", "VariablesMissing"}, r.codes())
	require.True(t, r.bundle("pos").IsDryRun)
}

func TestACheckoutMustBeAtTheCommitThatTheDumpTells(t *testing.T) {
	for commit, isDryRun := range map[string]bool{"abc": false, "def": true} {
		in := withHome(dump(t, live(home, "", "artifact: {revision: 'main@sha1:abc'}"), kustomization("a", "path: a")),
			"-- a/a.yaml --\n", namespace("shop"))
		in.Checkouts[0].Revisions = []string{commit, "main"}
		require.Equal(t, isDryRun, convert(t, in).bundle("a").IsDryRun, commit)
	}
}

func TestADumpTellsWhichChartMakesApps(t *testing.T) {
	made := strings.Replace(release("pos", ""), "metadata: {",
		"metadata: {labels: {helm.toolkit.fluxcd.io/name: all, helm.toolkit.fluxcd.io/namespace: flux-system}, ", 1)
	r := convert(t, dump(t, charts, release("all", ""), made))
	require.Equal(t, []string{"ChartMakesFluxObjects"}, r.codes())
	require.True(t, r.bundle("all").IsDryRun)
	require.False(t, r.bundle("pos").IsDryRun)
}

func TestALiveRepositorysURLMayHaveASecret(t *testing.T) {
	r := convert(t, dump(t, home, release("pos", ""),
		live(source("HelmRepository", "charts", "url: 'https://charts.example.com/hunter2/helm'"), "sources", ""),
		kustomization("sources", "postBuild: {substituteFrom: [{kind: Secret, name: s}]}")))
	require.Equal(t, []string{"SecretsInDump", "SourceMissing"}, r.codes())
	require.NotContains(t, r.text(), "hunter2")
}
