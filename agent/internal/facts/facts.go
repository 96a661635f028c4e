// Package facts finds out what a report says about the site's machine and its cluster.
package facts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/desired"
)

const (
	// timeout is how long a report waits for the cluster. A report matters most when the cluster is in trouble.
	timeout = 2 * time.Second
	// reuseLimit is how long the retries of one report reuse the cluster's answer.
	reuseLimit = time.Hour
	// maxTextLength bounds the texts that a kubelet may choose.
	maxTextLength = 100
)

// Gatherer gathers the facts for each report. It is for one goroutine.
type Gatherer struct {
	clusters *cluster.Pool

	// last are the facts from the cluster that was asked at askedAt.
	last    report.Facts
	cluster string
	askedAt time.Time
}

// NewGatherer returns a Gatherer. It makes no request.
func NewGatherer(clusters *cluster.Pool) *Gatherer { return &Gatherer{clusters: clusters} }

// Gather returns the facts, except the clock's offset. It never fails: it leaves out what it cannot find out.
// isRetry says that the same report could not be sent before. An offline site retries for weeks, and is idle meanwhile.
func (g *Gatherer) Gather(ctx context.Context, site *desired.Site, isRetry bool) report.Facts {
	own := readMachine(site.Config.StateDir)
	name := site.ClustersInUse()[0].Name
	if name != g.cluster {
		*g = Gatherer{clusters: g.clusters, cluster: name}
	}
	if !isRetry || time.Since(g.askedAt) > reuseLimit {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		g.last = ofCluster(g.clusters.Describe(ctx, site.Config, name), own, g.last)
		g.askedAt = time.Now()
	}
	return own.complete(g.last)
}

// ofCluster returns the facts in a cluster's answer. Versions seldom change, so the last ones stand in for those that
// the answer lacks, and a site stays in its group while its cluster is down. The last counts of nodes would mislead.
func ofCluster(d apply.Description, own machine, last report.Facts) report.Facts {
	facts := report.Facts{Kubernetes: cmp.Or(short(d.Version), last.Kubernetes)}
	if !d.HasNodes {
		facts.Runtime = last.Runtime
		facts.OS = last.OS
		facts.Architecture = last.Architecture
		return facts
	}
	ready := 0
	for _, node := range d.Nodes {
		if node.IsReady {
			ready++
		}
		facts.Runtime = cmp.Or(facts.Runtime, short(node.ContainerRuntimeVersion))
	}
	facts.Nodes = new(len(d.Nodes))
	facts.NodesReady = &ready
	if node := ownNode(d.Nodes, own); node != nil {
		facts.Runtime = short(node.ContainerRuntimeVersion)
		facts.OS = short(node.OSImage)
		facts.Architecture = short(node.Architecture)
	}
	return facts
}

// ownNode returns the node that is this machine, or nil. A node need not have the host's name,
// and it has an old boot ID until its kubelet has started.
func ownNode(nodes []apply.NodeInfo, own machine) *apply.NodeInfo {
	hasBoot := func(node apply.NodeInfo) bool { return own.boot != "" && node.BootID == own.boot }
	hasName := func(node apply.NodeInfo) bool { return strings.EqualFold(node.Name, own.hostname) }
	hasBoth := func(node apply.NodeInfo) bool { return hasBoot(node) && hasName(node) }
	for _, matches := range []func(apply.NodeInfo) bool{hasBoth, hasBoot, hasName} {
		if i := slices.IndexFunc(nodes, matches); i >= 0 {
			return &nodes[i]
		}
	}
	return nil
}

func short(text string) string { return fmt.Sprintf("%.*s", maxTextLength, text) }
