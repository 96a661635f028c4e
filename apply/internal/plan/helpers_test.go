package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/problem"
)

const (
	argoHookKey    = "argocd.argoproj.io/hook"
	argoWaveKey    = "argocd.argoproj.io/sync-wave"
	argoOptionsKey = "argocd.argoproj.io/sync-options"
	helmHookKey    = "helm.sh/hook"
	helmWeightKey  = "helm.sh/hook-weight"
)

var testOwner = Owner{Site: "shop-1", Bundle: "pos"}

var apiVersions = map[string]string{
	"Deployment":               "apps/v1",
	"DaemonSet":                "apps/v1",
	"Job":                      "batch/v1",
	"Ingress":                  "networking.k8s.io/v1",
	"NetworkPolicy":            "networking.k8s.io/v1",
	"ClusterRole":              "rbac.authorization.k8s.io/v1",
	"RoleBinding":              "rbac.authorization.k8s.io/v1",
	"APIService":               "apiregistration.k8s.io/v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1",
	"Widget":                   "example.com/v1",
}

// doc is a manifest under construction.
type doc struct {
	kind, namespace, name string
	annotations           []string
	// body has the YAML pairs that follow metadata.
	body        string
	isFromChart bool
}

// object starts a manifest. id is Kind/name or Kind/namespace/name, and each annotation is key=value.
func object(id string, annotations ...string) doc {
	parts := strings.Split(id, "/")
	d := doc{kind: parts[0], name: parts[len(parts)-1], annotations: annotations}
	if len(parts) == 3 {
		d.namespace = parts[1]
	}
	return d
}

func (d doc) with(body string) doc {
	d.body = body
	return d
}

func (d doc) fromChart() doc {
	d.isFromChart = true
	return d
}

func (d doc) manifest(t *testing.T) Manifest {
	t.Helper()
	apiVersion, found := apiVersions[d.kind]
	if !found {
		apiVersion = "v1"
	}
	var annotations []string
	for key, value := range pairs(d.annotations...) {
		annotations = append(annotations, fmt.Sprintf("%q: %q", key, value))
	}
	text := fmt.Sprintf("apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %q, annotations: {%s}}, %s",
		apiVersion, d.kind, d.namespace, d.name, strings.Join(annotations, ", "), d.body)
	return Manifest{Origin: "app.yaml", JSON: toJSON(t, text), IsFromChart: d.isFromChart}
}

// pairs turns key=value texts into a map.
func pairs(all ...string) map[string]string {
	result := map[string]string{}
	for _, pair := range all {
		key, value, _ := strings.Cut(pair, "=")
		result[key] = value
	}
	return result
}

// toJSON converts YAML pairs, separated by commas, to a JSON object.
func toJSON(t *testing.T, text string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	require.NoError(t, err, text)
	return data
}

func parseAll(t *testing.T, docs ...doc) []*Object {
	t.Helper()
	var all []*Object
	for _, d := range docs {
		objects, p := Parse(d.manifest(t), ParseOptions{Owner: testOwner})
		require.Nil(t, p)
		all = append(all, objects...)
	}
	return all
}

func parseOne(t *testing.T, d doc) *Object {
	t.Helper()
	objects := parseAll(t, d)
	require.Len(t, objects, 1)
	return objects[0]
}

// requireProblem checks that a refusal has its code, names the file, and has a hint.
func requireProblem(t *testing.T, code string, p *problem.Problem) {
	t.Helper()
	require.NotNil(t, p)
	require.Equal(t, code, p.Code)
	require.Contains(t, p.Message, "app.yaml")
	require.NotEmpty(t, p.Hint)
}

// requireContent compares the top-level fields of an object's JSON, except apiVersion, kind and metadata.
func requireContent(t *testing.T, want string, data []byte) {
	t.Helper()
	header := []kube.FieldPath{{"f:apiVersion"}, {"f:kind"}, {"f:metadata"}}
	require.JSONEq(t, string(toJSON(t, want)), string(Without(data, header)))
}
