package plan

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/apply/internal/kube"
)

func TestAGateGoesInWithItsBackend(t *testing.T) {
	inWave := func(kind, wave, rest string) string {
		const head = "{apiVersion: %s, metadata: {name: a, namespace: ns, annotations: {%ssync-wave: '%s'}}, %s}"
		return fmt.Sprintf(head, kind, argoPrefix, wave, rest)
	}
	service := inWave("v1, kind: Service", "-2", "spec: {selector: {app: injector}}")
	backend := func(wave, app string) string {
		return inWave("apps/v1, kind: Deployment", wave, "spec: {template: {metadata: {labels: {app: "+app+", a: b}}}}")
	}
	webhook := func(rest string) string {
		return "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, " +
			"metadata: {name: injector}, webhooks: [{" + rest + "}]}"
	}
	binding := func(spec string) string {
		return "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, " +
			"metadata: {name: a}, spec: {" + spec + "}}"
	}
	const (
		called     = "clientConfig: {service: {namespace: ns, name: a}}"
		apiService = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: a}, " +
			"spec: {service: {namespace: ns, name: a}}}"
		patchJob = "{apiVersion: batch/v1, kind: Job, " +
			"metadata: {name: a, annotations: {helm.sh/hook: post-upgrade}}, spec: {args: [--webhook-name=injector]}}"
		last = 9
	)
	for name, c := range map[string]struct {
		documents   []string
		hasServices bool
		want        int
	}{
		"at a URL":                   {[]string{webhook("clientConfig: {url: 'https://a'}")}, false, 0},
		"a later backend":            {[]string{webhook(called), service, backend("2", "injector")}, false, 2},
		"an earlier backend":         {[]string{webhook(called), service, backend("-1", "injector")}, false, -1},
		"an APIService":              {[]string{apiService, service, backend("2", "injector")}, false, 2},
		"a Service in the cluster":   {[]string{webhook(called)}, true, 0},
		"a Service that is nowhere":  {[]string{webhook(called)}, false, last},
		"a Service with no workload": {[]string{webhook(called), service, backend("2", "other")}, false, last},
		"a CA that comes afterwards": {
			[]string{webhook(called), service, backend("2", "injector"), patchJob}, false, last,
		},
		"the same, if it may fail": {
			[]string{webhook(called + ", failurePolicy: Ignore"), service, backend("2", "injector"), patchJob},
			false, 2,
		},
		"a CA from a later wave": {
			[]string{
				webhook(called), service, backend("2", "injector"),
				inWave("batch/v1, kind: Job", "4", "spec: {args: [--webhook-name=injector]}"),
			}, false, 4,
		},
		"our pods behind a Service in the cluster": {[]string{webhook(called), backend("2", "injector")}, true, 2},
		"a policy":                 {[]string{binding("")}, false, 0},
		"a policy with parameters": {[]string{binding("paramRef: {name: a}")}, false, last},
	} {
		var objects []*Object
		for _, document := range append(c.documents, inWave("v1, kind: ConfigMap", "9", "data: {}")) {
			data, err := yaml.YAMLToJSON([]byte(document))
			require.NoError(t, err, document)
			parsed, p := Parse(Manifest{JSON: data}, ParseOptions{})
			require.Nil(t, p)
			objects = append(objects, parsed...)
		}
		if c.hasServices {
			objects[0].Gate.Outside = map[kube.ID]map[string]string{objects[0].Gate.Services[0]: {"app": "injector"}}
		}
		require.Nil(t, AssignPositions(objects, true))
		require.Equal(t, Position{Wave: c.want}, objects[0].Position, name)
	}
}
