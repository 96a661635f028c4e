package apply_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

func helmHook(document, events, more string) string {
	return annotated(document, "helm.sh/hook: '"+events+"', "+more)
}

func TestALostInventoryRunsNoInstallHookAgain(t *testing.T) {
	b := newTestBundle(t)
	b.runJobs("")
	documents := []string{
		stays, helmHook(job("create", ""), "pre-install", ""), helmHook(job("migrate", ""), "pre-upgrade", ""),
	}
	b.Mode = apply.Install
	b.sync(documents...)
	b.requireWrites("patch create, patch stays")

	b.Inventory = nil
	b.Previous = ""
	b.runJobs("migrate")
	b.syncFails(apply.Failed, "PreSync", documents...)
	b.requireWrites("patch migrate")
	b.runJobs("")
	b.sync(documents...)
	b.requireWrites("delete migrate, patch migrate, patch stays")
}

func TestHooksAloneDoNotShowAnInstall(t *testing.T) {
	b := newTestBundle(t)
	documents := []string{stays, helmHook(job("create", ""), "pre-install", "")}
	b.Mode = apply.Install
	b.runJobs("create")
	b.syncFails(apply.Failed, "PreSync", documents...)
	b.writes()

	b.Inventory = nil
	b.runJobs("")
	b.sync(documents...)
	b.requireWrites("delete create, patch create, patch stays")
}

func TestEachRollbackRunsItsHooksAndUndoesAMigration(t *testing.T) {
	b := newTestBundle(t)
	b.runJobs("check")
	down := helmHook(job("down", ""), "pre-rollback", "")
	v1 := []string{configMap("a", "1"), down}
	v2 := []string{
		configMap("a", "2"), down,
		helmHook(job("up", ""), "pre-upgrade", ""), helmHook(job("check", ""), "post-upgrade", ""),
	}
	b.sync(v1...)
	b.writes()
	for range 2 {
		b.Mode = apply.Update
		b.syncFails(apply.Failed, "PostSync", v2...)
		require.Contains(t, b.writes(), "patch up")
		b.Mode = apply.Rollback
		b.sync(v1...)
		require.True(t, strings.HasSuffix(strings.Join(b.writes(), ", "), "patch down, patch a"))
	}
}

func TestAFailedRollbackHookHoldsTheRollback(t *testing.T) {
	b := newTestBundle(t)
	b.runJobs("down")
	down := helmHook(job("down", ""), "pre-rollback", "")
	b.sync(configMap("a", "2"))
	b.Mode = apply.Rollback
	b.syncFailsWithCode(apply.Failed, problem.HookFailed, configMap("a", "1"), down)
	require.Equal(t, "2", b.value("ConfigMap/$NS/a", "data.v"))

	b.runJobs("")
	b.sync(configMap("a", "1"), down)
	require.Equal(t, "1", b.value("ConfigMap/$NS/a", "data.v"))
}

func TestARollbackUndoesATwinAndNeverDeletesItsObject(t *testing.T) {
	b := newTestBundle(t)
	twin := helmHook(configMap("a", "early"), "pre-upgrade,post-upgrade", "helm.sh/hook-delete-policy: hook-succeeded")
	b.sync(configMap("a", "1"))
	uid := b.uid("ConfigMap/$NS/a")

	b.runJobs("migrate")
	b.syncFails(apply.Failed, "PreSync", configMap("a", "1"), twin, helmHook(job("migrate", ""), "pre-upgrade", ""))
	require.Equal(t, "early", b.value("ConfigMap/$NS/a", "data.v"))
	b.Mode = apply.Rollback
	b.sync(configMap("a", "1"))
	require.Equal(t, "1", b.value("ConfigMap/$NS/a", "data.v"))

	b.Mode = apply.Update
	b.sync(configMap("a", "3"), twin)
	require.Equal(t, "3", b.value("ConfigMap/$NS/a", "data.v"))
	require.Equal(t, uid, b.uid("ConfigMap/$NS/a"))
	b.syncIsRefusedWithCode(problem.DuplicateObject, configMap("a", "1"),
		annotated(configMap("a", "1"), "argocd.argoproj.io/hook: PreSync"))
}

func TestARestartRepeatsNoTwinAndDeletesNoRunningHook(t *testing.T) {
	b := newTestBundle(t)
	b.Timeout = time.Hour
	documents := []string{
		configMap("a", "real"), helmHook(configMap("a", "early"), "pre-upgrade", ""),
		helmHook(job("check", ""), "post-upgrade", "helm.sh/hook-delete-policy: hook-succeeded"),
		helmHook(configMap("before", "1"), "pre-upgrade", ""),
	}
	b.startHook(documents...)
	b.writes()

	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	done := make(chan error)
	requests := b.requests()
	go func() {
		_, err := b.engine.Sync(ctx, b.Request)
		done <- err
	}()
	b.awaitRequests(requests + 5)
	b.patch("controller", "Job/$NS/check", jobComplete, "status")
	require.NoError(t, <-done)
	b.requireWrites("delete check")
}

func TestAMisspeltKeepHoldsTheDelete(t *testing.T) {
	b := newTestBundle(t)
	with := func(name, policy string) string {
		return annotated(configMap(name, "1"), "helm.sh/resource-policy: '"+policy+"'")
	}
	b.sync(stays, with("spaced", " Keep "), with("slip", "kepp"), with("blank", ""))
	require.Len(t, b.outcome("ConfigMap/$NS/slip").Warnings, 1)
	require.Empty(t, b.outcome("ConfigMap/$NS/blank").Warnings)
	b.sync(stays)
	b.requireAction(apply.Released, "ConfigMap/$NS/spaced")
	b.requireAction(apply.Held, "ConfigMap/$NS/slip")
	b.requireAction(apply.Deleted, "ConfigMap/$NS/blank")
}

// interruptAt runs a sync, and cancels it when the named object has been written.
func (b *testBundle) interruptAt(name string, documents ...string) {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	before := b.OnEvent
	b.OnEvent = func(e apply.Event) {
		if e.Object.Name == name && e.Action != apply.Unchanged {
			cancel()
		} else if before != nil {
			before(e)
		}
	}
	b.Manifests = b.manifests(documents)
	_, err := b.engine.Sync(ctx, b.Request)
	require.ErrorIs(b, err, context.Canceled)
	b.OnEvent = before
}

// endJobs ends each Job that is written, and counts them by kind and name.
func (b *testBundle) endJobs(failing string) map[string]int {
	runs := map[string]int{}
	seen := map[string]bool{}
	b.OnEvent = func(e apply.Event) {
		if e.Object.Kind != "Job" || b.get(e.Object.String()) == nil {
			return
		}
		uid := b.uid(e.Object.String())
		if seen[uid] {
			return
		}
		seen[uid] = true
		kind := "ordinary"
		if b.get(e.Object.String()).GetAnnotations()["helm.sh/hook"] != "" {
			kind = "hook"
		}
		runs[kind+" "+e.Object.Name]++
		status := jobComplete
		if e.Object.Name == failing {
			status = jobFailed
		}
		b.patch("controller", e.Object.String(), status, "status")
	}
	return runs
}

const weight5 = "helm.sh/hook-weight: '5'"

func TestATwinLeavesTheObjectItsGuards(t *testing.T) {
	b := newTestBundle(t)
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: key}}"
	kept := annotated(secret, "helm.sh/resource-policy: keep")
	b.sync(stays, kept)
	b.Timeout = time.Second
	migrate := helmHook(job("migrate", ""), "pre-upgrade", weight5)
	b.interruptAt("migrate", stays, kept, helmHook(secret, "pre-upgrade", ""), migrate)
	b.patch("controller", "Job/$NS/migrate", jobComplete, "status")
	b.sync(stays) // a newer revision overtakes it
	require.NotNil(t, b.get("Secret/$NS/db"), "every revision said keep: %v", b.outcome("Secret/$NS/db"))
}

func TestATwinLeavesIgnoredFields(t *testing.T) {
	b := newTestBundle(t)
	b.IgnoreFields = []apply.FieldRule{{Kind: "Secret", Paths: []string{"data.password"}}}
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: Y2hhbmdlbWU=}}"
	twin := helmHook(secret, "pre-install,pre-upgrade", "")
	b.sync(configMap("a", "1"), secret, twin)
	b.patch("rotator", "Secret/$NS/db", "{data: {password: cm90YXRlZA==}}")
	b.sync(configMap("a", "2"), secret, twin)
	require.Equal(t, "cm90YXRlZA==", b.value("Secret/$NS/db", "data.password"))
}

func TestATwinJobRunsOnceAcrossARestart(t *testing.T) {
	b := newTestBundle(t)
	b.Timeout = 5 * time.Second
	runs := b.endJobs("")
	documents := []string{
		stays, job("migrate", ""), helmHook(job("migrate", ""), "pre-upgrade", ""),
		helmHook(job("second", ""), "pre-upgrade", weight5),
	}
	b.interruptAt("second", documents...)
	b.patch("controller", "Job/$NS/second", jobComplete, "status")
	b.sync(documents...)
	require.Equal(t, 1, runs["hook migrate"], runs)
}

func TestASecondRollbackRunsAHookThatTheUpgradeNeverReached(t *testing.T) {
	b := newTestBundle(t)
	b.Timeout = 5 * time.Second
	runs := b.endJobs("up")
	restore := helmHook(job("restore", ""), "post-upgrade,pre-rollback", "")
	v1 := []string{configMap("a", "1"), restore}
	b.Mode = apply.Install
	b.sync(v1...)
	for _, version := range []string{"2", "3"} {
		b.Mode = apply.Update
		b.syncFails(apply.Failed, "PreSync", configMap("a", version), restore,
			helmHook(job("up", ""), "pre-upgrade", ""))
		b.Mode = apply.Rollback
		b.sync(v1...)
	}
	require.Equal(t, 2, runs["hook restore"], "%v %v", runs, b.outcome("Job/$NS/restore"))
}

func TestANewerRevisionLetsARunningTwinEnd(t *testing.T) {
	b := newTestBundle(t)
	b.Timeout = time.Hour
	revision := func(image string) []string {
		task := strings.Replace(job("migrate", ""), "image: task", "image: "+image, 1)
		return []string{stays, task, helmHook(task, "pre-upgrade", "")}
	}
	b.interruptAt("migrate", revision("task:2")...)
	b.writes()
	b.endJobs("")
	done := make(chan error)
	reads := b.requests()
	go func() { done <- b.trySync(revision("task:3")...) }()
	b.awaitRequests(reads + 20)
	b.requireWrites("")
	b.patch("controller", "Job/$NS/migrate", jobComplete, "status")
	require.NoError(t, <-done)
}

func TestAnInvalidTwinIsRefusedBeforeAnyWrite(t *testing.T) {
	b := newTestBundle(t)
	b.syncIsRefused("Service/$NS/a", service("a", "clusterIP: None"),
		helmHook(service("a", "type: Wrong"), "pre-upgrade", ""))
}
