package apply_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

func TestD7AServerThatIsStartingSettlesNothing(t *testing.T) {
	b := newBench(t)
	b.sync(stays, configMap("dropped", "1"))
	var starting atomic.Bool
	b.intercept(func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		// It restarts just after the discovery that pruning begins with.
		if b.Inventory[len(b.Inventory)-1].RunningCount > 0 && strings.Contains(req.URL.Path, "/configmaps") {
			starting.Store(true)
		}
		if !starting.Load() {
			return next.RoundTrip(req)
		}
		code := map[bool]int{true: http.StatusInternalServerError, false: http.StatusNotFound}[req.URL.Path == "/readyz"]
		return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader("not yet")), Request: req}, nil
	})
	for range 2 {
		b.fails(apply.Transient, "cannot use the API server", stays)
		require.True(t, b.recorded("ConfigMap/$NS/dropped"))
	}
	b.as(b.user)
	b.sync(stays)
	b.gone("ConfigMap/$NS/dropped")
}

func TestAnIncompleteInventoryIsCompletedWithWhatIsReallyOurs(t *testing.T) {
	b := newBench(t)
	once := job("once", "ttlSecondsAfterFinished: 0,")
	b.sync(stays, once, service("leftover", "clusterIP: None"))
	b.remove("Job/$NS/once")
	b.create("{apiVersion: v1, kind: Secret, metadata: {name: copy, namespace: $NS, labels: {tender/bundle: $NS}, annotations: {config.k8s.io/owning-inventory: site/$NS}}}")
	b.Inventory = slices.DeleteFunc(b.Inventory, func(e apply.Entry) bool { return !e.RunOnce })
	lost := b.Inventory
	b.Incomplete, b.Mode = true, apply.Repair
	b.sync(stays, once)
	b.holds(1)
	require.Len(t, b.Inventory, 3)
	require.False(t, slices.ContainsFunc(b.writes()[3:], func(w string) bool { return w == "patch once" || strings.HasPrefix(w, "delete") }))

	b.Inventory, b.Incomplete = lost, true
	b.delete(apply.DeleteOptions{})
	b.alive("Service/$NS/leftover")
	b.delete(apply.DeleteOptions{All: true})
	b.gone("Service/$NS/leftover")
	b.alive("Secret/$NS/copy")
}

func TestALostInventoryIsFoundWithRightsInOneNamespace(t *testing.T) {
	b := newBench(t)
	b.sync(stays, service("leftover", "clusterIP: None"))
	b.as(cluster.NewLimited())
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: deployer, namespace: $NS}, "
	b.create(rbac + "kind: Role, rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]}")
	b.create(rbac + "kind: RoleBinding, roleRef: {kind: Role, name: deployer}, subjects: [{kind: User, name: " + b.user.Name + "}]}")
	b.Inventory, b.Incomplete = nil, true
	b.eventually(func() error { return b.try(stays) })
	require.True(t, b.recorded("Service/$NS/leftover"))
}

func TestARepairThatWasNeverRecordedOrphansNothing(t *testing.T) {
	b := newBench(t)
	b.sync(stays, configMap("dropped", "1"))
	onDisk := b.Inventory
	b.remove("ConfigMap/$NS/dropped")
	b.sync(stays, configMap("dropped", "1"))
	b.Inventory = onDisk
	b.sync(stays)
	b.holds(1)
	b.alive("ConfigMap/$NS/dropped")
}

func TestAnInventoryStaysIncompleteWhileAKindDoesNotAnswer(t *testing.T) {
	b := newBench(t)
	b.sync(stays, service("leftover", "clusterIP: None"))
	b.intercept(func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		if !strings.HasSuffix(req.URL.Path, "/services") {
			return next.RoundTrip(req)
		}
		return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody, Request: req}, nil
	})
	b.Inventory = nil
	b.sync(stays)
	require.True(t, b.Incomplete)
	b.as(b.user)
	b.sync(stays)
	require.True(t, b.recorded("Service/$NS/leftover"))
}

func TestARepairAppliesNothingThatAnUnfinishedSyncHasNotWritten(t *testing.T) {
	b := newBench(t)
	documents := func(value string) []string {
		const later = "argocd.argoproj.io/sync-wave: '5'"
		return []string{
			configMap("first", value), annotated(configMap("later", value), later),
			annotated(configMap("once", value), later+", kustomize.toolkit.fluxcd.io/ssa: IfNotPresent"),
		}
	}
	b.sync(documents("1")...)
	b.Mode, b.Timeout = apply.Update, 100*time.Millisecond
	b.fails(apply.Failed, "not healthy", append(documents("2"), deployment("app", "", ""))...)
	var ids []apply.ID
	for _, name := range []string{"first", "later", "once"} {
		b.remove("ConfigMap/$NS/" + name)
		ids = append(ids, apply.ID{Kind: "ConfigMap", Namespace: b.ns, Name: name})
	}
	_, err := b.engine.Repair(t.Context(), b.Request, ids)
	require.NoError(t, err)
	b.alive("ConfigMap/$NS/first")
	b.gone("ConfigMap/$NS/later", "ConfigMap/$NS/once")
}
