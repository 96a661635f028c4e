package argocd

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func clusterSecret(name, labels string) string {
	return fmt.Sprintf(`
---
apiVersion: v1
kind: Secret
metadata:
  name: secret-%s
  labels: {argocd.argoproj.io/secret-type: cluster, %s}
  annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}
stringData: {name: %[1]s, server: "https://%[1]s.example.com", config: hunter2}
`, name, labels)
}

var shops = clusterSecret("oslo", "env: prod, example.com/tills: '6'") +
	clusterSecret("bergen", "env: prod, example.com/tills: '2'") +
	clusterSecret("lab", "env: test, example.com/tills: '1'")

const toItsCluster = "{server: '{{server}}', namespace: shop}"

// setYAML is a Go template if the name is one.
func setYAML(generators, name, destination, source string) string {
	return fmt.Sprintf(`
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: set, namespace: argocd}
spec:
  goTemplate: %v
  generators: [%s]
  template:
    metadata: {name: '%s'}
    spec: {destination: %s, source: {repoURL: '%s', %s}, %s}
`, strings.Contains(name, "{{."), generators, name, destination, repo, source, automated)
}

func TestClustersBecomeSitesOfOneBundle(t *testing.T) {
	useHelm(t)
	set := setYAML("clusters: {selector: {matchLabels: {env: prod}}, values: {host: '{{name}}.example.com'}}",
		"{{name}}-pos", toItsCluster, `path: chart, helm: {
      values: "{tills: {{metadata.labels.example.com/tills}}, text: '{{metadata.labels.example.com/tills}}',
        kept: '${{ site.x }}'}",
      parameters: [{name: host, value: '{{values.host}}'}]}`)
	c := convert(t, inputOf(set+shops, chartFiles))
	assert.Equal(t, map[string]string{"pos": "env=prod"}, c.selectors())
	assert.Equal(t, map[string]map[string]string{
		"oslo": {"env": "prod", "tills": "6"}, "bergen": {"env": "prod", "tills": "2"},
	}, c.Sites)
	assert.JSONEq(t, `{"tills": 6, "text": "6", "kept": "${{ site.x }}", "host": "oslo.example.com"}`,
		c.values("pos", "oslo", "oslo-pos"))
	assert.Empty(t, c.Notes)
}

func TestSitesAreSplitWhereAPlaceholderIsNotExact(t *testing.T) {
	useHelm(t)
	archive := chartFiles + "-- chart/prod.yaml --\na: 1\n-- chart/test.yaml --\na: 2\n"
	const clusters = "clusters: {selector: {matchExpressions: [{key: env, operator: Exists}]}}"
	c := convert(t, inputOf(shops+setYAML(clusters, "{{.name}}", "{name: '{{.name}}'}",
		"path: chart, helm: {valueFiles: ['{{.metadata.labels.env}}.yaml']}"), archive))
	assert.Equal(t, map[string]string{"set-prod": "env,env=prod", "set-test": "env,env=test"}, c.selectors())
	assert.JSONEq(t, `{"a": 2}`, c.values("set-test", "lab", "lab"))

	for _, values := range [][2]string{{"1", "x"}, {"1.10", "2.0"}, {"yes", "no"}, {"[a]", "b # c"}} {
		list := fmt.Sprintf("list: {elements: [{cluster: a, v: %q}, {cluster: b, v: %q}]}", values[0], values[1])
		c = convert(t, inputOf(setYAML(list, "{{cluster}}", "{name: '{{cluster}}'}",
			"path: chart, helm: {values: 'v: {{v}}'}"), archive))
		assert.Equal(t, map[string]string{"a": "name=a", "b": "name=b"}, c.selectors(), values)
		assert.Equal(t, "v: "+values[1], string(c.bundle("b").Files["values.yaml"]))
	}
}

func TestAListOfClustersBecomesOneBundle(t *testing.T) {
	const list = `list: {elements: [{cluster: a, url: "https://1.example.com", tag: "1.10", ns: x},
    {cluster: b, url: "https://2.example.com", tag: "2.0", ns: y1}]}`
	c := convert(t, inputOf(setYAML(list, "pos-{{.cluster}}", "{server: '{{.url}}', namespace: '{{.ns}}'}",
		"path: pos, kustomize: {images: ['pos:{{.tag}}']}"), deployment))
	assert.Equal(t, map[string]string{"pos": "name in (a, b)"}, c.selectors())
	assert.Equal(t, "${{ site.ns }}", c.bundle("pos").Namespace)
	assert.Equal(t, []any{map[string]any{"name": "pos", "image": "pos:1.10"}},
		field(c.objects("pos", "a")["Deployment/own-pos"], "spec", "template", "spec", "containers"))
}

func TestRowsForOneClusterAreABundleEach(t *testing.T) {
	archive := "-- apps/a/a.yaml --\n" + configMap("a") + "-- apps/b/b.yaml --\n" + configMap("b") +
		"-- apps/old/c.yaml --\n" + configMap("c")
	const git = "git: {repoURL: '" + repo + "', directories: [{path: apps/*}, {path: apps/old, exclude: true}]}"
	for _, set := range []string{
		setYAML("list: {elements: [{app: a}, {app: b}]}", "{{app}}", "{name: in-cluster}", "path: 'apps/{{app}}'"),
		setYAML(git, "{{path.basename}}", "{name: in-cluster}", "path: '{{path}}'"),
		setYAML(git, "{{.path.basename}}", "{name: in-cluster}", "path: 'apps/{{index .path.segments 1}}'"),
		setYAML("matrix: {generators: [{clusters: {}}, {"+git+"}]}", "{{name}}-{{path[1]}}",
			toItsCluster, "path: '{{path}}'"),
	} {
		c := convert(t, inputOf(set, archive))
		assert.Equal(t, map[string]string{"a": "", "b": ""}, c.selectors(), set)
		assert.Equal(t, []string{"ConfigMap/b"}, keys(c.objects("b", "")))
		assert.Empty(t, c.Notes)
	}
}

func TestAClusterGeneratorNeedsNoSecrets(t *testing.T) {
	archive := chartFiles + "-- chart/values-prod.yaml --\na: 1\n" +
		"-- sites/oslo/a.yaml --\n" + configMap("a") + "-- sites/lab/a.yaml --\n" + configMap("b")
	of := func(source string) converted {
		return convert(t, inputOf(setYAML("clusters: {selector: {matchLabels: {type: shop}}}", "{{name}}-pos",
			toItsCluster, source), archive))
	}
	c := of("path: chart, helm: {valuesObject: {a: '{{metadata.labels.region}}'}}")
	assert.Equal(t, map[string]string{"pos": "type=shop"}, c.selectors())
	assert.Equal(t, "a: ${{ site.region }}\n", string(c.bundle("pos").Files["values.yaml"]))
	assert.Equal(t, "${{ site.name }}-pos", c.bundle("pos").ReleaseName)
	assert.Equal(t, []string{"SiteNeedsValues", "SiteNeedsValues"}, c.codes())
	assert.False(t, c.bundle("pos").IsDryRun)

	assert.True(t, of("path: chart, helm: {values: 'a: {{metadata.labels.tills}}'}").bundle("pos").IsDryRun)
	assert.Equal(t, map[string]string{"lab-pos": "type=shop,name=lab", "oslo-pos": "type=shop,name=oslo"},
		of("path: 'sites/{{name}}'").selectors())
	assert.Equal(t, map[string]string{"pos-prod": "type=shop,env=prod", "pos": "type=shop,env notin (prod)"},
		of("path: chart, helm: {valueFiles: ['values-{{metadata.labels.env}}.yaml'], "+
			"ignoreMissingValueFiles: true}").selectors())
	const optional = "helm: {ignoreMissingValueFiles: true, " +
		"valueFiles: ['values-{{name}}.yaml', '/sites/{{name}}/a.yaml']}"
	assert.Equal(t, []string{"lab-pos", "oslo-pos", "pos", "prod-pos"}, keys(of("path: chart, "+optional).selectors()))
	assert.Equal(t, []string{"ApplicationsUnknown"}, of("chart: pos, "+optional).codes())
	assert.Equal(t, []string{"ApplicationsUnknown"}, of("chart: pos, targetRevision: '{{metadata.labels.v}}'").codes())
}

func TestASecretGivesNoCredentialsAndNoAddress(t *testing.T) {
	c := convert(t, dumpOf(t, shops+setYAML("clusters: {}", "{{name}}", toItsCluster, `path: chart,
      helm: {valuesObject: {a: '{{server}}',
      b: '{{metadata.annotations.kubectl.kubernetes.io/last-applied-configuration}}', c: '{{config}}'}}`),
		chartFiles))
	all, _ := json.Marshal([]any{c.Sites, c.Notes})
	for _, b := range c.Bundles {
		all = append(all, joined(b.Files)...)
	}
	assert.NotContains(t, string(all), "hunter2")
	assert.NotContains(t, string(all), "oslo.example.com")
	assert.Contains(t, string(all), "${{ site.server }}")
	assert.Contains(t, c.codes(), "SiteNeedsValues")
}

func TestEachClusterCanHaveAParent(t *testing.T) {
	useHelm(t)
	archive := "-- apps/Chart.yaml --\n{apiVersion: v2, name: apps, version: 1.0.0}\n-- apps/templates/app.yaml --\n" +
		appYAML("'{{ .Release.Name }}-pos'", "path: pos", "destination: {server: '{{ .Values.server }}'}") +
		"-- pos/a.yaml --\n" + configMap("a")
	c := convert(t, inputOf(shops+setYAML("clusters: {selector: {matchLabels: {env: prod}}}", "{{name}}",
		"{name: in-cluster}", "path: apps, helm: {parameters: [{name: server, value: '{{server}}'}]}"), archive))
	assert.Equal(t, map[string]string{"oslo-pos": "name=oslo", "bergen-pos": "name=bergen"}, c.selectors())
	assert.Empty(t, c.Notes)
}

func TestADumpHasTheApplicationsOfAnyGenerator(t *testing.T) {
	archive := "-- pos/a.yaml --\n" + configMap("a")
	made := strings.Replace(appYAML("pos-1", "path: pos"),
		"metadata: {", "metadata: {ownerReferences: [{kind: ApplicationSet, name: set}], ", 1)
	unknown := setYAML("pullRequest: {github: {repo: a}}", "pos-{{number}}", "{name: in-cluster}", "path: pos")
	assert.Equal(t, []string{"ApplicationsUnknown"}, convert(t, inputOf(unknown, archive)).codes())

	for _, set := range []string{
		unknown,
		setYAML("list: {elements: [{id: '1'}]}", "pos-{{id}}", "{name: in-cluster}", "path: pos"),
		setYAML("list: {elements: [{id: '1'}, {id: '2'}]}", "pos-{{id}}", "{name: in-cluster}", "path: pos"),
	} {
		c := convert(t, dumpOf(t, made+set, archive))
		assert.Equal(t, map[string]string{"pos-1": ""}, c.selectors(), set)
		assert.Empty(t, c.Notes)
	}
}

func TestGoTemplates(t *testing.T) {
	r := row{}
	r.add("", map[string]any{"a": "Big_Shop", "m": map[string]any{"x.y": "z"}, "off": false, "n": 3.0})
	for template, want := range map[string]string{
		`{{.a}} {{ $.n }}`:                              "Big_Shop 3",
		"x \n{{- .a | lower | quote -}}\n y":            `x"big_shop"y`,
		`{{ index .m "x.y" }}`:                          "z",
		`{{ normalize (replace "Big" "a b" .a) }}`:      "a-b-shop",
		`{{ .gone | default "d" }}{{ default 1 .off }}`: "d1",
		"{{ `{{ .kept }}` }}":                           "{{ .kept }}",
		`{{ .gone }}`:                                   "", `{{ .m }}`: "", `{{ default "d" .m }}`: "",
		`{{ if .a }}x{{ end }}`: "", `{{ .a | sha256sum }}`: "", `{{ (.a }}`: "", `{{ }}`: "",
	} {
		got, err := templater{true, r.lookup}.text(template)
		if want == "" {
			assert.Error(t, err, template)
		} else if assert.NoError(t, err, template) {
			assert.Equal(t, want, got, template)
		}
	}
}
