package apply_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/testenv"
)

// timeout stands for a request that gets no answer, among the status codes of faults.
const timeout = 0

// faults stands between an Engine and the real API server, and fails the reads that it picks.
type faults struct {
	next http.RoundTripper

	mu sync.Mutex
	// picks says whether to fail a read. It gets the read's number, from 1.
	picks       func(number int, r *http.Request) bool
	code        int
	reads, hits int
}

// withFaults gives the bundle an Engine for the user whose reads can be made to fail.
func (b *testBundle) withFaults(user testenv.User) *faults {
	f := &faults{}
	config := user.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		f.next = next
		return f
	})
	var err error
	b.user = user
	b.engine, err = apply.New(config)
	require.NoError(b, err)
	return f
}

// fail sets the faults from now on, and returns how many reads have failed since it was last called.
func (f *faults) fail(code int, picks func(int, *http.Request) bool) (hits int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	hits = f.hits
	f.code = code
	f.picks = picks
	f.reads = 0
	f.hits = 0
	return hits
}

func pathEndsIn(suffix string) func(int, *http.Request) bool {
	return func(_ int, r *http.Request) bool { return strings.HasSuffix(r.URL.Path, suffix) }
}

func (f *faults) RoundTrip(r *http.Request) (*http.Response, error) {
	isRead := r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || strings.Contains(r.URL.Path, "selfsubject")
	f.mu.Lock()
	code := f.code
	isHit := false
	if isRead && f.picks != nil {
		f.reads++
		isHit = f.picks(f.reads, r)
	}
	if isHit {
		f.hits++
	}
	f.mu.Unlock()

	switch {
	case !isHit:
		return f.next.RoundTrip(r)
	case code == timeout:
		return nil, context.DeadlineExceeded
	default:
		const format = `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "injected", "code": %d}`
		status := fmt.Sprintf(format, code)
		return &http.Response{
			StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}},
			Body: io.NopCloser(strings.NewReader(status)), Request: r,
		}, nil
	}
}

func (b *testBundle) uids(ids ...string) map[string]string {
	b.Helper()
	b.requireExists(ids...)
	all := map[string]string{}
	for _, id := range ids {
		all[id] = b.value(id, "metadata.uid")
	}
	return all
}

func (b *testBundle) warningCodes(id string) (codes []string) {
	for _, warning := range b.result.Warnings {
		if warning.Object == b.expand(id) {
			codes = append(codes, warning.Code)
		}
	}
	return codes
}

func TestNoFailedReadOfAnUpdateLeadsToAWrongDelete(t *testing.T) {
	t.Parallel()
	for _, code := range []int{http.StatusInternalServerError, http.StatusServiceUnavailable, timeout} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			b := newTestBundle(t)
			user := cluster.NewLimited()
			const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: $NS}, "
			// The update drops all of these, and none of them may go.
			dropped := []string{
				rbac + "kind: ClusterRole, rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]}",
				rbac + "kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: $NS}, " +
					"subjects: [{kind: User, name: " + user.Name + "}]}",
				statefulSet("db", "Delete", ""), claim("own", ""),
			}
			before := slices.Concat(dropped, []string{stays, configMap("changed", "1"), configMap("old", "1")})
			after := []string{stays, configMap("changed", "2"), configMap("new", "1")}
			b.sync(before...)
			b.create(claim("data-db-0", ""))
			wanted := []string{
				"ClusterRole/$NS", "ClusterRoleBinding/$NS", "StatefulSet/$NS/db", "PersistentVolumeClaim/$NS/own",
				"PersistentVolumeClaim/$NS/data-db-0", "ConfigMap/$NS/changed", "ConfigMap/$NS/stays",
			}
			uids := b.uids(wanted...)
			faults := b.withFaults(user)
			b.eventually(func() error { return b.trySync(before...) })

			nth := 1
			for ; ; nth++ {
				faults.fail(code, func(number int, _ *http.Request) bool { return number == nth })
				_ = b.trySync(after...)
				if faults.fail(code, nil) == 0 {
					break
				}
				require.Equal(t, uids, b.uids(wanted...), "read %d", nth)

				b.sync(after...)
				b.requireGone("ConfigMap/$NS/old")
				require.Equal(t, uids, b.uids(wanted...), "after read %d", nth)
				b.sync(before...)
			}
			require.Greater(t, nth, 20, "the update has made too few reads to test anything")
		})
	}
}

func TestARoleStaysWhileABindingOfAnotherOwnerGivesItToTender(t *testing.T) {
	b := newTestBundle(t)
	user := cluster.NewLimited()
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: $NS}, "
	b.sync(stays, rbac+"kind: ClusterRole, rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]}")
	b.create(rbac + "kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: $NS}, " +
		"subjects: [{kind: User, name: " + user.Name + "}]}")
	b.useUser(user)
	b.eventually(func() error { return b.trySync(stays) })
	b.requireAction(apply.Held, "ClusterRole/$NS")
}

func TestAHookWaitsWhileThePodsOfTheOneBeforeCannotBeListed(t *testing.T) {
	b := newTestBundle(t)
	faults := b.withFaults(cluster.NewAgent())
	hook := func(spec string) string { return annotated(job("migrate", spec), "argocd.argoproj.io/hook: PreSync") }
	b.Timeout = 200 * time.Millisecond
	b.syncFails(apply.Failed, "migrate", stays, hook(""))
	b.remove("Job/$NS/migrate")

	faults.fail(http.StatusServiceUnavailable, pathEndsIn("/pods"))
	b.syncFails(apply.Transient, "injected", stays, hook("backoffLimit: 1,"))
	b.requireGone("Job/$NS/migrate")
}

func TestAnInventoryStaysIncompleteWhileAnyNamespaceCannotBeListed(t *testing.T) {
	b := newTestBundle(t)
	user := cluster.NewLimited()
	b.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-2}}")
	for _, namespace := range []string{"$NS", "$NS-2"} {
		const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: all, namespace: %s}, "
		b.create(fmt.Sprintf(rbac, namespace) +
			"kind: Role, rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]}")
		b.create(fmt.Sprintf(rbac, namespace) +
			"kind: RoleBinding, roleRef: {kind: Role, name: all}, subjects: [{kind: User, name: " + user.Name + "}]}")
	}
	faults := b.withFaults(user)
	documents := []string{stays, "{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: $NS-2}}"}
	b.eventually(func() error { return b.trySync(documents...) })

	// The namespaces are listed in any order, so each of them is the first in one of several tries.
	for _, namespace := range slices.Repeat([]string{"$NS", "$NS-2"}, 3) {
		b.Incomplete = true
		faults.fail(http.StatusServiceUnavailable, pathEndsIn(b.expand("/"+namespace+"/secrets")))
		b.sync(documents...)
		require.True(t, b.Incomplete, namespace)
	}
}

func TestAWorkloadIsNotHealthyWhileItsPodsCannotBeListed(t *testing.T) {
	b := newTestBundle(t)
	faults := b.withFaults(cluster.NewAgent())
	b.sync(deployment("app", "", ""))
	b.patch("controller", "Deployment/$NS/app", "{status: {observedGeneration: 1, replicas: 1}}", "status")
	faults.fail(http.StatusInternalServerError, pathEndsIn("/pods"))
	_, err := b.engine.Inspect(b.Context(), b.Request)
	require.True(t, problem.Is(err, problem.ApplyFailed), err)
}

// fixedPeers gives one answer about every object.
type fixedPeers apply.NeedKind

func (fixedPeers) Poll(context.Context) {}

func (p fixedPeers) Needs(context.Context, apply.ID) apply.Need {
	return apply.Need{Kind: apply.NeedKind(p)}
}

func (fixedPeers) Claim(context.Context, string, apply.ID) apply.Claim { return apply.UnknownPeer }

func TestAnUpdateWaitsUnwrittenWhileWhatIsInItsWayMayBeWanted(t *testing.T) {
	b := newTestBundle(t)
	const port = "type: NodePort, ports: [{port: 80, nodePort: 31988}]"
	b.sync(configMap("a", "1"), service("old", port))
	b.Peers = fixedPeers(apply.MaybeNeeded)
	b.writes()
	b.syncFails(apply.Transient, "Service/$NS/old", configMap("a", "2"), service("new", port))
	require.Empty(t, b.writes())

	b.Peers = fixedPeers(apply.NotNeeded)
	b.sync(configMap("a", "2"), service("new", port))
	b.requireGone("Service/$NS/old")
}
