package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/problem"
)

func TestParseAddsTheMarksAndDropsWhatTheServerWrites(t *testing.T) {
	saved := toJSON(t, `apiVersion: v1, kind: ConfigMap, data: {a: b}, status: {c: d},
		metadata: {name: a, namespace: shop, uid: u, resourceVersion: '7', labels: {app: pos}}`)
	objects, p := Parse(Manifest{JSON: saved}, ParseOptions{Owner: testOwner})
	require.Nil(t, p)
	require.Equal(t, kube.ID{Kind: "ConfigMap", Namespace: "shop", Name: "a"}, objects[0].ID)
	want := toJSON(t, `apiVersion: v1, kind: ConfigMap, data: {a: b}, metadata: {name: a,
		labels: {app: pos, tender/bundle: pos}, annotations: {config.k8s.io/owning-inventory: shop-1/pos}}`)
	require.JSONEq(t, string(want), string(objects[0].Body))
}

func TestTheContentHashFollowsTheManifestAndNotTheOwner(t *testing.T) {
	job := object("Job/migrate").with("spec: {parallelism: 1}")
	renamed, _ := Parse(job.manifest(t), ParseOptions{Owner: Owner{Site: "other", Bundle: "other"}})
	require.Equal(t, parseOne(t, job).Content, renamed[0].Content)
	require.NotEqual(t, parseOne(t, job).Content, parseOne(t, job.with("spec: {parallelism: 2}")).Content)
	// Inventories store the hash. With another algorithm, an upgrade of tender would run every Job again.
	require.Equal(t, "c73500deb26426d8f92b73626e97b339", parseOne(t, job).Content)
}

func TestLocalConfigGivesNoObject(t *testing.T) {
	require.Empty(t, parseAll(t, object("ConfigMap/a", "config.kubernetes.io/local-config=true")))
}

func TestMalformedManifestsAreRefused(t *testing.T) {
	const configMap = "apiVersion: v1, kind: ConfigMap, "
	for name, text := range map[string]string{
		"no kind":                      "apiVersion: v1, metadata: {name: a}",
		"no apiVersion":                "kind: ConfigMap, metadata: {name: a}",
		"a path in apiVersion":         "apiVersion: a/../v1, kind: ConfigMap, metadata: {name: a}",
		"no name":                      configMap + "metadata: {}",
		"generateName with no hook":    configMap + "metadata: {generateName: a-}",
		"a number for a name":          configMap + "metadata: {name: 7}",
		"a slash in the name":          configMap + "metadata: {name: a/b}",
		"dots for a namespace":         configMap + "metadata: {name: a, namespace: ..}",
		"a list of labels":             configMap + "metadata: {name: a, labels: [a]}",
		"an annotation with no quotes": configMap + "metadata: {name: a, annotations: {a: true}}",
	} {
		t.Run(name, func(t *testing.T) {
			objects, p := Parse(Manifest{Origin: "app.yaml", JSON: toJSON(t, text)}, ParseOptions{})
			requireProblem(t, problem.InvalidManifest, p)
			require.Empty(t, objects)
		})
	}
	for _, text := range []string{"", "null", "[]"} {
		_, p := Parse(Manifest{JSON: []byte(text)}, ParseOptions{})
		require.Equal(t, problem.InvalidManifest, p.Code, text)
	}
}

func TestARefusalNeverQuotesASecret(t *testing.T) {
	for name, d := range map[string]doc{
		"data that is not base64":  object("Secret/a").with("data: {key: 'hunter2!'}"),
		"a value that is not text": object("Secret/a").with("stringData: {key: [hunter2]}"),
		"a Secret's annotation":    object("Secret/a", argoWaveKey+"=hunter2"),
		"a decrypted value":        object("ConfigMap/a", argoWaveKey+"=hunter2"),
	} {
		t.Run(name, func(t *testing.T) {
			options := ParseOptions{}
			if d.kind != "Secret" {
				options.Secrets = []string{"hunter2"}
			}
			_, p := Parse(d.manifest(t), options)
			requireProblem(t, problem.InvalidManifest, p)
			require.Equal(t, d.kind+"/a", p.Object)
			require.NotContains(t, p.Error(), "hunter2")
		})
	}
}

func TestManifestsAreNormalizedForServerSideApply(t *testing.T) {
	for name, test := range map[string]struct{ kind, body, want string }{
		"stringData moves to data": {
			"Secret", "data: {a: eA==, b: eA==}, stringData: {b: z}", "data: {a: eA==, b: eg==}",
		},
		"a custom status stays": {"Widget", "status: {a: b}", "status: {a: b}"},
		"aggregated rules go":   {"ClusterRole", "aggregationRule: {a: b}, rules: []", "aggregationRule: {a: b}"},
		"a placeholder CA goes": {"APIService", "spec: {group: a, caBundle: Cg==}", "spec: {group: a}"},
		"a real CA stays":       {"APIService", "spec: {caBundle: Y2E=}", "spec: {caBundle: Y2E=}"},
	} {
		t.Run(name, func(t *testing.T) {
			requireContent(t, test.want, parseOne(t, object(test.kind+"/a").with(test.body)).Body)
		})
	}
}

func TestOnlyAJobThatDeletesItselfRunsOnce(t *testing.T) {
	require.True(t, parseOne(t, object("Job/a").with("spec: {ttlSecondsAfterFinished: 0}")).RunOnce)
	require.False(t, parseOne(t, object("Job/a")).RunOnce)
}

func TestClaimsAreWhatOnlyOneObjectCanHave(t *testing.T) {
	const ports = "containers: [{ports: [{containerPort: 80, hostPort: 8080}, {containerPort: 53, protocol: UDP}]}]"
	for _, test := range []struct {
		kind, spec string
		count      int
		isHostPort bool
	}{
		{"Service", "clusterIP: None, ports: [{port: 80}]", 0, false},
		{"Service", "clusterIP: 192.0.2.1, ports: [{port: 80, nodePort: 30080}]", 2, false},
		{"Ingress", "rules: [{host: a.invalid}, {}]", 2, false},
		{"Pod", ports, 1, true},
		{"Deployment", "template: {spec: {hostNetwork: true, " + ports + "}}", 2, true},
	} {
		o := parseOne(t, object(test.kind+"/a").with("spec: {"+test.spec+"}"))
		require.Len(t, o.Claims, test.count, test.spec)
		require.Equal(t, test.isHostPort, o.ClaimsHostPort(), test.spec)
		require.Equal(t, o.Claims, LiveClaims(o.ID, o.Body), test.spec)
	}
	service := parseOne(t, object("Service/a").with("spec: {clusterIP: 192.0.2.1, ports: [{port: 1, nodePort: 2}]}"))
	requireContent(t, "spec: {ports: [{port: 1}]}", service.Unclaimed(service.Claims).Body)
}
