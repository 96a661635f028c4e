package apply

import (
	"context"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// NodeInfo is what a node's kubelet says about its machine.
type NodeInfo = kube.NodeInfo

// Description is what a cluster says about itself.
type Description struct {
	// Version is the API server's version, or "" if it is unknown.
	Version string
	// HasNodes says that the nodes could be listed. A cluster may have none.
	HasNodes bool
	Nodes    []NodeInfo
}

// Describe asks the cluster about itself, with two requests. It leaves out what it cannot read.
func (e *Engine) Describe(ctx context.Context) (d Description) {
	version, err := e.conn.client.Version(ctx)
	if kube.Classify(err) == kube.Down {
		return d
	}
	d.Version = version
	if nodes, err := e.conn.client.NodeInfos(ctx); err == nil {
		d.HasNodes = true
		d.Nodes = nodes
	}
	return d
}
