package apply_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/evidence"
	"github.com/tender-edge/tender/internal/base/problem"
)

const podExits = `phase: Running, containerStatuses: [{name: main, image: app, imageID: "", ready: false,
  restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}},
  lastState: {terminated: {exitCode: 3, message: "last words: hunter2 correct-horse battery-staple"}}}]`

// brokenKubelet answers the requests for logs, and leaves the others to the real API server.
type brokenKubelet struct {
	next http.RoundTripper
	log  func(*http.Request) (io.Reader, error)
}

func (k brokenKubelet) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.URL.Path, "/log") {
		return k.next.RoundTrip(r)
	}
	log, err := k.log(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(log)}, nil
}

type endlessLine struct{}

func (endlessLine) Read(into []byte) (int, error) { return copy(into, strings.Repeat("x", 512)), nil }

// crash syncs a Deployment whose pod is in a crash loop, and checks what holds however the log is read.
func (b *testBundle) crash() *apply.Evidence {
	b.Wait = true
	b.GatherEvidence = true
	b.Timeout = time.Hour
	b.Secrets = []string{"hunter2"}
	b.afterWrite(appAt, func() {
		b.startApp("")
		b.addPod("a", appSetAt, "", podExits)
	})
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: login},
  stringData: {a: "correct-horse\n", short: words}, data: {b: YmF0dGVyeS1zdGFwbGU=}}`
	problems := b.syncFailsWithCode(apply.Failed, problem.Unhealthy, secret, deployment("app", "", ""))
	require.NotContains(b, fmt.Sprint(problems, b.result.Objects, b.result.Unhealthy), "last words")
	require.Len(b, b.result.Evidence.Containers, 1)
	require.Equal(b, "last words: *** *** ***", b.result.Evidence.Containers[0].Message)
	return b.result.Evidence
}

func TestEvidenceFromABrokenKubelet(t *testing.T) {
	const removed = "unable to retrieve container logs for containerd://1"
	for name, c := range map[string]struct {
		log   func(*http.Request) (io.Reader, error)
		cause evidence.Cause
		lines int
	}{
		"no answer": {func(r *http.Request) (io.Reader, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}, evidence.Unavailable, 0},
		"a line with no end": {
			func(*http.Request) (io.Reader, error) { return endlessLine{}, nil }, evidence.OverLimit, 1,
		},
		"a removed container": {
			func(*http.Request) (io.Reader, error) { return strings.NewReader(removed), nil }, evidence.Gone, 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBundle(t)
			config := b.user.Config()
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return brokenKubelet{next, c.log} })
			var err error
			b.engine, err = apply.New(config)
			require.NoError(t, err)
			found := b.crash()
			require.Equal(t, c.cause, found.Containers[0].LogGap.Cause)
			require.Len(t, found.Containers[0].Log, c.lines)
			require.Empty(t, found.Gaps)
		})
	}
}

func TestEvidenceSaysWhatTheAccountMayNotRead(t *testing.T) {
	b := newTestBundle(t)
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: deployer, namespace: $NS}, "
	b.As = cluster.NewLimited().Name
	b.create(rbac + "kind: Role, " +
		"rules: [{apiGroups: ['*'], resources: [deployments, replicasets, pods, secrets], verbs: ['*']}]}")
	b.create(rbac + "kind: RoleBinding, roleRef: {kind: Role, name: deployer}, " +
		"subjects: [{kind: User, name: " + b.As + "}]}")
	b.DryRun = apply.ServerDryRun
	b.eventually(func() error { return b.trySync(deployment("app", "", "")) })
	b.DryRun = apply.NoDryRun

	found := b.crash()
	require.Equal(t, evidence.Forbidden, found.Containers[0].LogGap.Cause)
	require.Len(t, found.Gaps, 1)
	require.Equal(t, evidence.Forbidden, found.Gaps[0].Cause)
}
