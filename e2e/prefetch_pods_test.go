package e2e

import (
	"fmt"
	"os"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/testenv"
)

func (b *box) create(documents ...string) {
	b.Helper()
	for _, document := range documents {
		require.NoError(b, b.objects.Create(b.Context(), "test", b.expand(document)))
	}
}

// restrictedSCC is the part of MicroShift's restricted-v2 that affects prefetch pods, for one Namespace.
var restrictedSCC = []string{
	`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  variables: [{name: user, expression: "object.spec.?securityContext.?runAsUser.orValue(1000650000)"}],
  validations: [
    {expression: "variables.user >= 1000650000 && variables.user < 1000660000", message: must be in the ranges},
    {expression: "!object.spec.?hostNetwork.orValue(false)", message: Host network is not allowed}]}}`,
	`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS},
  spec: {policyName: $NS, validationActions: [Deny],
    matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}}}`,
}

func underUIDRanges(n onNode) {
	n.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	n.create(restrictedSCC...)
	n.eventually(func() error {
		err := n.objects.Create(n.Context(), "test", n.expand(`{apiVersion: v1, kind: Pod,
  metadata: {generateName: probe-, namespace: $NS},
  spec: {schedulerName: none, securityContext: {runAsUser: 1}, containers: [{name: main, image: none}]}}`))
		return is("the policy being in force", strings.Contains(fmt.Sprint(err), "must be in the ranges"), true)
	})
	image := registry.Host + "/" + n.name + "/app:1"
	n.pushImage(image, testenv.Image{Text: image})
	n.push("1", strings.Replace(cronJob("nightly", image), "restartPolicy", "hostNetwork: true, restartPolicy", 1))
	n.start()
	n.awaitProblem("must be in the ranges")

	// MicroShift's controller sets the range a moment after the Namespace is made.
	n.daemon.Stop(os.Interrupt)
	const ranged = "{metadata: {annotations: {openshift.io/sa.scc.uid-range: 1000650000/10000}}}"
	require.NoError(n, n.objects.Patch(n.Context(), "test", n.expand("Namespace/$NS"), ranged))
	n.run(0, "run", "--once")
	require.Equal(n, policy.Synced, n.bundle().State, "the refusal of the keeper as it was does not end the wait")
	for _, pod := range must(n.objects.List(n.Context(), "Pod", n.name)) {
		if pod.GetLabels()["tender/keeper"] != "" {
			require.Contains(n, n.value("Pod/$NS/"+pod.GetName(), "status", "containerStatuses"), "running:")
			return
		}
	}
	n.Fatal("the keeper has no pod")
}

// pullSecret is for a registry that asks for no login. The kubelet records it all the same.
func pullSecret(name, host string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: $NS},
  type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: '{"auths": {%q: {"username": %[1]q, "password": "x"}}}'}}`, name, host)
}

// workload publishes an image of its own to a registry, and returns a Deployment of it with more fields for its pod.
func (b *box) workload(r *testenv.Registry, name, fields string) string {
	image := r.Host + "/" + b.name + "/" + name + ":1"
	b.pushImage(image, testenv.Image{Busybox: true, Text: image})
	return strings.Replace(deployment(name, fmt.Sprintf("image: %q", image)), "termination", fields+"termination", 1)
}

func eachPodStartsWithItsOwnSecrets(n onNode, images *testenv.Registry) {
	n.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}", pullSecret("site", images.Host))
	n.awaitObject("ServiceAccount/$NS/default", true)
	const ofSite = "{imagePullSecrets: [{name: site}]}"
	require.NoError(n, n.objects.Patch(n.Context(), "test", n.expand("ServiceAccount/$NS/default"), ofSite))
	n.push("1", pullSecret("own", images.Host), pullSecret("of-account", images.Host),
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: plain}}",
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, imagePullSecrets: [{name: of-account}]}",
		n.workload(images, "private", "imagePullSecrets: [{name: own}], "),
		n.workload(images, "of-account", "serviceAccountName: app, "),
		n.workload(images, "of-site", ""),
		n.workload(images, "public", "serviceAccountName: plain, "))
	n.run(0, "hold", "--for", "1h")
	n.start()
	n.run(0, "sync")
	n.awaitWaiting(policy.ForHold)

	images.Stop()
	n.run(0, "resume")
	require.Equal(n, apply.Healthy, n.await(policy.Synced, "1").Health)
}

// aSharedPrefetchSetIsReplacedWithNoGap starts from one prefetch DaemonSet that has pulled a private and
// a public image with the same secret, as an older release of tender left it.
func aSharedPrefetchSetIsReplacedWithNoGap(n onNode, images *testenv.Registry) {
	const login = "imagePullSecrets: [{name: own}], "
	secret := pullSecret("own", images.Host)
	private := n.workload(images, "private", login)
	public := n.workload(images, "public", "")
	n.push("1", secret, private, n.workload(images, "public", login))
	n.run(0, "hold", "--for", "1h")
	n.start()
	n.run(0, "sync")
	n.awaitWaiting(policy.ForHold)
	n.awaitPrefetchSets(1)
	pooled := "DaemonSet/$NS/" + must(n.objects.List(n.Context(), "DaemonSet", n.name))[0].GetName()
	uid := n.uid(pooled)

	images.Stop()
	n.push("2", secret, private, public)
	n.awaitProblem(problem.ImageUnavailable)
	n.run(0, "sync")
	require.Equal(n, uid, n.uid(pooled), "nothing else holds the public image")
	require.Equal(n, []string{images.Host + "/" + n.name + "/public:1"}, n.bundle().Waiting.Images)

	require.NoError(n, images.Start())
	n.awaitObject(pooled, false)
	n.awaitPrefetchSets(2)
	images.Stop()
	n.run(0, "resume")
	require.Equal(n, apply.Healthy, n.await(policy.Synced, "2").Health)
}
