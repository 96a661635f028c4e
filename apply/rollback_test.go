package apply_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

// failHealthCheck applies documents beside a Deployment that never gets healthy.
func (b *testBundle) failHealthCheck(documents ...string) {
	b.Helper()
	b.Wait = true
	b.Timeout = 200 * time.Millisecond
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, append(documents, deployment("unhealthy", "", ""))...)
	b.Wait = false
	b.Timeout = 0
}

func TestARollbackDeletesWhatWasCreatedAndLetsGoOfWhatWasAdopted(t *testing.T) {
	b := newTestBundle(t)
	good := []string{configMap("kept", "1"), configMap("dropped", "1")}
	b.sync(good...)
	dropped := b.uid("ConfigMap/$NS/dropped")
	b.create(configMap("theirs", "theirs"))
	b.failHealthCheck(append(configMaps("added", 30), configMap("kept", "2"), configMap("theirs", "2"))...)

	b.Mode = apply.Rollback
	b.sync(good...)
	require.Len(t, b.Inventory, 2)
	require.Equal(t, "1", b.value("ConfigMap/$NS/kept", "data.v"))
	require.Equal(t, dropped, b.uid("ConfigMap/$NS/dropped"))
	require.Empty(t, b.get("ConfigMap/$NS/theirs").GetLabels())
	b.requireGone("ConfigMap/$NS/added0", "Deployment/$NS/unhealthy")
}

func TestARollbackLeavesCRDsAndJobsAlone(t *testing.T) {
	b := newTestBundle(t)
	const ttl = "ttlSecondsAfterFinished: 0,"
	good := []string{widgetCRD(""), job("migrate", ttl), configMap("a", "1")}
	b.sync(good...)
	b.remove("Job/$NS/migrate")
	b.failHealthCheck(widgetCRD("size: {type: integer}"), job("migrate", ttl+"completions: 2,"), configMap("a", "2"))
	b.remove("Job/$NS/migrate")
	b.writes()

	for _, b.Mode = range []apply.Mode{apply.Rollback, apply.Repair} {
		b.sync(good...)
		require.Len(t, b.result.Warnings, 2)
		require.Equal(t, problem.NotRolledBack, b.result.Warnings[0].Code)
	}
	b.requireWrites("patch a, delete unhealthy")
	found, err := b.engine.Inspect(t.Context(), b.Request)
	require.NoError(t, err)
	require.Equal(t, apply.Inspection{Health: apply.Healthy, At: found.At}, found)
}

func TestDryRunsChangeNothing(t *testing.T) {
	b := newTestBundle(t)
	b.sync(configMap("changed", "1"), configMap("dropped", "1"),
		annotated(configMap("kept", "1"), "tender/prune: disabled"))
	b.writes()
	before := b.Inventory
	for _, b.DryRun = range []apply.DryRun{apply.ClientDryRun, apply.ServerDryRun} {
		b.sync(configMap("changed", "2"), configMap("added", "1"), hook("migrate", "PreSync", ""))
		for id, action := range map[string]apply.Action{
			"ConfigMap/$NS/changed": apply.Updated,
			"ConfigMap/$NS/added":   apply.Created,
			"ConfigMap/$NS/dropped": apply.Deleted,
			"ConfigMap/$NS/kept":    apply.Released,
			"Job/$NS/migrate":       apply.Ran,
		} {
			b.requireAction(action, id)
		}
		require.Equal(t, b.DryRun == apply.ServerDryRun, b.trySync(service("bad", "ports: [{port: 99999}]")) != nil)
	}
	b.requireWrites("")
	require.Equal(t, before, b.Inventory)
}

func TestDiffMasksSecrets(t *testing.T) {
	b := newTestBundle(t)
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {same: hunter1, changed: %s}}"
	b.sync(fmt.Sprintf(secret, "hunter2"),
		annotated("{apiVersion: v1, kind: Secret, metadata: {name: dropped}, stringData: {a: hunter4}}",
			"kubectl.kubernetes.io/last-applied-configuration: hunter4"), stays)
	b.Manifests = b.manifests([]string{fmt.Sprintf(secret, "hunter3"), stays})
	changes, err := b.engine.Diff(t.Context(), b.Request)
	require.NoError(t, err)
	require.Len(t, changes, 2)
	require.Contains(t, string(changes[0].Before), `"data":{"changed":"*** (before)","same":"***"}`)
	require.Contains(t, string(changes[0].After), `"data":{"changed":"*** (after)","same":"***"}`)
	require.Nil(t, changes[1].After)
	require.NotRegexp(t, "hunter|aHVudGVy", fmt.Sprintf("%s", changes))
}

func TestARollbackKeepsWhatWasGoodUntilItsTargetIsHealthy(t *testing.T) {
	b := newTestBundle(t)
	b.sync(configMap("later", "1"))
	b.Mode = apply.Rollback
	b.Wait = true
	b.Timeout = 200 * time.Millisecond
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, deployment("earlier", "", ""))
	b.requireExists("ConfigMap/$NS/later")
	b.patch("controller", "Deployment/$NS/earlier", available, "status")
	b.HealthyFor = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := b.engine.Sync(ctx, b.Request)
	require.ErrorIs(t, err, context.DeadlineExceeded, "it must also stay healthy")
	b.HealthyFor = 0
	b.sync(deployment("earlier", "", ""))
	b.requireGone("ConfigMap/$NS/later")
}

func TestARollbackUndoesWhatWasWrittenEvenWithPruningOff(t *testing.T) {
	b := newTestBundle(t)
	b.Prune = false
	b.Timeout = 200 * time.Millisecond
	b.sync(configMap("late", "1"))
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, deployment("app", "", ""), inWave("1", configMap("late", "2")))
	b.writes()
	b.Mode = apply.Rollback
	b.sync(configMap("late", "1"))
	b.requireWrites("delete app")
}

func TestARollbackDeletesNothingThatAnEarlierSyncLeft(t *testing.T) {
	b := newTestBundle(t)
	b.Prune = false
	b.failHealthCheck(configMap("left", "1"))
	b.sync(stays)
	b.Mode = apply.Rollback
	b.sync(stays)
	b.requireExists("ConfigMap/$NS/left")
}

func TestARollbackReturnsADroppedObjectToWhatItWas(t *testing.T) {
	const id = "ConfigMap/$NS/dropped"
	wantAgainAndRollBack := func(b *testBundle) {
		b.failHealthCheck(stays, configMap("dropped", "1"))
		b.Mode = apply.Rollback
		b.Prune = true
		b.sync(stays)
	}
	t.Run("one that was due to go is deleted", func(t *testing.T) {
		b := newTestBundle(t)
		b.create(configMap("dropped", "theirs"))
		b.sync(stays, configMap("dropped", "1"))
		b.Prune = false
		b.sync(stays)
		wantAgainAndRollBack(b)
		b.requireGone(id)
	})
	t.Run("one that was held stays", func(t *testing.T) {
		b := newTestBundle(t)
		b.sync(stays, configMap("dropped", "1"))
		for i := range b.Inventory {
			b.Inventory[i].DroppedLocally = true
		}
		b.sync(stays)
		wantAgainAndRollBack(b)
		b.requireExists(id)
	})
}

func TestARollbackPastAFailedSyncKeepsWhatWasTakenOver(t *testing.T) {
	b := newTestBundle(t)
	b.create(configMap("theirs", "theirs"))
	b.sync(stays, configMap("theirs", "1"))
	b.failHealthCheck(stays)
	b.Mode = apply.Rollback
	b.sync(stays)
	b.requireExists("ConfigMap/$NS/theirs")
}
