package apply_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

const force = "kustomize.toolkit.fluxcd.io/force: enabled"

func (b *testBundle) uid(id string) string { return b.value(id, "metadata.uid") }

func (b *testBundle) createAs(manager, document string) {
	b.Helper()
	require.NoError(b, objects.Create(b.Context(), manager, b.expand(document)))
}

func autoscaler(name string) string {
	return "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, " +
		"metadata: {name: " + name + ", namespace: $NS}, " +
		"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: " + name + "}}}"
}

func TestReplicasAreLeftToAnAutoscaler(t *testing.T) {
	b := newTestBundle(t)
	b.create(autoscaler("outside"))
	revision := func(container string) []string {
		return []string{deployment("inside", "replicas: 2,", container), autoscaler("inside"),
			deployment("outside", "replicas: 2,", container), deployment("fixed", "replicas: 2,", container)}
	}
	b.sync(revision("")...)
	for _, name := range []string{"inside", "outside", "fixed"} {
		require.Equal(t, "2", b.value("Deployment/$NS/"+name, "spec.replicas"))
		b.patch("scaler", "Deployment/$NS/"+name, "{spec: {replicas: 5}}", "scale")
	}
	b.sync(revision("args: [new],")...)
	for name, want := range map[string]string{"inside": "5", "outside": "5", "fixed": "2"} {
		require.Equal(t, want, b.value("Deployment/$NS/"+name, "spec.replicas"), name)
	}
	require.Equal(t, problem.Autoscaled, b.result.Warnings[0].Code)
	b.writes()
	b.patch("scaler", "Deployment/$NS/inside", "{spec: {replicas: 6}}", "scale")
	b.sync(revision("args: [new],")...)
	b.requireWrites("")

	b.remove("HorizontalPodAutoscaler/$NS/outside")
	b.sync(revision("args: [new],")...)
	require.Equal(t, "2", b.value("Deployment/$NS/outside", "spec.replicas"))
}

func TestDroppedReplicasAreHandedOver(t *testing.T) {
	b := newTestBundle(t)
	b.sync(deployment("app", "replicas: 3,", ""))
	b.sync(deployment("app", "", ""))
	require.Equal(t, "3", b.value("Deployment/$NS/app", "spec.replicas"))

	b.failHealthCheck(deployment("app", "replicas: 0,", ""))
	b.Mode = apply.Rollback
	b.sync(deployment("app", "", ""))
	require.Equal(t, "3", b.value("Deployment/$NS/app", "spec.replicas"))
}

func TestAdoptionTakesOverFieldsOnlyFromKnownManagers(t *testing.T) {
	b := newTestBundle(t)
	for _, manager := range []string{"kubectl-client-side-apply", "helm", "operator"} {
		b.createAs(manager,
			fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS}, "+
				"data: {v: '1', legacy: x}}", manager))
		b.patch("binder", "ConfigMap/$NS/"+manager, "{data: {bound: x}}")
	}
	b.createAs("helm", "{apiVersion: v1, kind: ConfigMap, metadata: {name: merged, namespace: $NS}, data: {legacy: x}}")
	b.sync(configMap("kubectl-client-side-apply", "1"), configMap("helm", "1"), configMap("operator", "1"),
		annotated(configMap("merged", "1"), "kustomize.toolkit.fluxcd.io/ssa: Merge"))
	for name, want := range map[string]string{
		"kubectl-client-side-apply": "map[bound:x v:1]", "helm": "map[bound:x v:1]",
		"operator": "map[bound:x legacy:x v:1]", "merged": "map[legacy:x v:1]",
	} {
		require.Equal(t, want, b.value("ConfigMap/$NS/"+name, "data"), name)
	}
}

func TestAManualEditThatMakesTheMergeInvalidIsRepaired(t *testing.T) {
	b := newTestBundle(t)
	documents := []string{service("web", "ports: [{name: http, port: 80}]"),
		deployment("app", "", "env: [{name: A, value: a}],")}
	b.sync(documents...)
	b.patch("kubectl-edit", "Service/$NS/web", "{spec: {ports: [{name: http, port: 81}]}}")
	b.patch("kubectl-set", "Deployment/$NS/app",
		"{spec: {template: {spec: {containers: [{name: main, image: app, "+
			"env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}}}")
	b.sync(documents...)
	require.NotContains(t, b.value("Service/$NS/web", "spec.ports"), "81")
	require.Contains(t, b.value("Deployment/$NS/app", "spec.template.spec.containers"), "env:[map[name:A value:a]]")
}

func TestOnlyAValidObjectThatOptsInIsRecreated(t *testing.T) {
	b := newTestBundle(t)
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, " +
		"spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	data := fmt.Sprintf(claim, "slow")
	b.sync(job("task", ""), data, service("web", "ports: [{port: 80}]"))
	before := b.uid("Job/$NS/task")
	b.syncIsRefused("spec.completions is immutable", job("task", "completions: 2,"), data)
	b.syncIsRefused("parallelism", annotated(job("task", "completions: 2, parallelism: -1,"), force), data)
	b.syncIsRefused("immutable", job("task", ""), annotated(fmt.Sprintf(claim, "fast"), force))
	b.syncIsRefused("Service", job("task", ""), data,
		annotated(service("web", "clusterIP: None, ports: [{port: 99999}]"), force))
	b.sync(annotated(job("task", "completions: 2,"), force), data,
		annotated(service("web", "clusterIP: None"), "argocd.argoproj.io/sync-options: 'Force=true,Replace=true'"))
	b.requireAction(apply.Recreated, "Job/$NS/task", "Service/$NS/web")
	require.NotEqual(t, before, b.uid("Job/$NS/task"))
}

func TestADeploymentCanChangeItsStrategyAndChangeItBack(t *testing.T) {
	b := newTestBundle(t)
	b.sync(deployment("app", "", ""))
	b.sync(deployment("app", "strategy: {type: Recreate},", ""))
	require.Equal(t, "map[type:Recreate]", b.value("Deployment/$NS/app", "spec.strategy"))
	b.sync(deployment("app", "", ""))
	require.Equal(t, "RollingUpdate", b.value("Deployment/$NS/app", "spec.strategy.type"))
}

func TestAnOutgoingServiceMakesWayAndARollbackBringsItBack(t *testing.T) {
	b := newTestBundle(t)
	const port = "type: NodePort, ports: [{port: 80, nodePort: 30123}]"
	b.sync(service("old", port), service("other", "clusterIP: None"))
	b.Prune = false
	b.syncIsRefused("already allocated", service("new", port))
	b.Prune = true
	b.syncIsRefused("Service/$NS/new", service("new", port+", sessionAffinity: Wrong"))
	b.failHealthCheck(service("new", port))
	b.requireGone("Service/$NS/old")
	b.requireExists("Service/$NS/other")

	b.Mode = apply.Rollback
	b.sync(service("old", port), service("other", "clusterIP: None"))
	b.requireGone("Service/$NS/new")
	b.requireExists("Service/$NS/old")
}

func TestObjectsThatAskToBeLeftAlone(t *testing.T) {
	b := newTestBundle(t)
	const flux = "kustomize.toolkit.fluxcd.io/"
	b.create(configMap("theirs", "theirs"))
	revision := func(value string) []string {
		return []string{
			annotated(configMap("once", value), flux+"ssa: IfNotPresent"),
			annotated(configMap("theirs", value), "client.lifecycle.config.k8s.io/mutation: ignore"),
			annotated(configMap("never", value), flux+"reconcile: disabled"), configMap("paused", value),
		}
	}
	b.sync(revision("1")...)
	b.patch("kubectl-annotate", "ConfigMap/$NS/paused",
		"{metadata: {annotations: {"+flux+"reconcile: disabled}}, data: {v: local}}")
	b.writes()
	require.Equal(t, problem.Paused, b.syncFails(apply.Suspended, "ConfigMap/$NS/paused", revision("2")...)[0].Code)
	b.requireWrites("")
	b.requireGone("ConfigMap/$NS/never")
	require.NotContains(t, b.suspects(), "paused")
	b.patch("kubectl-annotate", "ConfigMap/$NS/paused", "{metadata: {annotations: {"+flux+"reconcile: null}}}")
	require.Contains(t, b.suspects(), "paused")
	b.sync(stays)
	b.requireExists("ConfigMap/$NS/theirs")
}

func TestAPortMovesBetweenTwoServicesThatStay(t *testing.T) {
	b := newTestBundle(t)
	const port = "type: NodePort, ports: [{port: 80, nodePort: 30124}]"
	const plain = "ports: [{port: 80}]"
	b.sync(service("a", port), service("b", plain))
	b.sync(service("b", port), service("a", plain))
	require.Contains(t, b.value("Service/$NS/b", "spec.ports"), "30124")
}

func TestADeadWebhookThatIsOnItsWayOutBlocksNothing(t *testing.T) {
	b := newTestBundle(t)
	b.sync(configMap("a", "1"))
	b.failHealthCheck(configMap("a", "2"), webhook("Fail", ""))
	b.awaitWebhook()
	b.Mode = apply.Rollback
	b.sync(configMap("a", "1"))

	b.Mode = apply.Update
	b.sync(configMap("a", "1"), webhook("Fail", ""))
	b.awaitWebhook()
	b.sync(configMap("a", "3"))
	b.requireGone("ValidatingWebhookConfiguration/$NS")
}

func TestADiffKeepsAPortWhoseProtocolOnlyAnotherHadSet(t *testing.T) {
	b := newTestBundle(t)
	const service = "{apiVersion: v1, kind: Service, metadata: {name: s, namespace: $NS}, " +
		"spec: {clusterIP: None, ports: [%s]}}"
	theirs := fmt.Sprintf(service, "{name: a, port: 80, protocol: TCP}, {name: b, port: 81, protocol: TCP}")
	require.NoError(t, objects.Create(t.Context(), "kustomize-controller", b.expand(theirs)))
	b.Manifests = b.manifests([]string{fmt.Sprintf(service, "{name: a, port: 80}")})
	changes, err := b.engine.Diff(t.Context(), b.Request)
	require.NoError(t, err)
	require.Contains(t, string(changes[0].After), `"port":80`)
	require.NotContains(t, string(changes[0].After), `"port":81`)
}

// Flux applies an empty metadata to a pod template that has none.
func TestAJobOfFluxIsAdoptedInPlace(t *testing.T) {
	b := newTestBundle(t)
	theirs := strings.NewReplacer("template: {", "template: {metadata: {}, ", "once", "once, namespace: $NS")
	require.NoError(t, objects.Apply(t.Context(), "kustomize-controller", b.expand(theirs.Replace(job("once", "")))))
	b.Policy = apply.AdoptAll
	b.Wait = false
	b.sync(annotated(job("once", ""), force))
	require.NotContains(t, b.writes(), "delete once")
	b.sync(annotated(job("once", ""), force+", a: b"))
	require.NotContains(t, b.writes(), "delete once")
}
