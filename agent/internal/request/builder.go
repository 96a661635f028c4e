// Package request builds what a bundle asks of the engine, from its settings, its state and its inventory.
package request

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/agent/internal/content"
	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/site/policy"
)

// Builder builds the requests of one bundle. It has no state of its own.
type Builder struct {
	Env    *env.Env
	Site   *view.Holder
	Bundle *state.Bundle
}

// Base returns what every call to the engine has in common.
func (b Builder) Base() (apply.Request, error) {
	s := b.Bundle.Settings()
	current := b.Bundle.State()
	inventory, err := state.Inventory(b.Env.Store, b.Bundle.Name)
	return apply.Request{
		Owner: b.Bundle.Owner(), As: s.User(), CreateNamespace: s.CreateNamespace, Policy: s.InventoryPolicy,
		Wait: s.Wait, Timeout: s.Timeout, HealthyFor: s.HealthyFor, HealthChecks: s.HealthChecks,
		Drift: s.Drift, IgnoreFields: s.IgnoreFields,
		Prune: s.Prune, PruneTimeout: s.PruneTimeout, PrunePropagation: s.PrunePropagation, MaxPrune: &s.MaxPrune,
		Inventory: inventory, Incomplete: current.InventoryLost,
		Secrets: b.Bundle.Renders.Secrets(policy.BegunReleases(current)...),
	}, err
}

// AddRelease makes a base request one that syncs a release. It does not say how the sync is recorded.
func (b Builder) AddRelease(ctx context.Context, request *apply.Request, release content.Release, mode apply.Mode) {
	request.Mode = mode
	request.Manifests = release.Manifests
	request.Namespace = release.ID.Namespace
	request.HasImage = b.HasImage
	request.Secrets = slices.Concat(request.Secrets, release.Secrets)
	if mode != apply.Install {
		request.Previous = b.Bundle.State().Good.Receipt
	}
	if release.Metadata.AllowMassPrune {
		request.MaxPrune = &apply.Limit{Max: 100, Percent: true}
	}
	b.markLocalDrops(ctx, release.ID, request.Inventory)
}

// Prefetch returns a request that wants no images, and so deletes the bundle's DaemonSets.
func (b Builder) Prefetch() apply.PrefetchRequest {
	return apply.PrefetchRequest{
		DaemonSets: b.Bundle.State().Images.DaemonSets,
		Save: func(daemonSets []string) error {
			return b.Bundle.Apply(policy.DaemonSetsChanged{DaemonSets: daemonSets})
		},
	}
}
