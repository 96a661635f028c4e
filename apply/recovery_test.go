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
	"github.com/tender-edge/tender/internal/base/problem"
)

func TestANotFoundFromAStartingServerRemovesNoEntry(t *testing.T) {
	b := newTestBundle(t)
	b.sync(stays, configMap("dropped", "1"))
	var starting atomic.Bool
	b.intercept(func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		// The server restarts just after the discovery that pruning begins with.
		if b.Inventory[len(b.Inventory)-1].RunningCount > 0 && strings.Contains(req.URL.Path, "/configmaps") {
			starting.Store(true)
		}
		if !starting.Load() {
			return next.RoundTrip(req)
		}
		code := http.StatusNotFound
		if req.URL.Path == "/readyz" {
			code = http.StatusInternalServerError
		}
		return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader("not yet")), Request: req}, nil
	})
	for range 2 {
		b.syncFailsWithCode(apply.Transient, problem.ClusterUnreachable, stays)
		require.True(t, b.isRecorded("ConfigMap/$NS/dropped"))
	}
	b.useUser(b.user)
	b.sync(stays)
	b.requireGone("ConfigMap/$NS/dropped")
}

func TestAnIncompleteInventoryIsCompletedWithWhatIsReallyOurs(t *testing.T) {
	b := newTestBundle(t)
	once := job("once", "ttlSecondsAfterFinished: 0,")
	b.sync(stays, once, service("leftover", "clusterIP: None"))
	b.remove("Job/$NS/once")
	b.create("{apiVersion: v1, kind: Secret, metadata: {name: copy, namespace: $NS, labels: {tender/bundle: $NS}, " +
		"annotations: {config.k8s.io/owning-inventory: site/$NS}}}")
	b.Inventory = slices.DeleteFunc(b.Inventory, func(e apply.Entry) bool { return !e.RunOnce })
	lost := b.Inventory
	b.Incomplete = true
	b.Mode = apply.Repair
	b.sync(stays, once)
	b.requireHeld(1)
	require.Len(t, b.Inventory, 3)
	require.False(t, slices.ContainsFunc(b.writes()[3:],
		func(w string) bool { return w == "patch once" || strings.HasPrefix(w, "delete") }))

	b.Inventory = lost
	b.Incomplete = true
	b.delete(apply.DeleteOptions{})
	b.requireExists("Service/$NS/leftover")
	b.delete(apply.DeleteOptions{All: true})
	b.requireGone("Service/$NS/leftover")
	b.requireExists("Secret/$NS/copy")
}

func TestALostInventoryIsFoundWithRightsInOneNamespace(t *testing.T) {
	b := newTestBundle(t)
	b.sync(stays, service("leftover", "clusterIP: None"))
	b.useUser(cluster.NewLimited())
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: deployer, namespace: $NS}, "
	b.create(rbac + "kind: Role, rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]}")
	b.create(rbac + "kind: RoleBinding, roleRef: {kind: Role, name: deployer}, " +
		"subjects: [{kind: User, name: " + b.user.Name + "}]}")
	b.Inventory = nil
	b.Incomplete = true
	b.eventually(func() error { return b.trySync(stays) })
	require.True(t, b.isRecorded("Service/$NS/leftover"))
}

func TestARepairThatWasNeverRecordedOrphansNothing(t *testing.T) {
	b := newTestBundle(t)
	b.sync(stays, configMap("dropped", "1"))
	onDisk := b.Inventory
	b.remove("ConfigMap/$NS/dropped")
	b.sync(stays, configMap("dropped", "1"))
	b.Inventory = onDisk
	b.sync(stays)
	b.requireHeld(1)
	b.requireExists("ConfigMap/$NS/dropped")
}

func TestAnInventoryStaysIncompleteWhileAKindDoesNotAnswer(t *testing.T) {
	b := newTestBundle(t)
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
	b.useUser(b.user)
	b.sync(stays)
	require.True(t, b.isRecorded("Service/$NS/leftover"))
}

func TestARepairAppliesNothingThatAnUnfinishedSyncHasNotWritten(t *testing.T) {
	b := newTestBundle(t)
	documents := func(value string) []string {
		const later = "argocd.argoproj.io/sync-wave: '5'"
		return []string{
			configMap("first", value), annotated(configMap("later", value), later),
			annotated(configMap("once", value), later+", kustomize.toolkit.fluxcd.io/ssa: IfNotPresent"),
		}
	}
	b.sync(documents("1")...)
	b.Mode = apply.Update
	b.Timeout = 100 * time.Millisecond
	b.syncFailsWithCode(apply.Failed, problem.Unhealthy, append(documents("2"), deployment("app", "", ""))...)
	var ids []apply.ID
	for _, name := range []string{"first", "later", "once"} {
		b.remove("ConfigMap/$NS/" + name)
		ids = append(ids, apply.ID{Kind: "ConfigMap", Namespace: b.ns, Name: name})
	}
	_, err := b.engine.Repair(t.Context(), b.Request, ids)
	require.NoError(t, err)
	b.requireExists("ConfigMap/$NS/first")
	b.requireGone("ConfigMap/$NS/later", "ConfigMap/$NS/once")
}
