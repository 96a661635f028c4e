package images

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestFind(t *testing.T) {
	const pod = "{initContainers: [{image: init}], containers: [{image: main}], " +
		"volumes: [{image: {reference: data}}, {emptyDir: {}}]}"
	const localConfig = "{annotations: {config.kubernetes.io/local-config: 'true'}}"
	rules := []Rule{
		{Kind: "Kafka", Paths: []string{"spec.brokers[*].ref"}},
		{Kind: "Kafka", Namespace: "other", Paths: []string{"spec.tool"}},
	}
	for _, c := range []struct{ want, manifest string }{
		{"init main data", "{apiVersion: v1, kind: Pod, spec: " + pod + "}"},
		{"init main data", "{apiVersion: batch/v1, kind: CronJob, " +
			"spec: {jobTemplate: {spec: {template: {spec: " + pod + "}}}}}"},
		{"", "{apiVersion: x.io/v1, kind: Deployment, spec: {template: {spec: " + pod + "}}}"},
		{"", "{apiVersion: v1, kind: Pod, metadata: " + localConfig + ", spec: " + pod + "}"},
		{"", "{apiVersion: v1, kind: Pod, spec: {containers: [7, {image: 7}, {name: none}]}}"},
		{"a b", "{apiVersion: x.io/v1, kind: Kafka, spec: {brokers: [{ref: a}, {ref: b}], tool: c}}"},
		{"init main data a b c", "{kind: Rollout, " +
			"metadata: {annotations: {tender/images: 'spec.template, spec.more, spec.env[name=TOOL].value'}}, " +
			"spec: {template: {spec: " + pod + "}, more: [a, b], env: [{name: TOOL, value: c}, {name: X, value: d}]}}"},
	} {
		data, err := yaml.YAMLToJSON([]byte(c.manifest))
		require.NoError(t, err)
		object, uses, err := Find(data, "shop", rules)
		require.NoError(t, err)
		var found []string
		for _, use := range uses {
			found = append(found, use.Image)
			use.Set("changed")
		}
		require.Equal(t, c.want, strings.Join(found, " "), c.manifest)
		changed, err := yaml.Marshal(object)
		require.NoError(t, err)
		require.Equal(t, len(uses), strings.Count(string(changed), "changed"), c.manifest)
	}
	_, _, err := Find([]byte(`{"metadata": {"annotations": {"tender/images": "spec..image"}}}`), "", nil)
	require.ErrorContains(t, err, "tender/images")
}

func TestNamesAreReadAsTheKubeletDoes(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for written, c := range map[string]struct {
		known  string
		always bool
	}{
		"nginx":                      {"docker.io/library/nginx:latest", true},
		"index.docker.io/team/app:1": {"docker.io/team/app:1", false},
		"team/app:latest" + digest:   {"docker.io/team/app" + digest, true},
		"localhost/app" + digest:     {"localhost/app" + digest, false},
		"registry:5000/app":          {"registry:5000/app:latest", true},
	} {
		name, err := Parse(written)
		require.NoError(t, err)
		require.Equal(t, c.known, name.String())
		require.Equal(t, c.always, Use{Image: written, Pod: map[string]any{}}.AlwaysPulls(), written)
	}
	for _, bad := range []string{"", "App", "a b", "app:", "app@sha256:1", "${REGISTRY}/app"} {
		_, err := Parse(bad)
		require.Error(t, err, bad)
	}
}
