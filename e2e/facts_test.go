package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	client "github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/fleet/report"
)

// sentReport returns a site's report as the registry has it.
func (f *testFleet) sentReport(site string) report.Report {
	f.Helper()
	manifest, isManifest := client.ParseManifest([]byte(f.crane("manifest", f.reports+":"+site)))
	require.True(f, isManifest)
	signed, err := report.Open([]byte(manifest.Annotations[client.NoteAnnotation]))
	require.NoError(f, err)
	return signed.Report
}

func TestReportsCarryFacts(t *testing.T) {
	t.Parallel()
	c := ownCluster(t)
	f := newTestFleet(t, c, registry)
	const node = `{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {conditions: [{type: Ready, status: %q}],
  nodeInfo: {bootID: %q, osImage: %s, architecture: arm64, containerRuntimeVersion: "containerd://%s"}}}`
	for _, document := range []string{
		fmt.Sprintf(node, "a", "False", "another boot", "OtherOS", "1.7.0"),
		fmt.Sprintf(node, "b", "True", clock.Read().Boot, "ShopOS", "2.1.0"),
	} {
		require.NoError(t, f.objects.Create(t.Context(), "kubelet", document))
	}
	f.release("1.0.0", configMap("prices", "1"))
	f.publish(`bundles: [{name: pos, url: "$APP:1.0.0"}]`)
	b := f.newSite("", "")
	b.once(0)
	first := f.sentReport(b.name)
	facts := first.Facts
	require.Regexp(t, `^v1\.\d+`, facts.Kubernetes)
	require.Positive(t, *facts.DiskFree)
	require.Positive(t, *facts.MemoryFree)
	require.InDelta(t, 0, *facts.ClockOffset, 5)
	require.Equal(t, report.Facts{
		Runtime: "containerd://2.1.0", OS: "ShopOS", Architecture: "arm64", Nodes: new(2), NodesReady: new(1),
		Kubernetes: facts.Kubernetes, DiskFree: facts.DiskFree, MemoryFree: facts.MemoryFree,
		ClockOffset: facts.ClockOffset,
	}, facts)

	b.once(0)
	require.Equal(t, first.Sequence, f.sentReport(b.name).Sequence, "facts cause no report")
	requests, err := b.user.Requests()
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(fmt.Sprint(requests), "/api/v1/nodes"), "only a report reads the nodes")

	limited := newBox(t, c, registry, "")
	limited.user = c.NewLimited()
	f.setUp(limited, "", "channels: []")
	limited.once(0)
	facts = f.sentReport(limited.name).Facts
	require.Equal(t, first.Facts.Kubernetes, facts.Kubernetes)
	require.Nil(t, facts.Nodes)

	c.StopServer()
	down := f.newSite("", "channels: []")
	down.once(0)
	facts = f.sentReport(down.name).Facts
	require.Empty(t, facts.Kubernetes)
	require.Nil(t, facts.Nodes)
	require.Equal(t, runtime.GOARCH, facts.Architecture)
	require.Positive(t, *facts.DiskFree)
}
