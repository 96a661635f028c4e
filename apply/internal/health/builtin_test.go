package health

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// outcome is the part of a verdict that callers act on.
type outcome struct {
	State State
	Cause Cause
}

var (
	healthy = outcome{}
	busy    = outcome{Progressing, Other}
	failing = outcome{Degraded, Failing}
	final   = outcome{Degraded, Terminal}
	paused  = outcome{Progressing, Paused}
	silent  = outcome{Unknown, NoStatus}
)

// judge judges an object at generation 2. kind is Kind.group, and body has YAML pairs.
func judge(t *testing.T, kind, body string) Verdict {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{" + body + "}"))
	require.NoError(t, err, body)
	object := &unstructured.Unstructured{}
	require.NoError(t, kjson.Unmarshal(data, &object.Object))
	object.SetGroupVersionKind(schema.ParseGroupKind(kind).WithVersion("v1"))
	object.SetGeneration(2)
	return Rules{}.Judge(object)
}

func requireOutcome(t *testing.T, want outcome, kind, body string) {
	t.Helper()
	v := judge(t, kind, body)
	require.Equal(t, want, outcome{v.State, v.Cause}, "%s with %s: %s", kind, body, v.Reason)
	require.Equal(t, want == healthy, v.Reason == "", "%s with %s: %s", kind, body, v.Reason)
}

// conditions writes Type=Status or Type=Status/Reason as a YAML pair.
func conditions(all ...string) string {
	var items []string
	for _, c := range all {
		kind, rest, _ := strings.Cut(c, "=")
		status, reason, _ := strings.Cut(rest, "/")
		items = append(items, fmt.Sprintf("{type: %q, status: %q, reason: %q}", kind, status, reason))
	}
	return "conditions: [" + strings.Join(items, ", ") + "]"
}

func withStatus(pairs ...string) string { return "status: {" + strings.Join(pairs, ", ") + "}" }

func with(all ...string) string { return withStatus(conditions(all...)) }

func TestWorkloadsThatKeepTheirPods(t *testing.T) {
	const (
		onDelete = "spec: {replicas: 2, updateStrategy: {type: OnDelete}}, "
		seen     = "observedGeneration: 2"
		daemons  = "desiredNumberScheduled: 2, currentNumberScheduled: 2, numberReady: 2, updatedNumberScheduled: 0"
		parted   = "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, "
		pausedBy = "metadata: {managedFields: [{operation: %s, fieldsV1: {'f:spec': {'f:paused': {}}}}]}, " +
			"spec: {replicas: 1, paused: true}, "
	)
	byManifest := fmt.Sprintf(pausedBy, "Apply")
	byHand := fmt.Sprintf(pausedBy, "Update")
	for _, c := range []struct {
		kind, body string
		want       outcome
	}{
		{"DaemonSet", onDelete + withStatus(seen, daemons, "numberAvailable: 2"), healthy},
		{"DaemonSet", onDelete + withStatus(seen, daemons, "numberAvailable: 1"), busy},
		{"DaemonSet", onDelete + withStatus("observedGeneration: 1", daemons, "numberAvailable: 2"), busy},
		{"DaemonSet", withStatus(seen, daemons, "numberAvailable: 2"), busy},
		{"StatefulSet", onDelete + withStatus(seen, "replicas: 2, readyReplicas: 2"), healthy},
		{"StatefulSet", onDelete + withStatus(seen, "replicas: 2, readyReplicas: 1"), busy},
		{"StatefulSet", parted + withStatus(seen, "replicas: 3, readyReplicas: 3, updatedReplicas: 1"), healthy},
		{"StatefulSet", parted + withStatus(seen, "replicas: 3, readyReplicas: 3, updatedReplicas: 0"), busy},
		{"Deployment", byManifest + withStatus(seen, "replicas: 1, availableReplicas: 1"), outcome{Healthy, Paused}},
		{"Deployment", byManifest + withStatus(seen, "replicas: 1"), paused},
		{"Deployment", byHand + withStatus(seen, "replicas: 1, availableReplicas: 1"), paused},
	} {
		requireOutcome(t, c.want, c.kind+".apps", c.body)
	}
}

func TestALoadBalancerWithNoAddressIsOnlyAWarning(t *testing.T) {
	const balancer = "spec: {type: LoadBalancer}, "
	for body, want := range map[string]outcome{
		"spec: {type: NodePort}":                                            healthy,
		"spec: {type: LoadBalancer, externalIPs: [192.0.2.1]}":              healthy,
		balancer + withStatus("loadBalancer: {ingress: [{ip: 192.0.2.1}]}"): healthy,
		balancer + withStatus("loadBalancer: {ingress: [{hostname: a}]}"):   healthy,
		balancer + withStatus("loadBalancer: {ingress: [{ports: []}]}"):     {Healthy, NoAddress},
		balancer + withStatus("loadBalancer: {}"):                           {Healthy, NoAddress},
	} {
		requireOutcome(t, want, "Service", body)
	}
	require.False(t, Rules{}.CanRelapse(schema.GroupKind{Kind: "Service"}), "it would hold a rollout for healthyFor")
}

func TestAPodThatItsNodeTookDown(t *testing.T) {
	const ended = "containerStatuses: [{name: a, state: {terminated: {exitCode: 255, reason: %s}}}]"
	lost := outcome{Degraded, NodeLost}
	for pairs, want := range map[string]outcome{
		fmt.Sprintf(ended, "Error"):                                final,
		fmt.Sprintf(ended, "OOMKilled"):                            final,
		fmt.Sprintf(ended, "Unknown"):                              lost,
		"reason: Terminated":                                       lost,
		conditions("DisruptionTarget=True/DeletionByTaintManager"): lost,
		"reason: Evicted, " + conditions("DisruptionTarget=True"):  final,
	} {
		requireOutcome(t, want, "Pod", withStatus("phase: Failed", pairs))
	}
}

func TestWhatRuntimesSayOfAFailedPull(t *testing.T) {
	const (
		containerd = `rpc error: code = NotFound desc = failed to pull and unpack image "r.test/a:1": `
		mirror     = "initializing source docker://r.test/a:1: (Mirrors also failed: " +
			"[m.test/a:1: reading manifest 1 in m.test/a: manifest unknown]): r.test/a:1: "
	)
	for _, c := range []struct {
		message  string
		notFound bool
		cause    Cause
	}{
		{containerd + `failed to resolve reference "r.test/a:1": r.test/a:1: not found`, true, ImageWait},
		{containerd + "failed to resolve image: r.test/a:1: not found", true, ImageWait},
		{"reading manifest 1 in r.test/a: manifest unknown", true, ImageWait},
		{"reading manifest 1 in r.test/a: name unknown: repository name not known to registry", true, ImageWait},
		{mirror + "reading manifest 1 in r.test/a: manifest unknown", true, ImageWait},
		{mirror + "pinging container registry r.test: dial tcp: i/o timeout", false, ImageWait},
		{strings.TrimSuffix(mirror, "]): r.test/a:1: "), false, ImageWait},
		{containerd + "failed to copy: httpReadSeeker: failed open: could not fetch content descriptor sha256:0a " +
			"(application/vnd.oci.image.layer.v1.tar+gzip) from remote: not found", false, ImageWait},
		{containerd + "content digest sha256:0a: not found", false, ImageWait},
		{"failed to do request: dial tcp: lookup r.test: no such host", false, ImageWait},
		{containerd + "no match for platform in manifest: not found", false, ImageMissing},
	} {
		v := judge(t, "Pod", "spec: {containers: [{name: a, image: 'r.test/a:1'}]}, "+withStatus(fmt.Sprintf(
			"containerStatuses: [{name: a, state: {waiting: {reason: ErrImagePull, message: %q}}}]", c.message)))
		require.Equal(t, c.cause, v.Cause, c.message)
		require.Equal(t, c.notFound, v.NotFound, c.message)
		require.Equal(t, c.notFound, v.Image == "r.test/a:1", c.message)
		require.Equal(t, c.notFound || c.cause == ImageMissing, IsNotInRegistry(c.message), c.message)
	}
}

func TestWhichJobCountsForAHelmChart(t *testing.T) {
	chart := judge(t, HelmChart.String(), "spec: {version: '2'}, "+withStatus("jobName: helm-install-a"))
	job := func(version string, createdAt int64) Verdict {
		v := judge(t, "Job.batch", fmt.Sprintf(
			"spec: {template: {spec: {containers: [{name: helm, env: [{name: VERSION, value: %q}]}]}}}", version))
		v.CreatedAt = createdAt
		return v
	}
	for name, c := range map[string]struct {
		job     Verdict
		history ChartHistory
		want    bool
	}{
		"made after the change":            {job("2", 100), ChartHistory{AppliedAt: 100}, true},
		"made before it":                   {job("2", 99), ChartHistory{AppliedAt: 100}, false},
		"for another version":              {job("1", 100), ChartHistory{AppliedAt: 100, IsSpecCovered: true}, false},
		"only a label has changed":         {job("2", 99), ChartHistory{AppliedAt: 100, IsSpecCovered: true}, true},
		"kept after the sync has ended":    {job("2", 99), ChartHistory{AppliedAt: 100, IsPast: true}, true},
		"kept, with no sign of its origin": {Verdict{CreatedAt: 99}, ChartHistory{AppliedAt: 100, IsPast: true}, false},
	} {
		require.Equal(t, c.want, IsJobCurrent(chart, c.job, c.history), name)
	}
}
