package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
)

// With no controllers, a Deployment is healthy only once a test says so.
var slowApp = deployment("app", "image: app")

const available = `{status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1,
  availableReplicas: 1, conditions: [
  {type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}}`

func (b *box) setStatus(status string) {
	const id = "Deployment/$NS/app"
	b.Helper()
	b.awaitObject(id, true)
	require.NoError(b, b.objects.Patch(b.Context(), "controller", b.expand(id), status, "status"))
}

func TestAnOutageOrARestartDuringARolloutIsNotBlamedOnIt(t *testing.T) {
	t.Parallel()
	c := ownCluster(t)
	b := newBox(t, c, registry, "interval: 200ms, timeout: 1h, healthyFor: 0s")
	b.push("1", configMap("old", "1"))
	b.start()
	b.await(policy.Synced, "1")
	b.push("2", slowApp)
	b.awaitObject("Deployment/$NS/app", true)
	c.StopServer()
	b.awaitProblem(problem.ClusterUnreachable)
	b.daemon.Stop(os.Kill)
	b.start()
	require.NoError(t, c.StartServer())
	b.setStatus(available)
	b.await(policy.Synced, "2")
	require.NotContains(t, b.runs(), "rollback")

	// Nor is a release that was good rolled back when the site later breaks it.
	b.setStatus(strings.NewReplacer("availableReplicas: 1", "availableReplicas: 0", `Available, status: "True"`,
		`Available, status: "False"`).Replace(available))
	b.eventually(func() error { return is("health", b.bundle().Health, apply.Degraded) })
	b.run(1, "sync")
	b.await(policy.Synced, "2")
}

func TestANewerRevisionOrAPersonEndsTheWait(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "interval: 200ms, timeout: 1h")
	b.push("1", configMap("a", "1"))
	b.start()
	b.await(policy.Synced, "1")
	b.push("2", configMap("a", "2"), slowApp)
	b.awaitObject("Deployment/$NS/app", true)
	b.push("3", configMap("a", "3"))
	b.await(policy.Synced, "3")
	b.awaitObject("Deployment/$NS/app", false)

	b.push("4", configMap("a", "4"), slowApp)
	b.awaitObject("Deployment/$NS/app", true)
	b.run(0, "rollback", b.name)
	b.await(policy.RolledBack, "3")
	require.Empty(t, b.uid("Deployment/$NS/app"))
}

func TestARevisionIsFetchedFirstAndStartsOfflineWhenItsTimeComes(t *testing.T) {
	t.Parallel()
	r := ownRegistry(t)
	opens := time.Now().UTC().Add(15 * time.Second).Truncate(time.Minute).Add(time.Minute)
	b := newBox(t, cluster, r, fmt.Sprintf("interval: 200ms, window: %s-%s UTC", opens.Format("15:04"),
		opens.Add(time.Hour).Format("15:04")))
	b.push("0", configMap("a", "0"))
	b.start()
	b.await(policy.Synced, "0")
	b.push("1", configMap("a", "1"))
	require.Equal(t, opens, b.await(policy.Waiting, "0").Waiting.Until)
	r.Stop()
	require.False(t, b.await(policy.Synced, "1").Running.AppliedAt.Before(opens))

	require.NoError(t, r.Start())
	b.run(0, "hold", "--for", "1h")
	b.push("2", configMap("a", "2"))
	b.await(policy.Waiting, "1")
	b.run(0, "hold", "--for", "2s")
	b.await(policy.Synced, "2")
}

func TestSyncedMeansPrunedAndHealthChecked(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "interval: 200ms, pruneTimeout: 1h")
	b.push("1", configMap("a", "1"), configMap("slow", "1"))
	b.start()
	b.await(policy.Synced, "1")
	finalizers := func(list string) {
		require.NoError(t, b.objects.Patch(t.Context(), "operator", b.expand("ConfigMap/$NS/slow"),
			"{metadata: {finalizers: "+list+"}}"))
	}
	finalizers("[example.com/hold]")
	b.push("2", configMap("a", "2"))
	b.await(policy.Syncing, "2")
	finalizers("null")
	require.Equal(t, apply.Healthy, b.await(policy.Synced, "2").Health)
}
