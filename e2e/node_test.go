package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/testenv"
)

// onNode is a box whose pods really run.
type onNode struct {
	*box
	image string
}

func (n onNode) container(script string) string {
	return fmt.Sprintf("image: %q, command: [sh, -c, %q]", n.image, script)
}

func (n onNode) app(script string) string { return deployment("app", n.container(script)) }

func (n onNode) hook(name, phase, container string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job,
  metadata: {name: %s, annotations: {argocd.argoproj.io/hook: %s}},
  spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, %s}]}}}}`, name, phase,
		container)
}

const forever = "exec sleep inf"

// requireRollback takes a site through a good release, a bad one and a good one again.
func (n onNode) requireRollback(code, words string, bad ...string) {
	n.push("1", n.app(forever), configMap("kept", "1"), configMap("dropped", "1"))
	n.start()
	require.Equal(n, apply.Healthy, n.await(policy.Synced, "1").Health)
	old := map[string]string{}
	pods, err := n.objects.List(n.Context(), "Pod", n.name)
	require.NoError(n, err)
	for _, id := range []string{"Deployment/$NS/app", "ConfigMap/$NS/kept", "ConfigMap/$NS/dropped"} {
		old[id] = n.uid(id)
	}
	require.Len(n, pods, 1)

	n.push("2", append(bad, configMap("kept", "2"), configMap("added", "2"))...)
	found := n.await(policy.RolledBack, "1")
	require.Equal(n, code, found.Problems[0].Code)
	require.Regexp(n, words, found.Problems[0].Message)
	n.eventually(func() error { return is("health", n.bundle().Health, apply.Healthy) })
	for id, uid := range old {
		require.Equal(n, uid, n.uid(id), "%s was recreated", id)
	}
	n.awaitObject("ConfigMap/$NS/added", false)
	require.Equal(n, "1", n.value("ConfigMap/$NS/kept", "data", "v"))

	n.push("3", n.app(forever+" # 3"), configMap("kept", "3"))
	n.await(policy.Synced, "3")
	n.awaitObject("ConfigMap/$NS/dropped", false)
}

func ownNode(t testing.TB, c *testenv.Cluster, r *testenv.Registry, more ...*testenv.Registry) *testenv.Node {
	dir, err := os.MkdirTemp("", "node-")
	require.NoError(t, err)
	node, err := testenv.StartNode(dir, c, r, more...)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, node.Stop())
		require.NoError(t, os.RemoveAll(dir))
	})
	return node
}

func TestOnARealNode(t *testing.T) {
	testenv.Need(t, testenv.RealNode)
	t.Parallel()
	c := ownCluster(t)
	private, err := testenv.StartRegistry(t.TempDir(),
		testenv.RegistryOptions{Username: "shop", Password: "correct-horse"})
	require.NoError(t, err)
	t.Cleanup(private.Stop)
	node := ownNode(t, c, registry, private)
	run := func(name, settings string, test func(onNode)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(onNode{newBox(t, c, registry, "interval: 500ms, "+settings), node.Image})
		})
	}
	run("under systemd", "", underSystemd(c))
	run("doctor under systemd", "", doctorUnderSystemd(c))
	run("as a static pod", "", asAStaticPod(c, node))

	for name, test := range takeovers(c) {
		run("taking over from "+name, "healthyFor: 0s", test)
	}

	for name, test := range prefetching(private) {
		run(name, "prefetchImages: true, healthyFor: 0s", test)
	}

	run("under MicroShift's ranges of UIDs", "prefetchImages: true, healthyFor: 0s", underUIDRanges)

	// With a timeout of an hour, only failing early can pass these.
	const longTimeout = "timeout: 1h, healthyFor: 2s"

	run("a crash loop", longTimeout, func(n onNode) {
		n.requireRollback(problem.Unhealthy, `^pod app-\S+: container main: .*exited with code 7`, n.app("exit 7"))
	})
	run("a missing tag", longTimeout, func(n onNode) {
		n.requireRollback(problem.Unhealthy, `^pod app-\S+: container main: .*Image.*not found`,
			deployment("app", `image: "`+n.image+`-absent"`))
	})
	run("a failing hook", longTimeout, func(n onNode) {
		n.requireRollback(problem.HookFailed, "^PostSync hook: the Job failed", n.app(forever+" # 2"),
			n.hook("smoke", "PostSync", n.container("exit 1")))
	})
	run("a pod that dies after three seconds", "timeout: 1h, healthyFor: 8s", func(n onNode) {
		n.requireRollback(problem.Unhealthy, "exited with code 1", n.app("sleep 3; exit 1"))
	})
	run("an image that cannot be reached is tried again", "timeout: 15s, healthyFor: 0s", func(n onNode) {
		n.push("1", configMap("a", "1"))
		n.run(0, "run", "--once")
		// Nothing listens there, in the node's own network.
		n.push("2", configMap("a", "2"), deployment("app", `image: "127.0.0.1:1/app:1"`))
		require.Contains(n, n.run(1, "run", "--once"), problem.ImageUnavailable)
		n.await(policy.RolledBack, "1")
		n.run(1, "run", "--once")
		require.Equal(n, "rollback Succeeded, update Stalled, rollback Succeeded, update Stalled, install Succeeded",
			n.runs())
	})
	run("a StatefulSet is not left stuck", longTimeout, func(n onNode) {
		set := func(container string) string {
			return strings.Replace(deployment("db", container), "Deployment", "StatefulSet", 1)
		}
		n.push("1", set(n.container(forever)))
		n.start()
		n.await(policy.Synced, "1")
		n.push("2", set(`image: "`+n.image+`-absent"`))
		n.await(policy.RolledBack, "1")
		n.eventually(func() error { return is("health", n.bundle().Health, apply.Healthy) })
	})
	run("a renamed workload gets its host port", longTimeout, func(n onNode) {
		container := n.container(forever) + ", ports: [{containerPort: 80, hostPort: 8080}]"
		network := strings.NewReplacer("spec: {termination", "spec: {hostNetwork: true, termination",
			"containerPort: 80,", "containerPort: 8080,")
		n.push("1", network.Replace(deployment("old", container)))
		n.run(0, "run", "--once")
		n.push("2", network.Replace(deployment("new", container)))
		n.run(0, "run", "--once")
	})
	run("status shows the health of today", "healthyFor: 0s", func(n onNode) {
		n.configure("interval: 1h, healthyFor: 0s")
		settings := strings.Replace(n.container("[ -z \"$BROKEN\" ] && "+forever), "command:",
			"envFrom: [{configMapRef: {name: site, optional: true}}], command:", 1)
		n.push("1", deployment("app", settings))
		n.start()
		require.Equal(n, apply.Healthy, n.await(policy.Synced, "1").Health)
		require.NoError(n, n.objects.Create(n.Context(), "site",
			n.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: $NS}, data: {BROKEN: '1'}}")))
		pods, err := n.objects.List(n.Context(), "Pod", n.name)
		require.NoError(n, err)
		require.NoError(n, n.objects.Delete(n.Context(), n.expand("Pod/$NS/"+pods[0].GetName())))
		n.awaitProblem("exited with code 1")
		n.eventually(func() error {
			tree := n.run(0, "status", "--tree")
			const want = `Deployment/\S+ +Degraded .*\n└─ReplicaSet/.*\n  └─Pod/\S+ +Degraded .*exited with code 1`
			return is(tree, regexp.MustCompile(want).MatchString(tree), true)
		})
		require.Equal(n, apply.Degraded, n.await(policy.Synced, "1").Health,
			"a release that was good is not rolled back")
	})
}
