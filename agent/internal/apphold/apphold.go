// Package apphold asks the cluster whether an app holds its bundle with a Lease, and records the answer.
// Package policy decides what the answer means.
package apphold

import (
	"context"
	"reflect"
	"strings"
	"time"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// timeout keeps a request that hangs from delaying the bundle's repairs, and the other bundles' first writes.
const timeout = 10 * time.Second

// Checker checks the Leases of one cluster.
type Checker struct {
	Env    *env.Env
	Site   *view.Holder
	Engine cluster.Engine
}

// Check reports whether a bundle's release or removal must wait for the app. ready is the release that is about to
// write, or policy.NoRelease. The Leases of the predecessors count as the bundle's own.
// Leases that cannot be read are no error: they are a reason to wait.
func (c Checker) Check(
	ctx context.Context, settings *desired.Bundle, ready store.Release, predecessors ...string,
) (mustWait bool, _ error) {
	name := settings.Name
	before := c.Site.Current().State(name)
	before.AppHold.Predecessors = predecessors
	if !policy.HeedsAppHold(settings, before) {
		return false, c.record(name, policy.AppHoldEnded{})
	}
	bundles := append([]string{name}, predecessors...)
	var inventory []apply.Entry
	for _, bundle := range bundles {
		entries, err := state.Inventory(c.Env.Store, bundle)
		if err != nil {
			return false, err
		}
		inventory = append(inventory, entries...)
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	checked := policy.LeasesChecked{Limit: settings.MaxAppHold, Ready: ready, Predecessors: predecessors}
	checked.Found, checked.Err = c.Engine.Leases(limited, apply.LeaseQuery{
		Namespaces: policy.LeaseNamespaces(settings, inventory), As: settings.User(),
		Selector: policy.AppHoldLabel + " in (" + strings.Join(bundles, ",") + ")",
	})
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	checked.Clock = clock.Read()
	if err := c.record(name, checked); err != nil {
		return false, err
	}
	// The same moment decides both the warning that maxAppHold has passed and the gate.
	snapshot := c.Site.Current().Snapshot(false)
	snapshot.Clock = checked.Clock
	return policy.WaitForApp(snapshot, settings) != nil, nil
}

// ForgetOrphans ends the app holds of the orphans that no channel removes. Nobody reads their Leases, so such a hold
// would go on using up maxAppHold, and a later removal would not wait at all.
func (c Checker) ForgetOrphans() {
	site := c.Site.Current()
	for _, name := range site.Orphans() {
		if site.Desired.Removal(name) == nil {
			_ = c.record(name, policy.AppHoldEnded{}) // the next change of the status tries again
		}
	}
}

// record stores an observation about a configured bundle or an orphan. If that changes nothing, it wakes nobody.
func (c Checker) record(name string, observation policy.Observation) error {
	site := c.Site.Current()
	before := site.State(name)
	if reflect.DeepEqual(before, policy.Transition(before, observation, clock.Timestamp())) {
		return nil
	}
	if b := site.Bundle(name); b != nil {
		b.Observe(observation)
		return nil
	}
	defer c.Env.StatusChanges.Notify()
	return c.Env.Store.UpdateBestEffort(name, func(tx *store.Tx) error {
		// The orphan may have been removed meanwhile, and then must not get a record again.
		isStored := func(s store.State) bool { return policy.HasObjects(s) || !s.AppHold.At.IsZero() }
		return state.ApplyStored(tx, observation, isStored)
	})
}
