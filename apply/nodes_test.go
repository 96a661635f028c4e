package apply_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

// newBundleWithNodes has the node "up", and the node "off", which is switched off. All tests
// would see those nodes, so its test does not run in parallel, and deletes them at its end.
func newBundleWithNodes(t *testing.T) *testBundle {
	t.Helper()
	b := newTestBundleIn(t, fmt.Sprint("t", namespaceCount.Add(1)), "")
	b.Wait = true
	b.Timeout = 300 * time.Millisecond
	for name, ready := range map[string]string{"up": "True", "off": "Unknown"} {
		b.create(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %[1]q, labels: {box: %[1]q}}}", name))
		t.Cleanup(func() { require.NoError(t, objects.Delete(context.Background(), "Node/"+name)) })
		b.setNode(name, ready)
	}
	return b
}

func (b *testBundle) setNode(name, ready string) {
	status := fmt.Sprintf("{status: {conditions: [{type: Ready, status: %q}]}}", ready)
	b.patch("kubelet", "Node/"+name, status, "status")
}

// afterWrite plays the controller of an object, once, when the object has been written.
func (b *testBundle) afterWrite(id string, play func()) {
	b.OnEvent = func(e apply.Event) {
		isWrite := e.Action == apply.Created || e.Action == apply.Updated
		if e.Object.String() == b.expand(id) && isWrite && play != nil {
			play()
			play = nil
		}
	}
}

func (b *testBundle) controlledBy(id string) string {
	owner := b.get(id)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q, controller: true}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// addPod makes a pod of a workload's first revision. With no node, it is not scheduled.
func (b *testBundle) addPod(name, owner, node, status string) {
	b.create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: $NS, %s,
  labels: {pod-template-generation: "1"}}, spec: {nodeName: %q, containers: [{name: main, image: app}]}}`,
		name, b.controlledBy(owner), node))
	b.patch("kubelet", "Pod/$NS/"+name, "{status: {"+status+"}}", "status")
}

const (
	podReady   = `phase: Running, conditions: [{type: Ready, status: "True"}]`
	podUnready = `phase: Running, conditions: [{type: Ready, status: "False"}]`
	podPending = `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]`
	podCrashes = `phase: Running, containerStatuses: [{name: main, image: app, imageID: "", ready: false,
  restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}}]`

	daemonsAt = "DaemonSet/$NS/logs"
	appAt     = "Deployment/$NS/app"
	appSetAt  = "ReplicaSet/$NS/app-1"
)

func daemonSet(spec, container string) string {
	return strings.Replace(deployment("logs", spec, container), "Deployment", "DaemonSet", 1)
}

// reportDaemons writes the status of a DaemonSet that wants two pods.
func (b *testBundle) reportDaemons(updated, available int) {
	b.patch("controller", daemonsAt, fmt.Sprintf(`{status: {observedGeneration: %s, desiredNumberScheduled: 2,
  currentNumberScheduled: 2, updatedNumberScheduled: %d, numberReady: %[3]d, numberAvailable: %[3]d}}`,
		b.value(daemonsAt, "metadata.generation"), updated, available), "status")
}

// startApp gives the Deployment "app" a ReplicaSet, and a status with no pod available.
func (b *testBundle) startApp(conditions string) {
	set := strings.Replace(deployment("app-1", "", ""), "Deployment", "ReplicaSet", 1)
	b.create(strings.Replace(set, "metadata: {", "metadata: {namespace: $NS, "+b.controlledBy(appAt)+", ", 1))
	b.patch("controller", appAt, fmt.Sprintf("{status: {observedGeneration: %s, conditions: [%s]}}",
		b.value(appAt, "metadata.generation"), conditions), "status")
}

func appOn(node string) string {
	return strings.Replace(deployment("app", "", ""), "spec: {containers",
		fmt.Sprintf("spec: {nodeSelector: {box: %q}, containers", node), 1)
}

func codesOf(problems []*apply.Problem) (codes []string) {
	for _, p := range problems {
		codes = append(codes, p.Code)
	}
	return codes
}

func (b *testBundle) inspect() apply.Inspection {
	b.Helper()
	found, err := b.engine.Inspect(b.Context(), b.Request)
	require.NoError(b, err)
	return found
}

func TestADaemonSetWaitsForANodeThatIsOff(t *testing.T) {
	b := newBundleWithNodes(t)
	b.sync(configMap("old", "1"))
	b.afterWrite(daemonsAt, func() { b.reportDaemons(2, 1) })
	problems := b.syncFailsWithCode(apply.Transient, problem.NodeUnavailable, daemonSet("", ""))
	require.Contains(t, problems[0].Message, "off")
	b.requireExists("ConfigMap/$NS/old")

	b.reportDaemons(2, 0)
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, daemonSet("", ""))

	b.setNode("off", "True")
	b.reportDaemons(2, 2)
	b.sync(daemonSet("", ""))
	b.requireGone("ConfigMap/$NS/old")
}

func TestADaemonSetThatIsNewOnEveryLiveNodePassesWithAWarning(t *testing.T) {
	b := newBundleWithNodes(t)
	b.afterWrite(daemonsAt, func() {
		b.addPod("a", daemonsAt, "up", podReady)
		b.addPod("b", daemonsAt, "off", podUnready)
		b.reportDaemons(2, 1)
	})
	b.sync(daemonSet("", ""))
	require.Equal(t, apply.Healthy, b.result.Health)
	require.Equal(t, []string{problem.NodeUnavailable}, codesOf(b.result.Warnings))
	require.Equal(t, []string{problem.NodeUnavailable}, codesOf(b.inspect().Warnings))

	// The dead node uses up maxUnavailable, so the live one keeps its old pod.
	b.afterWrite(daemonsAt, func() { b.reportDaemons(0, 1) })
	b.syncFailsWithCode(apply.Transient, problem.NodeUnavailable, daemonSet("", "args: [new],"))
}

func TestACrashLoopOnALiveNodeFailsWhileAnotherIsOff(t *testing.T) {
	b := newBundleWithNodes(t)
	b.Timeout = time.Hour
	b.OnEvent = func(e apply.Event) {
		switch {
		case e.Action != apply.Created:
		case e.Object.Kind == "DaemonSet":
			b.reportDaemons(2, 1)
		default:
			b.startApp("")
			b.addPod("a", appSetAt, "off", podUnready)
			b.addPod("b", appSetAt, "up", podCrashes)
		}
	}
	problems := b.syncFails(apply.Failed, "pod b", daemonSet("", ""), deployment("app", "", ""))
	require.Equal(t, []string{problem.Unhealthy}, codesOf(problems))
}

const pastDeadline = `{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}`

func TestADeploymentThatNeedsANode(t *testing.T) {
	for name, c := range map[string]struct {
		selects, podOn, pod string
		class               apply.Class
		code                string
	}{
		"its pod is on it":     {"off", "off", podUnready, apply.Transient, problem.NodeUnavailable},
		"only it has room":     {"off", "", podPending, apply.Transient, problem.NodeUnavailable},
		"no node would do":     {"typo", "", podPending, apply.Failed, problem.Unhealthy},
		"no pod is seen":       {"off", "", "", apply.Stalled, problem.NodeUnavailable},
		"it needs another one": {"up", "", "", apply.Failed, problem.Unhealthy},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBundleWithNodes(t)
			b.afterWrite(appAt, func() {
				b.startApp(pastDeadline)
				if c.pod != "" {
					b.addPod("a", appSetAt, c.podOn, c.pod)
				}
			})
			b.syncFailsWithCode(c.class, c.code, appOn(c.selects))
			require.Equal(t, []string{c.code}, codesOf(b.inspect().Unhealthy))
		})
	}
}

func TestAStatefulSetWhosePodCannotLeaveADeadNodeWaits(t *testing.T) {
	b := newBundleWithNodes(t)
	const at = "StatefulSet/$NS/db"
	b.afterWrite(at, func() {
		b.patch("controller", at, "{status: {observedGeneration: 1, replicas: 1, updateRevision: new}}", "status")
		b.addPod("db-0", at, "off", podUnready)
		b.remove("Pod/$NS/db-0") // with no kubelet, it stays
	})
	b.syncFailsWithCode(apply.Transient, problem.NodeUnavailable,
		strings.Replace(deployment("db", "", ""), "Deployment", "StatefulSet", 1))
}

func TestTimeLostToACordonIsGivenBack(t *testing.T) {
	b := newBundleWithNodes(t)
	b.patch("admin", "Node/up", "{spec: {unschedulable: true}}")
	b.afterWrite(appAt, func() {
		b.startApp(pastDeadline)
		b.addPod("a", appSetAt, "", podPending)
	})
	// Only a diagnosis that has found an unschedulable node reads the Deployment by name after the nodes.
	hasListed := false
	b.withFaults(b.user).fail(http.StatusOK, func(_ int, r *http.Request) bool {
		hasListed = hasListed || strings.HasSuffix(r.URL.Path, "/nodes")
		if hasListed && strings.HasSuffix(r.URL.Path, "/deployments/app") {
			b.patch("admin", "Node/up", "{spec: {unschedulable: false}}")
		}
		return false
	})
	b.Timeout = time.Second
	b.syncFailsWithCode(apply.Transient, problem.NodeUnavailable, appOn("up"))
	require.Equal(t, "<nil>", b.value("Node/up", "spec.unschedulable"))
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, appOn("up"))
}

func TestAHookOnADeadNode(t *testing.T) {
	b := newBundleWithNodes(t)
	const at = "Job/$NS/migrate"
	revision := []string{annotated(job("migrate", ""), "argocd.argoproj.io/hook: PreSync"), configMap("a", "1")}
	b.afterWrite(at, func() { b.addPod("a", at, "off", podReady) })
	b.syncFailsWithCode(apply.Transient, problem.NodeUnavailable, revision...)
	b.requireGone("ConfigMap/$NS/a")

	first := b.get(at).GetUID()
	b.patch("kubelet", "Pod/$NS/a", `{status: {phase: Failed, conditions: [{type: DisruptionTarget, status: "True"}]}}`,
		"status")
	b.patch("controller", at, jobFailed, "status")
	b.syncFailsWithCode(apply.Stalled, problem.NodeUnavailable, revision...)

	b.onWrite(at, jobComplete)
	b.Timeout = time.Hour
	b.sync(revision...)
	require.NotEqual(t, first, b.get(at).GetUID())
}

func TestAnOperatorMayBeOnTheNodeThatIsOff(t *testing.T) {
	b := newBundleWithNodes(t)
	b.Wait = false
	b.sync(widgetCRD("size: {type: integer}"), widget("w", ""))
	b.patch("controller", widgetAt+"w", "{status: {observedGeneration: 1}}", "status")
	b.Wait = true
	revision := []string{widgetCRD("size: {type: integer}"), widget("w", "size: 2")}
	b.syncFailsWithCode(apply.Stalled, problem.NodeUnavailable, revision...)
	b.setNode("off", "True")
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, revision...)
}

func TestANewJobThatItsNodeTookDownRunsAgain(t *testing.T) {
	b := newBundleWithNodes(t)
	b.setNode("off", "True")
	const at = "Job/$NS/seed"
	b.afterWrite(at, func() {
		b.addPod("a", at, "off", `phase: Failed, conditions: [{type: DisruptionTarget, status: "True"}]`)
		b.patch("controller", at, jobFailed, "status")
	})
	b.syncFailsWithCode(apply.Stalled, problem.NodeUnavailable, job("seed", "backoffLimit: 0,"))
	b.onWrite(at, jobComplete)
	b.Timeout = time.Hour
	b.sync(job("seed", "backoffLimit: 0,"))
	b.requireAction(apply.Created, at)
}
