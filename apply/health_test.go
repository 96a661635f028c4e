package apply_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

func TestAnImageThatTheRuntimeDoesNotFind(t *testing.T) {
	const notFound = `containerStatuses: [{name: main, image: app, imageID: "", ready: false, restartCount: 0,
  state: {waiting: {reason: ErrImagePull, message: "failed to resolve image: app:latest: not found"}}}]`
	for name, c := range map[string]struct {
		exists  bool
		err     error
		timeout time.Duration
		class   apply.Class
		code    string
	}{
		"the registry lacks it":        {false, nil, time.Hour, apply.Failed, problem.Unhealthy},
		"the registry gives no answer": {false, errors.New("down"), time.Hour, apply.Stalled, problem.ImageUnavailable},
		"the registry has it":          {true, nil, 300 * time.Millisecond, apply.Stalled, problem.ImageUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBundle(t)
			var asked []string
			b.Wait = true
			b.Timeout = c.timeout
			b.HasImage = func(_ context.Context, image string) (bool, error) {
				asked = append(asked, image)
				return c.exists, c.err
			}
			b.afterWrite(appAt, func() {
				b.startApp(pastDeadline)
				b.addPod("a", appSetAt, "up", notFound)
			})
			b.syncFailsWithCode(c.class, c.code, deployment("app", "", ""))
			require.Equal(t, []string{"app"}, asked)

			b.HasImage = nil
			b.Timeout = time.Hour
			b.syncFailsWithCode(apply.Stalled, problem.ImageUnavailable, deployment("app", "", ""))
		})
	}
}

func TestAnOnDeleteDaemonSetIsHealthyWithItsOldPods(t *testing.T) {
	b := newTestBundle(t)
	b.Wait = true
	b.Timeout = 5 * time.Second
	for updated, args := range []string{"", "args: [new],"} {
		b.afterWrite(daemonsAt, func() { b.reportDaemons(2-2*updated, 2) })
		b.sync(daemonSet("updateStrategy: {type: OnDelete},", args))
		require.Equal(t, apply.Healthy, b.result.Health)
	}
}

func TestADeploymentThatItsManifestPausesPassesWithAWarning(t *testing.T) {
	b := newTestBundle(t)
	b.Wait = true
	b.Timeout = 300 * time.Millisecond
	b.onWrite(appAt, "{status: {observedGeneration: 1}}")
	b.syncFailsWithCode(apply.Transient, problem.RolloutPaused, deployment("app", "paused: true,", ""))
	b.onWrite(appAt, "{status: {observedGeneration: 1, replicas: 1, readyReplicas: 1, availableReplicas: 1}}")
	b.sync(deployment("app", "paused: true,", ""))
	require.Equal(t, []string{problem.RolloutPaused}, codesOf(b.result.Warnings))
}

func TestObservedGenerationAsText(t *testing.T) {
	b := newTestBundle(t)
	b.Wait = true
	b.Timeout = 300 * time.Millisecond
	definition := widgetCRD("size: {type: integer}")
	b.sync(definition, widget("w", "size: 1"))
	b.patch("controller", widgetAt+"w", `{status: {observedGeneration: "1", phase: Healthy}}`, "status")
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, definition, widget("w", "size: 2"))
	b.patch("controller", widgetAt+"w", `{status: {observedGeneration: "2"}}`, "status")
	b.sync(definition, widget("w", "size: 2"))
	require.Equal(t, apply.Healthy, b.result.Health)
}

func TestAStatusThatTheServerWillNotGiveFailsNoRelease(t *testing.T) {
	for code, class := range map[int]apply.Class{
		http.StatusServiceUnavailable: apply.Transient,
		http.StatusForbidden:          apply.Stalled,
	} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			b := newTestBundle(t)
			b.Wait = true
			b.Timeout = 300 * time.Millisecond
			f := b.withFaults(b.user)
			b.afterWrite(appAt, func() {
				f.fail(code, func(_ int, r *http.Request) bool { return strings.Contains(r.URL.Path, "/deployments") })
			})
			problems := b.syncFails(class, "", deployment("app", "", ""))
			require.Equal(t, class == apply.Stalled, problem.IsStall(problems[0].Code))
		})
	}
}

func TestALoadBalancerWithNoAddressHoldsNothingUp(t *testing.T) {
	b := newTestBundle(t)
	b.Wait = true
	b.Timeout = time.Hour
	b.HealthyFor = time.Hour
	b.sync(service("web", "type: LoadBalancer, ports: [{port: 80}]"), inWave("1", configMap("a", "1")))
	require.Equal(t, apply.Healthy, b.result.Health)
	require.Equal(t, []string{problem.NoAddress}, codesOf(b.result.Warnings))
	b.patch("controller", "Service/$NS/web", "{status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}", "status")
	require.Empty(t, b.inspect().Warnings)
}

// installKind defines a kind of another project, with any spec and status.
func (b *testBundle) installKind(kind, group string) {
	b.create(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[1]ss.%[3]s}, spec: {group: %[3]s, scope: Namespaced, names: {kind: %[2]s, plural: %[1]ss},
  versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		strings.ToLower(kind), kind, group))
	b.Cleanup(func() {
		_ = objects.Delete(context.Background(), "CustomResourceDefinition/"+strings.ToLower(kind)+"s."+group)
	})
	// A client dry run fails until discovery lists the kind.
	probe := b.Request
	probe.DryRun = apply.ClientDryRun
	probe.Manifests = b.manifests([]string{
		fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: probe}}", group, kind),
	})
	b.eventually(func() error {
		_, err := b.engine.Sync(b.Context(), probe)
		return err
	})
}

func TestAnArgoRollout(t *testing.T) {
	b := newTestBundle(t)
	b.installKind("Rollout", "argoproj.io")
	const (
		rollout = "{apiVersion: argoproj.io/v1, kind: Rollout, metadata: {name: app}}"
		at      = "Rollout.argoproj.io/$NS/app"
	)
	// Its controller reports only once the wait has begun.
	b.Wait = true
	b.Timeout = time.Hour
	done := make(chan error)
	go func() { done <- b.trySync(rollout) }()
	b.awaitWatches(1)
	b.patch("controller", at, `{status: {observedGeneration: "1", phase: Degraded,
  conditions: [{type: Progressing, status: "False", reason: RolloutAborted}]}}`, "status")
	require.ErrorContains(t, <-done, "RolloutAborted")

	b.Timeout = 300 * time.Millisecond
	b.patch("controller", at, "{status: {phase: Paused, conditions: null}}", "status")
	b.syncFailsWithCode(apply.Transient, problem.RolloutPaused, rollout)
	b.patch("controller", at, "{status: {phase: Healthy}}", "status")
	b.sync(rollout)
}

func TestAHelmChartIsJudgedByItsJob(t *testing.T) {
	b := newTestBundle(t)
	b.installKind("HelmChart", "helm.cattle.io")
	const at = "HelmChart.helm.cattle.io/$NS/app"
	const jobAt = "Job/$NS/helm-install-app"
	chart := func(values string) string {
		return "{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: app}, " +
			"spec: {valuesContent: " + values + "}}"
	}
	replaceJob := func(spec, status string) {
		if b.get(jobAt) != nil {
			b.remove(jobAt)
		}
		b.create(strings.Replace(job("helm-install-app", spec), "metadata: {", "metadata: {namespace: $NS, ", 1))
		b.patch("controller", jobAt, status, "status")
		// The server's times are in whole seconds.
		b.eventually(func() error {
			if !time.Now().After(b.get(jobAt).GetCreationTimestamp().Add(time.Second)) {
				return errors.New("it is still the second of the Job's creation")
			}
			return nil
		})
	}
	b.Wait = true
	b.Timeout = 300 * time.Millisecond
	b.sync(chart("a"))
	require.Equal(t, apply.Unknown, b.result.Health)
	b.patch("controller", at, "{status: {jobName: helm-install-app}}", "status")
	replaceJob("", jobComplete)
	require.Equal(t, apply.Healthy, b.inspect().Health)

	labelled := annotated(chart("a"), "note: new")
	b.sync(labelled)
	require.Equal(t, apply.Healthy, b.result.Health, "the controller makes no Job for a change of metadata")

	b.syncFailsWithCode(apply.Stalled, problem.HealthUnknown, chart("b"))
	replaceJob("suspend: true,", "{status: {}}")
	b.syncFailsWithCode(apply.Stalled, problem.HealthUnknown, chart("b"))
	b.patch("controller", jobAt, "{spec: {suspend: false}}")
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, chart("b"))

	b.Timeout = time.Hour
	b.patch("controller", jobAt, jobFailed, "status")
	b.patch("controller", at, `{status: {conditions: [{type: Failed, status: "True"}]}}`, "status")
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, chart("b"))

	// The failure of the last spec must not end the wait for the next.
	done := make(chan error)
	written := make(chan struct{})
	b.afterWrite("HelmChart/$NS/app", func() { close(written) })
	go func() { done <- b.trySync(chart("c")) }()
	<-written
	b.awaitRequests(b.requests() + 4)
	b.patch("controller", at, `{status: {conditions: [{type: Failed, status: "False"}]}}`, "status")
	replaceJob("", jobComplete)
	require.NoError(t, <-done)

	notices := make(chan apply.Notice, 100)
	b.Watch = b.engine.Watch(func(n apply.Notice) { notices <- n })
	b.Manifests = nil
	defer b.Watch.Close()
	require.NoError(t, b.Watch.Follow(t.Context(), b.Request))
	reads := func() (count int) {
		all, err := b.user.Requests()
		require.NoError(t, err)
		for _, r := range all {
			if r.Verb == "get" && strings.Contains(r.URI, "/jobs/") {
				count++
			}
		}
		return count
	}
	before := reads()
	require.Equal(t, apply.Healthy, b.inspect().Health)
	replaceJob("", jobFailed) // as after a change to a HelmChartConfig
	for b.inspect().Health != apply.Degraded {
		<-notices
	}
	require.Equal(t, before, reads())
}

func TestWhatOldPodsMayUseIsNotPruned(t *testing.T) {
	b := newTestBundle(t)
	b.Wait = true
	revision := func(settings string) []string {
		uses := "envFrom: [{configMapRef: {name: " + settings + "}}],"
		return []string{configMap(settings, "1"), daemonSet("updateStrategy: {type: OnDelete},", uses)}
	}
	b.afterWrite(daemonsAt, func() { b.reportDaemons(2, 2) })
	b.sync(append(revision("old"), service("dropped", "clusterIP: None"))...)
	b.afterWrite(daemonsAt, func() { b.reportDaemons(0, 2) })
	b.sync(revision("new")...)
	b.requireAction(apply.Held, "ConfigMap/$NS/old")
	b.requireAction(apply.Deleted, "Service/$NS/dropped")

	b.reportDaemons(2, 2)
	b.Mode = apply.Repair
	b.sync(revision("new")...)
	b.requireAction(apply.Deleted, "ConfigMap/$NS/old")
}

func TestAWorkloadIsNotPrunedForASuccessorOnWhichNobodyReports(t *testing.T) {
	b := newTestBundle(t)
	b.installKind("Canary", "flagger.app")
	const successor = "{apiVersion: flagger.app/v1, kind: Canary, metadata: {name: app}}"
	b.sync(deployment("app", "", ""), configMap("settings", "1"))
	b.Wait = true
	b.Timeout = 200 * time.Millisecond
	b.sync(successor)
	b.requireAction(apply.Held, appAt, "ConfigMap/$NS/settings")
}
