package diff

import (
	"context"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/reconcile"
	"github.com/tender-edge/tender/agent/internal/request"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/site/status"
)

// AddTrees adds to a status each configured bundle's objects, as the cluster has them now.
// An error becomes a problem of that bundle, since the rest of the status is worth having without its tree.
func AddTrees(ctx context.Context, parts reconcile.Parts, site *status.Site) {
	for i := range site.Bundles {
		shown := &site.Bundles[i]
		b := parts.Site.Current().Bundle(shown.Name)
		if b == nil {
			continue
		}
		err := fault.Recover(b.Log, func() (err error) {
			shown.Tree, err = readTree(ctx, parts, b)
			return err
		})
		for _, p := range fault.Shown(err) {
			shown.AddProblem(p)
		}
	}
}

func readTree(ctx context.Context, parts reconcile.Parts, b *view.Bundle) ([]status.Node, error) {
	base, err := request.Builder{Env: parts.Env, Site: parts.Site, Bundle: b.Bundle}.Base()
	if err != nil || len(base.Inventory) == 0 {
		return nil, err
	}
	engine, err := parts.Clusters.ConnectBundle(ctx, parts.Site.Current(), b.Bundle)
	if err != nil {
		return nil, err
	}
	objects, err := engine.Objects(ctx, base)
	if err == nil {
		objects, err = engine.Children(ctx, base, objects)
	}
	return nodesOf(objects), err
}

func nodesOf(objects []apply.Object) (nodes []status.Node) {
	for _, o := range objects {
		nodes = append(nodes, status.Node{
			Object: o.ID.String(), Health: o.Health, Message: o.Reason, Children: nodesOf(o.Children),
		})
	}
	return nodes
}
