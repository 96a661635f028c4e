package output

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/cmd/tender/internal/folder"
	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/vendoring"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/testenv"
)

func options(t *testing.T) Options {
	dir := filepath.Join(t.TempDir(), "out")
	return Options{Dir: dir, Registry: "oci://r.invalid/shop", Cluster: "a", Progress: func(string) {}}
}

func bundle(name, value string) migration.Bundle {
	manifest := fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: %q}}", value)
	return migration.Bundle{Name: name, Files: migration.Files{"a.yaml": manifest}, Substitute: render.FluxSyntax}
}

func read(t *testing.T, o Options, name string) []byte {
	content, err := os.ReadFile(filepath.Join(o.Dir, name))
	require.NoError(t, err)
	return content
}

func write(t *testing.T, o Options, m migration.Migration) (objectsByCause map[string][]string, _ *channel.Document) {
	report, err := Write(t.Context(), o, m)
	require.NoError(t, err)
	objectsByCause = map[string][]string{}
	for _, g := range report.Causes {
		for _, n := range g.Notes {
			objectsByCause[g.Code] = append(objectsByCause[g.Code], n.Object)
		}
	}
	document, err := config.ParseChannel("channel.yaml", read(t, o, "channel.yaml"))
	require.NoError(t, err)
	return objectsByCause, document
}

func TestSettingsAndValuesReachTheChannel(t *testing.T) {
	b := bundle("pos", "${A}-${B}-${C}")
	b.Selector = "!skip"
	b.Variables = map[string]string{"C": "0421", "D": "${{ site.x }}\n# no"}
	b.KeepsRemovedObjects = true
	b.PrunePropagation = "orphan"
	b.IgnoreFields = []apply.FieldRule{{Kind: "Deployment", Paths: []string{"/spec/replicas"}}}
	b.HealthChecks = []migration.HealthCheck{{Kind: "Certificate", Condition: "Ready"}}
	o := options(t)
	causes, document := write(t, o, migration.Migration{
		Bundles: []migration.Bundle{b}, Variables: map[string]string{"A": "no"},
		Sites: map[string]map[string]string{"north": {"B": "b"}, "south": {"skip": ""}},
	})
	require.Empty(t, causes)
	require.EqualValues(t, map[string]string{"A": "no", "B": "b"}, document.Values("north", nil))
	entry := document.Bundles[0]
	require.EqualValues(t, b.Variables, entry.Variables)
	require.Equal(t, "oci://r.invalid/shop/pos:a", entry.URL)
	require.Contains(t, string(entry.Settings["wait"]), "true")
	require.Contains(t, string(entry.Settings["prune"]), "false")
	require.Contains(t, string(entry.Settings["prunePropagation"]), "orphan")
	require.NotContains(t, entry.Settings, "inventoryPolicy")
	require.FileExists(t, filepath.Join(o.Dir, "sites/south.yaml"))
}

func TestOneBadBundleLeavesTheOthersUsable(t *testing.T) {
	first, second, refused := bundle("first", "a"), bundle("second", "a"), bundle("refused", "a")
	first.DependsOn = []string{"second"}
	second.DependsOn = []string{"first"}
	refused.Timeout = "soon"
	causes, document := write(t, options(t), migration.Migration{
		Bundles:   []migration.Bundle{first, second, refused, bundle("unset", "${MISSING}")},
		Variables: map[string]string{"name": "x"},
		Sites:     map[string]map[string]string{"../../x": {}},
	})
	require.Equal(t, map[string][]string{
		checkFailed.Code: {"bundles/unset"}, invalidSettings.Code: {"bundles/refused"},
		dependencyCycle.Code: {"bundles/second"}, invalidValue.Code: {"channel.yaml", "site ../../x"},
	}, causes)
	require.Nil(t, document.Entry("refused"))
	require.Contains(t, document.Entry("unset").Settings, "dryRun")
	require.NotContains(t, document.Entry("first").Settings, "dryRun")
}

func TestAChartThatCannotBeHadStaysAtItsRunningVersion(t *testing.T) {
	o := options(t)
	var asked string
	o.Download = func(_ context.Context, spec chartfolder.Spec, _ migration.Files) (vendoring.Vendored, error) {
		asked = spec.Version
		return vendoring.Vendored{}, errors.New("unreachable")
	}
	causes, _ := write(t, o, migration.Migration{Bundles: []migration.Bundle{{
		Name: "pos", RunningVersion: "1.2.0",
		Chart: &chartfolder.Spec{
			Chart: "pos", Repo: "https://charts.invalid", Version: "1.x",
			Images: []chartfolder.Image{{Name: "a", NewTag: "b"}},
		},
	}}})
	require.Equal(t, "1.2.0", asked)
	require.Contains(t, causes, chartNotDownloaded.Code)
	spec, err := chartfolder.ParseSpec("", read(t, o, "bundles/pos/"+chartfolder.SpecFile))
	require.NoError(t, err)
	require.Equal(t, "1.2.0", spec.Version)
	require.True(t, spec.Images[0].Optional)
}

func TestACRDStaysInTheBundleThatIsAppliedFirst(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(testenv.NeedProgram(t, "helm")))
	definition := []byte("{apiVersion: apiextensions.k8s.io/v1, kind: " + crdKind + ", metadata: {name: as.a.test}}")
	chart := func(name string, dependsOn ...string) migration.Bundle {
		return migration.Bundle{
			Name: name, DependsOn: dependsOn, Chart: &chartfolder.Spec{Chart: "./chart"},
			Files: migration.Files{
				"chart/Chart.yaml":       []byte("{apiVersion: v2, name: dns, version: 1.0.0}"),
				"chart/crds/a.yaml":      definition,
				"chart/templates/a.yaml": []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"),
			},
		}
	}
	o := options(t)
	o.Download = (&vendoring.Downloader{}).Newest
	plain := migration.Bundle{Name: "plain", Files: migration.Files{"a.yaml": definition}}
	causes, document := write(t, o, migration.Migration{
		Bundles: []migration.Bundle{chart("late", "early"), chart("early"), chart("other"), plain},
	})
	require.Equal(t, map[string][]string{
		crdShared.Code: {"bundles/late", "bundles/other"}, crdInTwoBundles.Code: {"bundles/plain"},
	}, causes)
	require.Equal(t, []string{"early"}, document.Entry("other").DependsOn())
	for name, want := range map[string]int{"early": 2, "late": 1} {
		files, err := folder.Read(filepath.Join(o.Dir, "bundles", name), nil)
		require.NoError(t, err)
		out, err := render.Render(t.Context(), render.Job{Files: files},
			render.Settings{Namespace: "a", Helm: render.Helm{ReleaseName: name}})
		require.NoError(t, err)
		require.Len(t, out.Manifests, want, name)
	}
}

func TestAFailureLeavesNoFolder(t *testing.T) {
	for _, name := range []string{"../../../escaped.yaml", "/escaped.yaml", "../other/a.yaml", "a.yaml/below.txt"} {
		o := options(t)
		b := bundle("pos", "a")
		b.Files[name] = nil
		_, err := Write(t.Context(), o, migration.Migration{Bundles: []migration.Bundle{b}})
		require.Error(t, err, name)
		left, err := os.ReadDir(filepath.Dir(o.Dir))
		require.NoError(t, err)
		require.Empty(t, left, name)
	}
}

func TestUsersTextStaysTextInTheReadme(t *testing.T) {
	notes := []migration.Note{{Cause: checkFailed, Object: "a`<b>\n# c", Detail: "@STOP@\n\x1b[2J"}}
	text := string(readme(Report{Causes: Grouped(notes)}))
	require.Regexp(t, "(?m)^- `` a`<b>.+# c ``: `@STOP@.+`$", text)
	require.NotContains(t, text, "\x1b")
}
