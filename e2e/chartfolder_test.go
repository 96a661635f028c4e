package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

// publishUpstream puts a chart in the registry as its authors would, unsigned, and returns the chart's URL.
func (b *box) publishUpstream(version string, content files) string {
	b.Helper()
	repository := "oci://" + registry.Host + "/" + b.name + "-upstream"
	b.shell("", fmt.Sprintf("helm package %s && helm push --plain-http web-%s.tgz %s",
		b.stage(chart("web", version, content)), version, repository))
	return repository + "/web"
}

func (b *box) appendTo(name, text string) {
	b.Helper()
	require.NoError(b, os.WriteFile(b.path(name), []byte(contents(b, b.path(name))+"\n"+text), 0o600))
}

func namedGreeting(name string) files {
	return files{
		"values.yaml":        "v: default",
		"values.schema.json": `{"properties": {"v": {"maxLength": 12}}}`,
		"templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n" +
			`data: {v: "{{ .Release.Name }} {{ .Values.v }} {{ .Chart.Version }}"}`,
	}
}

func TestAVendoredChartRunsWithItsPatchesAndEachSitesValues(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "variables: {region: north}")
	b.useHelm("helm")
	b.run(0, "vendor", b.publishUpstream("1.0.0", namedGreeting("a")), "web", "--release-name", "pos")
	b.appendTo("web/values.yaml", "v: ${{ site.region }}")
	b.appendTo("web/tender-chart.yaml", `patches:
  - target: {kind: ConfigMap, name: a}
    patch: |
      data:
        site: ${{ site.name }}`)
	pushAndSync := func() {
		b.run(0, "push", "web", b.url, "--key", privateKey)
		b.run(0, "run", "--once")
	}
	pushAndSync()
	require.Equal(t, "pos north 1.0.0", b.value(greeting, "data", "v"))
	require.NotEmpty(t, b.value(greeting, "data", "site"))
	uid := b.uid(greeting)

	b.Log("the chart's schema checks each site's value")
	b.run(0, "check", "web", "--var", "region=south")
	b.run(1, "check", "web", "--var", "region=north-north-east")

	b.Log("an update keeps the values and the patch")
	b.publishUpstream("1.1.0", namedGreeting("a"))
	b.run(0, "vendor", "web", "--update")
	pushAndSync()
	require.Equal(t, "pos north 1.1.0", b.value(greeting, "data", "v"))
	require.NotEmpty(t, b.value(greeting, "data", "site"))

	b.Log("a patch that matches nothing is not published, and a site that gets one keeps what it runs")
	spec := contents(t, b.path("web/tender-chart.yaml"))
	b.appendTo("web/tender-chart.yaml", "  - {target: {name: b}, patch: '{data: {a: b}}'}")
	b.run(1, "push", "web", b.url, "--key", privateKey)
	require.NoError(t, os.Rename(b.path("bin"), b.path("hidden")))
	b.run(0, "push", "web", b.url, "--key", privateKey) // with no Helm, a publisher cannot tell
	require.NoError(t, os.Rename(b.path("hidden"), b.path("bin")))
	require.Contains(t, b.run(1, "run", "--once"), "tender-chart.yaml:")
	require.Equal(t, uid, b.uid(greeting))

	b.Log("a version of the chart that would lose the patch is not vendored")
	require.NoError(t, os.WriteFile(b.path("web/tender-chart.yaml"), []byte(spec), 0o600))
	b.publishUpstream("1.2.0", namedGreeting("renamed"))
	b.run(1, "vendor", "web", "--update")
	require.FileExists(t, b.path("web/vendor/web-1.1.0.tgz"))
}

func TestTheImagesOfAChartFolderArePinnedAndExported(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	b.useHelm("helm")
	mirrored := registry.Host + "/" + b.name + "/app"
	digest := b.pushImage(mirrored+":1", testenv.Image{Text: "1"})
	content := files{"templates/a.yaml": deployment("app", "image: registry.invalid/app:1")}
	b.run(0, "vendor", b.publishUpstream("1.0.0", content), "web")
	b.appendTo("web/values.yaml", "unused: ${{ site.region }}")
	b.appendTo("web/tender-chart.yaml", fmt.Sprintf("images: [{name: registry.invalid/app, newName: %q}]", mirrored))

	b.run(0, "push", "web", b.url, "--key", privateKey, "--pin-images")
	require.Contains(t, b.run(0, "render", b.url, "--var", "region=north"), mirrored+":1@"+digest)
	images, _ := b.exported(b.url, "--images")
	require.Equal(t, []string{digest}, images)
}

func TestARenderedChartRunsOnASiteWithNoHelm(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	content := namedGreeting("a")
	content["crds/till.yaml"] = b.expand(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: tills.$NS.example.com}, spec: {group: $NS.example.com, scope: Namespaced,
  names: {kind: Till, plural: tills}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object}}}]}}`)
	content["templates/till.yaml"] = b.expand("{apiVersion: $NS.example.com/v1, kind: Till, metadata: {name: first}}")
	content["templates/hook.yaml"] = helmHook("installed", "post-install")
	b.publishUpstream("1.0.0", content)
	require.NoError(t, os.WriteFile(b.path("mine.yaml"), []byte("v: mine"), 0o600))

	b.useHelm("helm")
	push := strings.Fields("push web-1.0.0.tgz " + b.url + " --key " + privateKey)
	b.run(0, push...)
	require.Contains(t, b.run(0, "render", b.url, "--release-name", "pos"), "pos default 1.0.0")
	b.run(2, append(push, "--render")...)
	b.run(2, append(push, "--values", "mine.yaml")...)
	b.run(0, append(push, "--render", "--namespace", b.name, "--values", "mine.yaml")...)

	require.NoError(t, os.RemoveAll(b.path("bin")))
	b.run(0, "run", "--once")
	require.Equal(t, b.name+" mine 1.0.0", b.value(greeting, "data", "v"))
	require.NotEmpty(t, b.uid("Till.$NS.example.com/$NS/first"))
	require.NotEmpty(t, b.uid("ConfigMap/$NS/installed"))
}
