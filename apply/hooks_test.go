package apply_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

const jobComplete = `{status: {startTime: "2026-01-01T00:00:00Z", completionTime: "2026-01-01T00:00:01Z", conditions: [
  {type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}}`

func hook(name, phases, more string) string {
	return annotated(job(name, ""), "argocd.argoproj.io/hook: '"+phases+"', "+more)
}

func inWave(wave, document string) string {
	return annotated(document, "argocd.argoproj.io/sync-wave: '"+wave+"'")
}

// runJobs plays the Job controller: each Job ends as soon as it is made, and
// those whose name starts with failing fail.
func (b *testBundle) runJobs(failing string) {
	b.OnEvent = func(e apply.Event) {
		if e.Object.Kind != "Job" || e.Action != apply.Created || b.DryRun != apply.NoDryRun {
			return
		}
		status := jobComplete
		if failing != "" && strings.HasPrefix(e.Object.Name, failing) {
			status = jobFailed
		}
		b.patch("controller", e.Object.String(), status, "status")
	}
}

// requireWrites asserts the writes since the last call, in order.
func (b *testBundle) requireWrites(want string) {
	b.Helper()
	require.Equal(b, b.expand(want), strings.Join(slices.Compact(b.writes()), ", "))
}

func TestPhasesWavesAndDependencies(t *testing.T) {
	b := newTestBundle(t)
	b.sync(configMap("old", "1"))
	b.writes()
	b.runJobs("")
	b.sync(hook("after", "PostSync", ""), hook("never", "SyncFail", ""), hook("skip", "Skip", ""),
		webhook("Ignore", ""), inWave("5", configMap("late", "1")),
		annotated(configMap("second", "1"), "config.kubernetes.io/depends-on: /namespaces/$NS/Service/first"),
		service("first", "clusterIP: None"),
		inWave("-1", configMap("early", "1")), hook("before", "PreSync", "argocd.argoproj.io/sync-wave: '9'"),
		annotated(widget("w", ""), "argocd.argoproj.io/hook: PreSync"), inWave("3", widgetCRD("")))
	b.requireWrites("patch widgets.$NS.example.com, patch w, patch before, patch early, patch first, patch second, " +
		"patch late, patch $NS, patch after, delete old")

	b.sync(widgetCRD(""), stays)
	b.requireWrites("patch widgets.$NS.example.com, patch stays, delete $NS, delete late, delete second, " +
		"delete first, delete early")
	b.requireExists("Job/$NS/before", "Job/$NS/after")
}

func TestAWaveWaitsForTheOneBefore(t *testing.T) {
	b := newTestBundle(t)
	b.Timeout = 300 * time.Millisecond
	documents := []string{deployment("db", "", ""), inWave("1", configMap("app", "1"))}
	b.syncFails(apply.Failed, "Deployment/$NS/db: not healthy after", documents...)
	b.requireAction(apply.Skipped, "ConfigMap/$NS/app")
	b.requireGone("ConfigMap/$NS/app")
	b.patch("controller", "Deployment/$NS/db", available, "status")
	b.sync(documents...)
}

func TestAKindThatAnEarlierWaveBrings(t *testing.T) {
	b := newTestBundle(t)
	b.OnEvent = func(e apply.Event) {
		if e.Object.Name == "operator" {
			b.create(widgetCRD(""))
		}
	}
	b.syncIsRefusedWithCode(problem.UnknownKind, configMap("operator", "1"), widget("w", ""))
	b.sync(configMap("operator", "1"), inWave("1", widget("w", "")))
	require.True(t, b.isRecorded("Widget/$NS/w"))
}

func TestMalformedOptionsAreRefused(t *testing.T) {
	b := newTestBundle(t)
	const dependsOn = "config.kubernetes.io/depends-on: "
	for pairs, want := range map[string]string{
		"argocd.argoproj.io/hook: presync":                                        `value "presync"`,
		"helm.sh/hook: pre-instal":                                                `value "pre-instal"`,
		"argocd.argoproj.io/hook: Sync, argocd.argoproj.io/hook-delete-policy: x": `value "x"`,
		"argocd.argoproj.io/sync-wave: first":                                     "whole number",
		"argocd.argoproj.io/sync-options: Prune=no":                               "Prune=no",
		"argocd.argoproj.io/sync-options: Purge=false":                            "unknown option",
		"kustomize.toolkit.fluxcd.io/ssa: skip":                                   "Override or Merge",
		dependsOn + "ConfigMap/b":                                                 "GROUP/namespaces",
		dependsOn + "/namespaces/$NS/ConfigMap/absent":                            "not in the bundle",
		dependsOn + "/namespaces/$NS/ConfigMap/a":                                 "cycle",
		dependsOn + "/namespaces/$NS/ConfigMap/later":                             "in a later wave",
	} {
		b.syncIsRefused(want, annotated(configMap("a", "1"), pairs), inWave("1", configMap("later", "1")))
	}
	b.sync(stays)
	b.syncIsRefusedWithCode(problem.EmptyBundle, hook("a", "PreSync", ""))
	b.create(strings.Replace(job("theirs", ""), "name: theirs", "name: theirs, namespace: $NS", 1))
	b.syncIsRefusedWithCode(problem.OwnershipConflict, stays, hook("theirs", "PreSync", ""))
}

func TestHooksRunOnceForEachRevisionThatChangesSomething(t *testing.T) {
	b := newTestBundle(t)
	b.runJobs("")
	generated := strings.Replace(hook("x", "PostSync", ""), "name: x", "generateName: smoke-", 1)
	revision := func(value string) []string {
		return []string{configMap("a", value), hook("migrate", "PreSync, PostSync", ""), generated}
	}
	jobs := func() int {
		all, err := objects.List(t.Context(), "Job", b.ns)
		require.NoError(t, err)
		return len(all)
	}
	b.sync(revision("1")...)
	require.Subset(t, b.writes(), []string{"patch migrate", "delete migrate"}, "once for each phase")
	b.sync(revision("1")...)
	b.requireWrites("")

	b.remove("ConfigMap/$NS/a")
	for _, b.Mode = range []apply.Mode{apply.Repair, apply.Rollback} {
		b.sync(revision("1")...)
	}
	b.requireWrites("patch a")

	b.Mode = apply.Update
	b.sync(revision("2")...)
	b.sync(revision("1")...)
	require.Equal(t, 1+3, jobs())
}

func TestHelmHooks(t *testing.T) {
	b := newTestBundle(t)
	b.runJobs("")
	revision := func(value string) []string {
		all := []string{configMap("a", value)}
		for _, name := range []string{"pre-install", "post-upgrade", "pre-delete", "test"} {
			all = append(all, annotated(job(name, ""), "helm.sh/hook: "+name))
		}
		return all
	}
	b.Mode = apply.Install
	b.sync(revision("1")...)
	b.requireWrites("patch pre-install, patch a")
	b.Mode = apply.Update
	b.sync(revision("2")...)
	b.requireWrites("patch a, patch post-upgrade")
}

func TestAFailedHookStopsTheSyncAndAloneRunsAgain(t *testing.T) {
	b := newTestBundle(t)
	const policy = "argocd.argoproj.io/hook-delete-policy: "
	documents := []string{
		configMap("a", "1"), hook("backup", "PreSync", policy+"HookSucceeded"),
		hook("migrate", "PreSync", "argocd.argoproj.io/sync-wave: '1'"),
		hook("alert", "SyncFail", policy+"HookFailed"),
	}
	b.runJobs("migrate")
	problems := b.syncFailsWithCode(apply.Failed, problem.HookFailed, documents...)
	require.Equal(t, b.expand("Job/$NS/migrate"), problems[0].Object)
	b.requireWrites("patch backup, patch migrate, patch alert, delete alert")

	b.runJobs("")
	b.sync(documents...)
	b.requireWrites("delete migrate, patch migrate, patch a, delete backup")
}

// startHook syncs until a hook has been made, and stops there as a restart would.
func (b *testBundle) startHook(documents ...string) {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	b.OnEvent = func(e apply.Event) {
		if e.Object.Kind == "Job" {
			cancel()
		}
	}
	b.Manifests = b.manifests(documents)
	_, err := b.engine.Sync(ctx, b.Request)
	require.ErrorIs(b, err, context.Canceled)
	b.OnEvent = nil
}

func TestARestartResumesAHook(t *testing.T) {
	b := newTestBundle(t)
	documents := []string{configMap("a", "1"),
		annotated(job("migrate", "ttlSecondsAfterFinished: 0,"), "argocd.argoproj.io/hook: PreSync")}
	b.startHook(documents...)
	require.Equal(t, "<nil>", b.value("Job/$NS/migrate", "spec.ttlSecondsAfterFinished"),
		"it must not vanish before its result is read")
	uid := b.value("Job/$NS/migrate", "metadata.uid")
	b.patch("controller", "Job/$NS/migrate", jobComplete, "status")
	b.sync(documents...)
	require.Equal(t, uid, b.value("Job/$NS/migrate", "metadata.uid"))
	require.Equal(t, "0", b.value("Job/$NS/migrate", "spec.ttlSecondsAfterFinished"))
}

func TestANewerRevisionLetsARunningHookEnd(t *testing.T) {
	b := newTestBundle(t)
	b.Timeout = 200 * time.Millisecond // A timeout does not stop a migration.
	b.syncFailsWithCode(apply.Failed, problem.HookFailed, configMap("a", "1"), hook("migrate", "PreSync", ""))
	b.Timeout = time.Hour
	b.writes()
	b.runJobs("")
	reads := b.requests()
	done := make(chan error)
	go func() { done <- b.trySync(configMap("a", "2"), hook("migrate", "PreSync", "")) }()
	b.awaitRequests(reads + 15)
	b.requireWrites("")
	b.patch("controller", "Job/$NS/migrate", jobComplete, "status")
	require.NoError(t, <-done)
	b.requireWrites("delete migrate, patch migrate, patch a")
}

func TestAHookDeletesNothingThatIsKeptOrForeign(t *testing.T) {
	b := newTestBundle(t)
	const asHook = "helm.sh/hook: pre-upgrade"
	b.sync(stays, configMap("plain", "1"), annotated(configMap("kept", "1"), "tender/prune: disabled"))
	b.create(annotated(configMap("foreign", "1"), asHook))
	b.syncIsRefusedWithCode(problem.OwnershipConflict, stays, annotated(configMap("foreign", "2"), asHook))
	kept := annotated(configMap("kept", "2"),
		"tender/prune: disabled, helm.sh/hook-delete-policy: hook-succeeded, "+asHook)
	b.sync(stays, annotated(configMap("plain", "2"), asHook), kept)
	b.sync(configMap("stays", "2"), kept)
	require.NotRegexp(t, "delete", b.writes())

	b.Policy = apply.AdoptAll
	b.create(annotated(configMap("frozen", "1"), asHook))
	b.patch("helm", "ConfigMap/$NS/frozen", "{immutable: true}")
	b.sync(stays, annotated(configMap("foreign", "2"), asHook), annotated(configMap("frozen", "2"), asHook))
	writes := b.writes()
	require.NotContains(t, writes, "delete foreign")
	require.Contains(t, writes, "delete frozen")
	b.sync(stays, annotated(configMap("foreign", "3"), asHook))
	require.Contains(t, b.writes(), "delete foreign", "an adopted hook is like any other")
}

func TestAnAdoptedHookIsNotDeletedOnADoubtAndKeepsNoOldField(t *testing.T) {
	b := newTestBundle(t)
	faults := b.withFaults(cluster.NewAgent())
	const asHook, id = "helm.sh/hook: pre-upgrade", "ConfigMap/$NS/foreign"
	b.Policy = apply.AdoptAll
	b.sync(stays)
	b.createAs("helm", annotated(configMap("foreign", "1"), asHook))
	b.patch("helm", id, "{data: {old: x}}")
	uid := b.uid(id)

	faults.fail(http.StatusServiceUnavailable, func(_ int, r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/foreign")
	})
	require.Error(t, b.trySync(stays, annotated(configMap("foreign", "2"), asHook)))
	faults.fail(http.StatusServiceUnavailable, nil)
	b.sync(stays, annotated(configMap("foreign", "2"), asHook))
	require.Equal(t, uid, b.uid(id))
	require.NotContains(t, b.get(id).Object["data"], "old")
}

func TestAHookWaitsForThePodOfTheOneThatItReplaces(t *testing.T) {
	b := newTestBundle(t)
	b.Timeout = 200 * time.Millisecond
	migrate := hook("migrate", "PreSync", "")
	b.syncFails(apply.Failed, "PreSync", configMap("a", "1"), migrate)
	b.create("{apiVersion: v1, kind: Pod, metadata: {name: slow, namespace: $NS, " +
		"ownerReferences: [{apiVersion: batch/v1, kind: Job, name: migrate, controller: true, uid: " +
		b.uid("Job/$NS/migrate") + "}]}, spec: {containers: [{name: main, image: task}]}}")
	b.runJobs("")
	for range 2 {
		b.syncFails(apply.Transient, "pod slow", configMap("a", "2"), migrate)
	}
	b.remove("Pod/$NS/slow")
	b.sync(configMap("a", "2"), migrate)
}
