package argocd

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEmptyOptionsDoNotChooseTheTool(t *testing.T) {
	useHelm(t)
	for source, want := range map[string]string{
		"path: chart, directory: {recurse: false, jsonnet: {}}":      "ConfigMap/pos",
		"path: chart, kustomize: {}, helm: {releaseName: till}":      "ConfigMap/till",
		"path: pos, directory: {recurse: false}, helm: {values: ''}": "Deployment/own-pos",
	} {
		c := convert(t, inputOf(appYAML("pos", source), chartFiles+deployment))
		assert.Equal(t, []string{want}, keys(c.objects("pos", "")), source)
	}
}

func TestObjectsThatTheCheckoutLacksAreNamed(t *testing.T) {
	archive := "-- pos/sub/a.yaml --\n" + configMap("a")
	status := func(more string) string {
		return "status: {sync: {status: Synced}, resources: [{kind: ConfigMap, name: a}, " + more + "]}\n"
	}
	c := convert(t, inputOf(appYAML("pos", "path: pos"), archive))
	assert.Equal(t, []string{"NoObjects"}, c.codes())
	c = convert(t, dumpOf(t, appYAML("pos", "path: pos")+status(""), archive))
	assert.False(t, c.Apps[0].IsConverted)

	for resource, isDryRun := range map[string]bool{
		"{kind: Secret, name: a}":                        true,
		"{kind: Secret, name: a, requiresPruning: true}": false,
		"{kind: Job, name: a-x1, hook: true}":            false,
	} {
		c = convert(t, dumpOf(t, appYAML("pos", "path: pos/sub")+status(resource), archive))
		assert.Equal(t, isDryRun, c.bundle("pos").IsDryRun, resource)
	}
}

func TestAURLsLoginAndQueryAreNeverWritten(t *testing.T) {
	for _, source := range []string{
		"chart: a, repoURL: 'https://charts.invalid/a?token=hunter2'",
		"chart: a, repoURL: 'ann:hunter2@charts.invalid/a'",
		"path: a, repoURL: 'https://git.invalid/b?token=hunter2'",
		"path: a, repoURL: 'ann:hunter2@git.invalid:b'",
	} {
		c := convert(t, inputOf(appYAML("pos", "", "source: {"+source+"}"), ""))
		require.Len(t, c.Apps, 1)
		assert.NotContains(t, fmt.Sprint(c.Notes), "hunter2")
		for _, b := range c.Bundles {
			assert.NotContains(t, string(b.Chart.Format()), "hunter2")
		}
	}
}

func TestAParentChartNeedsHelm(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	archive := chartFiles + "-- chart/templates/app.yaml --\n" + appYAML("child", "path: pos")
	c := convert(t, inputOf(appYAML("root", "path: chart"), archive))
	assert.Equal(t, []string{"HelmMissing"}, c.codes())
	assert.False(t, c.Apps[0].IsConverted)
}

func TestAChartKeepsTheFilesThatOnlyFluxWouldIgnore(t *testing.T) {
	c := convert(t, inputOf(appYAML("pos", "path: chart"), chartFiles+"-- chart/.sourceignore --\nvalues.yaml\n"))
	assert.Contains(t, c.bundle("pos").Files, "chart/templates/values.yaml")
	assert.NotContains(t, c.bundle("pos").Files, "chart/.sourceignore")
}
