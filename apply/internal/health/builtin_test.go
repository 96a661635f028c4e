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
	healthy    = outcome{}
	busy       = outcome{Progressing, Other}
	failing    = outcome{Degraded, Failing}
	terminal   = outcome{Degraded, Terminal}
	paused     = outcome{Progressing, Paused}
	unreported = outcome{Unknown, NoStatus}
)

// judge judges an object at generation 2. kind is Kind.group, and body has YAML pairs.
// Tests use Widget.example.com for a kind that has no row in operatorRules.
func judge(t *testing.T, kind, body string) Verdict {
	t.Helper()
	return judgeWith(t, nil, kind, body)
}

func judgeWith(t *testing.T, rules Rules, kind, body string) Verdict {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{" + body + "}"))
	require.NoError(t, err, body)
	object := &unstructured.Unstructured{}
	require.NoError(t, kjson.Unmarshal(data, &object.Object))
	object.SetGroupVersionKind(schema.ParseGroupKind(kind).WithVersion("v1"))
	object.SetGeneration(2)
	return rules.Judge(object)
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

// with writes a status that has only these conditions.
func with(all ...string) string { return withStatus(conditions(all...)) }

func TestTheBuiltInKinds(t *testing.T) {
	const (
		crd       = "CustomResourceDefinition.apiextensions.k8s.io"
		twoPods   = "spec: {replicas: 2, progressDeadlineSeconds: 600}, "
		updated   = "observedGeneration: 2, replicas: 2, updatedReplicas: 2"
		available = "readyReplicas: 2, availableReplicas: 2"
		rolledOut = "Progressing=True/NewReplicaSetAvailable"
	)
	isUp := conditions(rolledOut, "Available=True")
	for _, c := range []struct {
		kind, body string
		want       outcome
	}{
		{"Deployment.apps", twoPods + withStatus(updated, available, isUp), healthy},
		{"Deployment.apps", twoPods + withStatus("observedGeneration: 1", available, isUp), busy},
		{"Deployment.apps", twoPods, busy},
		{"Deployment.apps", twoPods + withStatus(updated, conditions("Available=False")), busy},
		{
			"Deployment.apps", twoPods + withStatus(updated, conditions(rolledOut, "Available=False")),
			outcome{Degraded, Other},
		},
		{
			"Deployment.apps", twoPods + withStatus(updated, conditions("Progressing=False/ProgressDeadlineExceeded")),
			terminal,
		},
		{"Job.batch", withStatus("active: 1"), busy},
		{"Job.batch", "spec: {suspend: true}", healthy},
		{"Job.batch", with("Complete=True"), healthy},
		{"Job.batch", with("Failed=True"), terminal},
		{"PersistentVolumeClaim", withStatus("phase: Bound"), healthy},
		{"PersistentVolumeClaim", withStatus("phase: Pending"), outcome{Progressing, Unbound}},
		{"PersistentVolumeClaim", withStatus("phase: Lost"), terminal},
		{"Node", with("Ready=True"), healthy},
		{"Node", with("Ready=Unknown"), busy},
		{"APIService.apiregistration.k8s.io", with("Available=True"), healthy},
		{"APIService.apiregistration.k8s.io", with("Available=False"), busy},
		{crd, with("Established=True"), healthy},
		{crd, "", outcome{Progressing, Undecided}},
		{crd, withStatus("conditions: [{type: NamesAccepted, status: 'False', message: taken}]"), terminal},
		{"Workflow.argoproj.io", withStatus("phase: Succeeded"), healthy},
		{"Workflow.argoproj.io", withStatus("phase: Running"), busy},
		{"Workflow.argoproj.io", withStatus("phase: Error"), terminal},
	} {
		requireOutcome(t, c.want, c.kind, c.body)
	}
}

func TestEveryKindWithARuleIsReadWhole(t *testing.T) {
	for kind := range builtinRules {
		require.True(t, Rules{}.Applies(schema.ParseGroupKind(kind)), kind)
	}
	for _, rule := range operatorRules() {
		require.True(t, Rules{}.Applies(schema.GroupKind{Group: rule.group}), rule.group)
	}
	for _, kind := range []string{"ConfigMap", "CronJob.batch", "Ingress.networking.k8s.io"} {
		require.False(t, Rules{}.Applies(schema.ParseGroupKind(kind)), kind)
	}
}

func TestAPodIsJudgedByItsWorstContainer(t *testing.T) {
	waiting := func(reason string) string { return "{name: a, state: {waiting: {reason: " + reason + "}}}" }
	exited := func(code string) string { return "{name: b, state: {terminated: {exitCode: " + code + "}}}" }
	containers := func(all ...string) string { return "containerStatuses: [" + strings.Join(all, ", ") + "]" }
	crashing := outcome{Degraded, CrashLoop}
	for status, want := range map[string]outcome{
		conditions("Ready=True"):                 healthy,
		conditions("Ready=False"):                {Progressing, Starting},
		conditions("PodScheduled=False"):         busy,
		"phase: Succeeded":                       healthy,
		containers(waiting("ContainerCreating")): {Progressing, Starting},
		containers(waiting("ImagePullBackOff")):  {Progressing, ImageWait},
		containers(waiting("InvalidImageName")):  {Degraded, ImageMissing},
		containers(exited("0")):                  crashing,

		containers(waiting("CreateContainerConfigError")):                           busy,
		containers(waiting("ContainerCreating"), waiting("CrashLoopBackOff")):       crashing,
		"initContainerStatuses: [" + exited("0") + "], " + conditions("Ready=True"): healthy,
		"initContainerStatuses: [" + exited("1") + "]":                              crashing,
	} {
		requireOutcome(t, want, "Pod", "spec: {restartPolicy: Always}, "+withStatus(status))
	}
}

func TestAPodsVerdictHasItsNodeAndRestartsButNotItsOutput(t *testing.T) {
	v := judge(t, "Pod", "spec: {nodeName: till-1}, "+withStatus(
		"initContainerStatuses: [{name: a, restartCount: 1}]",
		"containerStatuses: [{name: b, restartCount: 2, state: {terminated: {exitCode: 1, message: hunter2}}}]"))
	require.Equal(t, "till-1", v.Node)
	require.EqualValues(t, 3, v.Restarts)
	require.Equal(t, CrashLoop, v.Cause)
	require.NotContains(t, v.Reason, "hunter2")
}

func TestAHelmChartIsJudgedByItsJob(t *testing.T) {
	chart := judge(t, HelmChart.String(), withStatus("jobName: a"))
	failedChart := judge(t, HelmChart.String(), withStatus("jobName: a", conditions("Failed=True")))
	for name, c := range map[string]struct {
		chart Verdict
		job   string
		want  outcome
	}{
		"completed":                {chart, with("Complete=True"), healthy},
		"running":                  {chart, withStatus("active: 1"), busy},
		"suspended":                {chart, "spec: {suspend: true}", outcome{Progressing, Undecided}},
		"failed":                   {chart, with("Failed=True"), terminal},
		"the chart alone failed":   {failedChart, with("Complete=True"), failing},
		"the chart and Job failed": {failedChart, with("Failed=True"), terminal},
	} {
		job := judge(t, "Job.batch", c.job)
		v := ByJob(c.chart, job, job.Ended)
		require.Equal(t, c.want, outcome{v.State, v.Cause}, name)
	}
}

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
		fmt.Sprintf(ended, "Error"):                                terminal,
		fmt.Sprintf(ended, "OOMKilled"):                            terminal,
		fmt.Sprintf(ended, "Unknown"):                              lost,
		"reason: Terminated":                                       lost,
		conditions("DisruptionTarget=True/DeletionByTaintManager"): lost,
		"reason: Evicted, " + conditions("DisruptionTarget=True"):  terminal,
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
