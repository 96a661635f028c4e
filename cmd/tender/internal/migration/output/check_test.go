package output

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/vendoring"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/testenv"
)

func TestAChartThatDiffersFromArgoCDsIsADryRun(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(testenv.NeedProgram(t, "helm")))
	const always = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: always}\n"
	chart := func(name, template string) migration.Bundle {
		return migration.Bundle{
			Name: name, Chart: &chartfolder.Spec{Chart: "./chart"}, WasAlwaysAnInstall: true,
			Files: migration.Files{
				"chart/Chart.yaml":       []byte("{apiVersion: v2, name: a, version: 1.0.0}"),
				"chart/templates/a.yaml": []byte(always),
				"chart/templates/b.yaml": []byte(template),
			},
		}
	}
	atInstall := func(metadata string) string {
		return "{{ if .Release.IsInstall }}\napiVersion: v1\nkind: Secret\nmetadata: " + metadata + "\n{{ end }}"
	}
	repeated := chart("repeated", "")
	repeated.Chart.Resources = []string{"a.yaml"}
	repeated.Files["a.yaml"] = []byte(always)
	o := options(t)
	o.Download = (&vendoring.Downloader{}).Newest
	causes, document := write(t, o, migration.Migration{
		Apps: []migration.App{{Object: "Application/argocd/parent", Bundles: []string{"parent"}, IsConverted: true}},
		Bundles: []migration.Bundle{
			chart("parent", "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: child}"),
			chart("once", atInstall("{name: a}")),
			chart("hook", atInstall("{name: a, annotations: {helm.sh/hook: pre-install}}")),
			repeated,
		},
	})
	require.Equal(t, map[string][]string{
		chartMakesApps.Code: {"bundles/parent"},
		onlyAtInstall.Code:  {"bundles/once"},
		objectRepeated.Code: {"bundles/repeated"},
	}, causes)
	for _, name := range []string{"parent", "once", "repeated"} {
		require.Contains(t, document.Entry(name).Settings, "dryRun")
	}
	require.Contains(t, string(read(t, o, "README.md")), "0 of 1")
}

func TestAChartThatRendersFluxsAppsIsADryRun(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(testenv.NeedProgram(t, "helm")))
	chart := func(name, apiVersion, kind string) migration.Bundle {
		return migration.Bundle{Name: name, Chart: &chartfolder.Spec{Chart: "./chart"}, Files: migration.Files{
			"chart/Chart.yaml":       []byte("{apiVersion: v2, name: a, version: 1.0.0}"),
			"chart/templates/a.yaml": []byte("apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: a}"),
		}}
	}
	const app = "HelmRelease/shop/noted"
	o := options(t)
	o.Download = (&vendoring.Downloader{}).Newest
	causes, document := write(t, o, migration.Migration{
		Apps:  []migration.App{{Object: app, Bundles: []string{"noted"}, IsConverted: true}},
		Notes: []migration.Note{{Cause: migration.ChartMakesFluxObjects, Object: app}},
		Bundles: []migration.Bundle{
			chart("release", "helm.toolkit.fluxcd.io/v2", "HelmRelease"),
			chart("sync", "kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
			chart("noted", "helm.toolkit.fluxcd.io/v2", "HelmRelease"),
			chart("other", "example.com/v1", "HelmRelease"),
		},
	})
	require.Equal(t, map[string][]string{
		migration.ChartMakesFluxObjects.Code: {app, "bundles/release", "bundles/sync"},
	}, causes)
	require.Contains(t, document.Entry("release").Settings, "dryRun")
	require.Contains(t, document.Entry("sync").Settings, "dryRun")
	require.NotContains(t, document.Entry("other").Settings, "dryRun")
}

func TestAVariableThatANoteAsksForGivesNoDryRun(t *testing.T) {
	const app = "Kustomization/shop/pos"
	causes, document := write(t, options(t), migration.Migration{
		Bundles: []migration.Bundle{bundle("pos", "${TOKEN}"), bundle("other", "${TOKEN}")},
		Apps:    []migration.App{{Object: app, Bundles: []string{"pos"}}},
		Notes:   []migration.Note{{Cause: migration.Cause{Code: migration.VariablesMissing}, Object: app}},
	})
	require.Equal(t, []string{"bundles/other"}, causes[checkFailed.Code])
	require.NotContains(t, document.Entry("pos").Settings, "dryRun")
}

func TestANoteShowsNoLogin(t *testing.T) {
	groups := Grouped([]migration.Note{{Cause: checkFailed, Detail: "https://ann:hun/ter2@git.invalid/a"}})
	require.NotContains(t, groups[0].Notes[0].Detail, "ter2")
}
