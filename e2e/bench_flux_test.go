package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

const (
	fluxSource = "OCIRepository.source.toolkit.fluxcd.io/default/bench"
	fluxApply  = "Kustomization.kustomize.toolkit.fluxcd.io/default/bench"
)

// benchFlux runs the two controllers in dir, which also holds their CRDs as *.yaml.
// They have their default flags, except for loopback addresses and the storage path.
func benchFlux(t trial, dir string) {
	kubeconfig, err := t.user.Kubeconfig()
	require.NoError(t, err)
	shell(t, dir, `"$1" --kubeconfig "$2" apply --server-side -f . &&
		"$1" --kubeconfig "$2" wait --for condition=established crd --all`, testenv.NeedProgram(t, "kubectl"),
		kubeconfig)
	address := func() string {
		free, err := testenv.FreeAddress()
		require.NoError(t, err)
		return free
	}
	var pids []int
	storage := address()
	for name, flags := range map[string][]string{
		"source-controller": {"--storage-path", t.TempDir(), "--storage-addr", storage, "--storage-adv-addr",
			storage},
		"kustomize-controller": nil,
	} {
		cmd := exec.Command(filepath.Join(dir, name),
			append(flags, "--metrics-addr", address(), "--health-addr", address())...)
		// A proxy at a closed loopback port keeps it from asking Sigstore's public services.
		cmd.Env = []string{
			"KUBECONFIG=" + kubeconfig, "HOME=" + t.dir, "TMPDIR=" + t.dir, "HTTPS_PROXY=http://127.0.0.1:1",
		}
		process, err := testenv.Start(cmd, t.path(name+".log"))
		require.NoError(t, err)
		defer process.Stop(os.Kill)
		pids = append(pids, process.PID())
	}
	create := func(document string) { require.NoError(t, t.objects.Create(t.Context(), "bench", document)) }
	ask := func(id string) string {
		token := fmt.Sprint("t", time.Now().UnixNano())
		require.NoError(t, t.objects.Patch(t.Context(), "bench", id,
			"{metadata: {annotations: {reconcile.fluxcd.io/requestedAt: "+token+"}}}"))
		return token
	}
	revision := func() string { return t.value(fluxApply, "status", "lastAppliedRevision") }

	t.push("1", t.load.documents()...)
	create(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: default}, "+
		"stringData: {cosign.pub: %q}}", contents(t, publicKey)))
	create(fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository,
  metadata: {name: bench, namespace: default},
  spec: {interval: 1h, url: %q, ref: {tag: stable}, insecure: true,
  verify: {provider: cosign, secretRef: {name: keys}}}}`, strings.TrimSuffix(t.url, ":stable")))
	t.eventually(func() error {
		return is("pulled, by "+t.value(fluxSource, "status"),
			strings.Contains(t.value(fluxSource, "status", "artifact"), "sha256:"), true)
	})
	t.awaitQuiet()
	t.step(firstTime, firstRequests, func() {
		create(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization,
  metadata: {name: bench, namespace: default},
  spec: {interval: 1h, prune: true, sourceRef: {kind: OCIRepository, name: bench}}}`)
		t.eventuallyFast(func() bool { return strings.Contains(revision(), "sha256:") })
	})
	t.rest(pids...)

	t.load.revision++
	t.push("2", t.load.documents()...)
	first := revision()
	t.step(changeTime, changeRequests, func() {
		ask(fluxSource)
		t.eventuallyFast(func() bool { return revision() != first })
	})
	before, token := t.requests(), ask(fluxApply)
	t.eventuallyFast(func() bool {
		return t.value(fluxApply, "status", "lastHandledReconcileAt") == token &&
			!strings.Contains(t.value(fluxApply, "status", "conditions"), "Reconciling")
	})
	t.record(sameRequests, float64(t.awaitQuiet()-before))
	t.record(peak, memory(t, "VmHWM", pids...))
	t.recordSize(filepath.Join(dir, "source-controller"), filepath.Join(dir, "kustomize-controller"))
}
