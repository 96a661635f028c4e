package apply_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

// With no controllers, these tests play their part and write the status.

const available = `{status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, conditions: [
  {type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}}`

const jobFailed = `{status: {startTime: "2026-01-01T00:00:00Z", conditions: [
  {type: FailureTarget, status: "True", reason: BackoffLimitExceeded}, {type: Failed, status: "True", reason: BackoffLimitExceeded, message: too many tries}]}}`

// onWrite sets an object's status as soon as it has been written.
func (b *bench) onWrite(id, status string) {
	b.OnEvent = func(e apply.Event) {
		if e.Object.String() == b.expand(id) && e.Action != apply.Errored {
			b.patch("controller", id, status, "status")
		}
	}
}

func TestPruningWaitsForHealth(t *testing.T) {
	b := newBench(t)
	b.sync(configMap("old", "1"))
	b.Wait, b.Timeout = true, 300*time.Millisecond
	b.fails(apply.Failed, "Deployment/$NS/app: not healthy after 300ms", deployment("app", "", ""))
	require.Equal(t, apply.Progressing, b.result.Health)
	b.alive("ConfigMap/$NS/old")

	b.Timeout = time.Hour
	b.onWrite("Deployment/$NS/app", available)
	b.sync(deployment("app", "", ""))
	require.Equal(t, apply.Healthy, b.result.Health)
	b.gone("ConfigMap/$NS/old")
}

func TestH2ARunningJobIsNotHealthy(t *testing.T) {
	b := newBench(t)
	b.Wait, b.Timeout = true, 300*time.Millisecond
	b.onWrite("Job/$NS/task", `{status: {startTime: "2026-01-01T00:00:00Z", active: 1}}`)
	b.fails(apply.Failed, "has not completed", job("task", ""))
}

func TestH4ATerminalStateEndsTheWait(t *testing.T) {
	b := newBench(t)
	b.Wait, b.Timeout = true, time.Hour
	b.onWrite("Job/$NS/task", jobFailed)
	b.fails(apply.Failed, "too many tries", job("task", ""), deployment("slow", "", ""))
	require.Equal(t, apply.Degraded, b.result.Health)
}

func TestInspectTellsHealthAsItIsNow(t *testing.T) {
	b := newBench(t)
	b.sync(deployment("app", "", ""), stays)
	health := func() apply.Health {
		found, err := b.engine.Inspect(t.Context(), b.Owner, b.Inventory)
		require.NoError(t, err)
		return found.Health
	}
	require.Equal(t, apply.Progressing, health())
	b.patch("controller", "Deployment/$NS/app", available, "status")
	require.Equal(t, apply.Healthy, health())
	b.remove("ConfigMap/$NS/stays")
	require.Equal(t, apply.Degraded, health())
}
