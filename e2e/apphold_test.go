package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

const leaseKind = "Lease.coordination.k8s.io"

// takeLease creates a Lease for a bundle, as a holder whose clock is ahead by skew would.
func (b *box) takeLease(namespace, name, bundle string, seconds int, skew time.Duration) {
	b.Helper()
	document := fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease,
  metadata: {namespace: %s, name: %s, labels: {tender/hold: %s}},
  spec: {holderIdentity: %[2]s, leaseDurationSeconds: %[4]d, renewTime: %q}}`,
		namespace, name, bundle, seconds, microTime(time.Now().Add(skew)))
	require.NoError(b, b.objects.Create(b.Context(), "till", b.expand(document)))
}

func microTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }

func (b *box) awaitHolder(bundle, holder string) (found status.Bundle) {
	b.Helper()
	b.eventually(func() error {
		site, err := status.Only(b.site(), bundle)
		if err != nil {
			return err
		}
		found = site.Bundles[0]
		if found.Waiting == nil {
			return fmt.Errorf("the bundle is %s: %v", found.State, found.Problems)
		}
		return errors.Join(is("the state", found.State, policy.Waiting),
			is("the cause", found.Waiting.For, policy.ForApp), is("the holder", found.Waiting.Holder, holder))
	})
	return found
}

func (b *box) leaseRequests() (count int) {
	requests, err := b.user.Requests()
	require.NoError(b, err)
	for _, r := range requests {
		if strings.Contains(r.URI, "tender%2Fhold") {
			count++
		}
	}
	return count
}

func TestAnAppHoldDelaysOnlyANewRevision(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	require.NoError(t, b.objects.Create(t.Context(), "till",
		b.expand("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")))
	b.takeLease("$NS", "till-1", "$NS", 3600, 0)
	b.push("1", configMap("prices", "1"))
	b.start()
	b.await(policy.Synced, "1")
	b.run(0, "sync")
	require.Zero(t, b.leaseRequests(), "neither a first install nor a resync reads Leases")

	b.push("2", configMap("prices", "2"))
	writes := b.writes()
	b.run(0, "sync", "--now")
	require.Equal(t, b.name+"/till-1", b.awaitHolder(b.name, "till-1").Waiting.Lease)
	require.Contains(t, b.run(0, "status", "--check"), "till-1")
	require.Equal(t, writes, b.writes())
	require.Len(t, b.history(), 1)

	b.remove("ConfigMap/$NS/prices")
	b.awaitObject("ConfigMap/$NS/prices", true)
	require.Equal(t, "1", b.value("ConfigMap/$NS/prices", "data", "v"), "drift is repaired to the running revision")

	b.takeLease("$NS", "other-bundle", "kiosk", 3600, 0)
	b.takeLease("default", b.name, "$NS", 3600, 0)
	b.remove(leaseKind + "/$NS/till-1")
	require.Empty(t, b.await(policy.Synced, "2").Problems)

	b.takeLease("$NS", "till-1", "$NS", 3600, 0)
	b.run(0, "rollback", b.name)
	require.Equal(t, "1", b.value("ConfigMap/$NS/prices", "data", "v"))
}

func TestALeaseHoldsWhileItIsRenewedWhateverTheHoldersClockSays(t *testing.T) {
	t.Parallel()
	for name, skew := range map[string]time.Duration{"behind": -24 * time.Hour, "ahead": 24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t, cluster, registry, "")
			b.push("1", configMap("prices", "1"))
			b.run(0, "run", "--once")
			b.push("2", configMap("prices", "2"))
			const seconds = 8
			b.takeLease("$NS", "till-1", "$NS", seconds, skew)
			takenAt := time.Now()
			b.start()
			b.eventually(func() error {
				patch := fmt.Sprintf("spec: {renewTime: %q}", microTime(time.Now().Add(skew)))
				require.NoError(t, b.objects.Patch(t.Context(), "till", b.expand(leaseKind+"/$NS/till-1"), patch))
				return is("past the first expiry", time.Since(takenAt) > (seconds+4)*time.Second, true)
			})
			b.awaitHolder(b.name, "till-1")
			require.Empty(t, b.await(policy.Synced, "2").Problems, "the Lease expires")
		})
	}
}

func TestMaxAppHoldOutlastsARestartAndANewHolder(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "maxAppHold: 1h")
	b.push("1", configMap("prices", "1"))
	b.run(0, "run", "--once")
	b.takeLease("$NS", "till-1", "$NS", 3600, 0)
	b.push("2", configMap("prices", "2"))
	b.start()
	until := b.awaitHolder(b.name, "till-1").Waiting.Until
	require.WithinDuration(t, time.Now().Add(time.Hour), until, 3*time.Minute)

	b.takeLease("$NS", "till-2", "$NS", 3600, 0)
	b.remove(leaseKind + "/$NS/till-1")
	b.awaitHolder(b.name, "till-2")
	b.daemon.Stop(os.Kill)
	b.push("3", configMap("prices", "3"))
	b.start()
	b.run(0, "sync")
	require.Equal(t, until, b.awaitHolder(b.name, "till-2").Waiting.Until)

	b.configure("maxAppHold: 1s")
	require.Equal(t, []string{problem.AppHoldIgnored}, codesOf(b.await(policy.Synced, "3").Problems))
	b.run(0, "status", "--check")
}

func TestAnAccountThatMayNotListLeasesStillUpdates(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	b.user = cluster.NewLimited()
	b.configure("createNamespace: false")
	for _, document := range []string{
		"{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tender, namespace: $NS},
  rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tender, namespace: $NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tender},
  subjects: [{kind: User, name: ` + b.user.Name + `}]}`,
	} {
		require.NoError(t, b.objects.Create(t.Context(), "admin", b.expand(document)))
	}
	b.push("1", configMap("prices", "1"))
	b.start()
	b.await(policy.Synced, "1")
	b.push("2", configMap("prices", "2"))
	b.run(0, "sync")
	require.Contains(t, codesOf(b.await(policy.Synced, "2").Problems), problem.AppHoldIgnored)

	b.configure("createNamespace: false, maxAppHold: 0")
	requests := b.leaseRequests()
	b.push("3", configMap("prices", "3"))
	b.run(0, "sync")
	require.NotContains(t, codesOf(b.await(policy.Synced, "3").Problems), problem.AppHoldIgnored)
	require.Equal(t, requests, b.leaseRequests())
}

func TestAnAppHoldIsNoFailureOfARolloutAndUrgentPassesIt(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("prices", "1"))
	f.release("2.0.0", configMap("prices", "2"))
	f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	b := f.newSite("", "")
	b.once(0)
	b.takeLease("$NS", "till-1", "pos", 3600, 0)
	const rollout = `bundles: [{name: pos, url: "$APP:1.0.0", maxAppHold: 2h, rollout: {url: "$APP:2.0.0", percent: 100`
	f.publish(rollout + "}}]")
	waiting := b.once(0).Bundles[0].Waiting
	require.Equal(t, policy.ForApp, waiting.For)
	require.WithinDuration(t, time.Now().Add(2*time.Hour), waiting.Until, 3*time.Minute)
	f.awaitCondition(b.name, overview.OK)
	require.Contains(t, f.runChannel(0, "advance", "-o", "json"), `"outcome": "waiting"`)

	f.publish(rollout + ", urgent: true}}]")
	require.Equal(t, "2.0.0", b.once(0).Bundles[0].Running.Version)
}

func TestAnAppHoldDelaysARemoval(t *testing.T) {
	t.Parallel()
	for name, successor := range map[string]string{"alone": "", "with a successor": `{name: till, url: "$APP:2.0.0",
  signedName: pos}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newTestFleet(t, cluster, registry)
			f.release("1.0.0", configMap("prices", "1"), configMap("old", "1"))
			f.release("2.0.0", configMap("prices", "2"))
			f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
			b := f.newSite("", "")
			b.start()
			b.awaitObject("ConfigMap/$NS/old", true)
			b.await(policy.Synced, "1.0.0")
			b.takeLease("$NS", "till-1", "pos", 3600, 0)

			f.publish("bundles: [{name: pos, remove: true}, " + successor + "]")
			b.awaitHolder("pos", "till-1")
			b.run(0, "sync")
			require.Equal(t, "1", b.value("ConfigMap/$NS/prices", "data", "v"))
			require.NotEmpty(t, b.uid("ConfigMap/$NS/old"))

			b.remove(leaseKind + "/$NS/till-1")
			b.awaitObject("ConfigMap/$NS/old", false)
			if successor != "" {
				require.Equal(t, "2", b.value("ConfigMap/$NS/prices", "data", "v"))
			}
		})
	}
}

func TestAnAppHoldDelaysTheRemovalOfAnOrphan(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("prices", "1"))
	f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	b := f.newSite("", "")
	b.once(0)
	f.publish("bundles: []")
	require.Equal(t, policy.Orphaned, b.once(0).Bundles[0].State)
	b.takeLease("$NS", "till-1", "pos", 3600, 0)
	f.publish("bundles: [{name: pos, remove: true}]")
	require.Equal(t, "till-1", b.once(0).Bundles[0].Waiting.Holder)
	require.NotEmpty(t, b.uid("ConfigMap/$NS/prices"))
	b.remove(leaseKind + "/$NS/till-1")
	require.Empty(t, b.once(0).Bundles)
	require.Empty(t, b.uid("ConfigMap/$NS/prices"))
}

// The till's script runs on this machine, with the token of the example's ServiceAccount.
func TestTheExampleTillHoldsDuringASale(t *testing.T) {
	testenv.Need(t, testenv.OnPath("curl"))
	t.Parallel()
	b := newBox(t, cluster, registry, "wait: false")
	example := filepath.Join(testenv.Root(), "examples/app-hold/bundle")
	b.run(0, "push", example, b.url, "--key", privateKey, "--version", "1")
	b.start()
	b.await(policy.Synced, "1")

	admin, err := cluster.Admin().Kubeconfig()
	require.NoError(t, err)
	token := exitsWith(t, 0, exec.Command(testenv.NeedProgram(t, "kubectl"),
		"--kubeconfig", admin, "--cache-dir", b.path("cache"), "-n", b.name, "create", "token", "till"))
	for name, text := range map[string]string{
		"token": token, "namespace": b.name, "ca.crt": contents(t, cluster.Admin().Config().CAFile),
		"till.sh": b.value("ConfigMap/$NS/till", "data", "till.sh"), "sale": "",
	} {
		require.NoError(t, os.WriteFile(b.path(name), []byte(text), 0o600))
	}
	host, port, err := net.SplitHostPort(cluster.Address())
	require.NoError(t, err)
	script := exec.Command("sh", b.path("till.sh"))
	script.Env = []string{
		"PATH=" + os.Getenv("PATH"), "ACCOUNT=" + b.dir, "SALE=" + b.path("sale"), "POD=till-1", "BUNDLE=" + b.name,
		"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port,
	}
	till, err := testenv.Start(script, b.path("till.log"))
	require.NoError(t, err)
	defer till.Stop(syscall.SIGTERM)
	b.eventually(func() error { return is("a Lease after\n"+till.Log(), b.uid(leaseKind+"/$NS/till-1") != "", true) })

	b.run(0, "push", example, b.url, "--key", privateKey, "--version", "2")
	b.run(0, "sync")
	b.awaitHolder(b.name, "till-1")
	require.NoError(t, os.Remove(b.path("sale")))
	b.await(policy.Synced, "2")
	require.Empty(t, b.uid(leaseKind+"/$NS/till-1"))
}
