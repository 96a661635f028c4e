package facts

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/fleet/report"
)

func TestOfCluster(t *testing.T) {
	cluster := apply.Description{Version: "v1.33.1", HasNodes: true, Nodes: []apply.NodeInfo{
		{Name: "a", BootID: "1", OSImage: "A", Architecture: "amd64", ContainerRuntimeVersion: "a://1"},
		{Name: "b", BootID: "2", OSImage: "B", Architecture: "arm64", ContainerRuntimeVersion: "b://2", IsReady: true},
	}}
	onB := report.Facts{
		Kubernetes: "v1.33.1", Runtime: "b://2", OS: "B", Architecture: "arm64", Nodes: new(2), NodesReady: new(1),
	}
	for name, c := range map[string]struct {
		answer     apply.Description
		own        machine
		last, want report.Facts
	}{
		"the boot ID finds the node": {answer: cluster, own: machine{boot: "2", hostname: "a"}, want: onB},
		"the name finds the node":    {answer: cluster, own: machine{boot: "3", hostname: "B"}, want: onB},
		"this machine is no node": {answer: cluster, own: machine{hostname: "c"}, last: onB, want: report.Facts{
			Kubernetes: "v1.33.1", Runtime: "a://1", Nodes: new(2), NodesReady: new(1),
		}},
		"no nodes": {answer: apply.Description{HasNodes: true}, want: report.Facts{Nodes: new(0), NodesReady: new(0)}},
		"the cluster is down": {
			last: onB, want: report.Facts{Kubernetes: "v1.33.1", Runtime: "b://2", OS: "B", Architecture: "arm64"},
		},
	} {
		assert.Equal(t, c.want, ofCluster(c.answer, c.own, c.last), name)
	}
}

func TestTheMachinesFiles(t *testing.T) {
	assert.Equal(t, "Debian 13 (trixie)", osName("NAME=\"Debian\"\nPRETTY_NAME=\"Debian 13 (trixie)\"\n"))
	assert.Empty(t, osName(""))
	assert.Equal(t, new(int64(2048)), availableMemory("MemFree:   1 kB\nMemAvailable:      2 kB\n"))
	assert.Nil(t, availableMemory("MemFree:   1 kB\n"))
}

func TestAPodDoesNotReportItsImagesOS(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	own := readMachine(t.TempDir())
	assert.Empty(t, own.complete(report.Facts{}).OS)
	assert.Equal(t, "ShopOS", own.complete(report.Facts{OS: "ShopOS"}).OS)
}
