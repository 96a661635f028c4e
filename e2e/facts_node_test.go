package e2e

import (
	"fmt"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/testenv"
)

func TestFactsInAPodAndUnderSystemd(t *testing.T) {
	testenv.Need(t, testenv.RealNode)
	t.Parallel()
	c := ownCluster(t)
	node := ownNode(t, c, registry)
	f := newTestFleet(t, c, registry)
	// prepare gives a host the binary, and a config that only sends reports.
	prepare := func(b *box, on host) {
		b.host = on
		b.upload(binary, "/var/lib/facts/tender")
		b.uploadKubeconfig(b.user, "/var/lib/facts/kubeconfig")
		config := fmt.Sprintf("{site: %s, kubeconfig: kubeconfig, report: {url: %q}}", b.name, f.reports)
		b.sh(0, "echo '"+config+"' >/var/lib/facts/config.yaml")
	}
	factsOf := func(b *box) report.Facts {
		f.awaitCondition(b.name, overview.OK)
		facts := f.sentReport(b.name).Facts
		require.Equal(t, runtime.GOARCH, facts.Architecture)
		require.Regexp(t, `^containerd://\d`, facts.Runtime)
		require.Equal(t, 1, *facts.NodesReady)
		require.Positive(t, *facts.DiskFree)
		require.Positive(t, *facts.MemoryFree)
		require.NotEmpty(t, facts.OS)
		return facts
	}

	inPod := newBox(t, c, registry, "")
	prepare(inPod, node)
	require.NoError(t, f.objects.Create(t.Context(), "admin", fmt.Sprintf(`{apiVersion: v1, kind: Pod,
  metadata: {name: tender, namespace: default}, spec: {hostNetwork: true, automountServiceAccountToken: false,
  volumes: [{name: files, hostPath: {path: /var/lib/facts}}],
  containers: [{name: tender, image: %q,
    command: [/var/lib/facts/tender, run, --config, /var/lib/facts/config.yaml],
    securityContext: {capabilities: {drop: [ALL]}}, volumeMounts: [{name: files, mountPath: /var/lib/facts}]}]}}`,
		node.Image)))
	require.Equal(t, f.value("Node/node", "status", "nodeInfo", "osImage"), factsOf(inPod).OS)

	m := testenv.NewMachine(t.TempDir())
	t.Cleanup(func() { require.NoError(t, m.Stop()) })
	require.NoError(t, m.Boot())
	require.NoError(t, m.Connect(c.Address()))
	require.NoError(t, m.Connect(registry.Host))
	service := newBox(t, c, registry, "")
	prepare(service, m)
	service.upload(filepath.Join(testenv.Root(), "systemd/tender.service"), "/etc/systemd/system/tender.service")
	service.sh(0, "ln -s /var/lib/facts/tender /usr/bin; ln -s /var/lib/facts /etc/tender; systemctl start tender")
	factsOf(service)
}
