package reconcile

import (
	"cmp"
	"context"
	"slices"

	"github.com/tender-edge/tender/agent/internal/content"
	"github.com/tender-edge/tender/agent/internal/history"
	"github.com/tender-edge/tender/agent/internal/peers"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/failpoint"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

// checkpointer stores the steps of one run, and shows its progress.
type checkpointer struct {
	*run
	peers *peers.Peers
	// apps is set for a new release, until that has passed the check before its first write.
	apps *appGuard
	// pruneLimits are the local limits under which the inventory was marked.
	// It is empty for a repair of single objects.
	pruneLimits string
	// recorded is what the last checkpoint has allowed.
	recorded allowance
	phase    status.Phase
}

// newCheckpointer is for a sync of all objects.
func newCheckpointer(run *run, others *peers.Peers, inventory []apply.Entry) *checkpointer {
	return &checkpointer{
		run: run, peers: others, pruneLimits: run.settings().Local.Pruning, recorded: allowanceOf(inventory),
		phase: status.Applying,
	}
}

// save stores the inventory together with the step of the release that it belongs to.
func (c *checkpointer) save(ctx context.Context, checkpoint apply.Checkpoint) error {
	clusterName := c.Site.Current().ClusterOf(c.bundle.Name)
	if checkpoint.Step == apply.Begun && c.action.Verb == policy.Deploy {
		if err := content.Cache(c.bundle.Bundle, &c.release); err != nil {
			return err
		}
		defer c.Peers.LockClaims(clusterName)()
		if err := c.peers.CheckClaims(ctx, checkpoint.Inventory); err != nil {
			return err
		}
		if err := c.checkApps(ctx); err != nil {
			return err
		}
	}
	allowed := allowanceOf(checkpoint.Inventory)
	hasNewHook := allowed.hasHookBeyond(c.recorded)
	event := c.eventOf(checkpoint)
	event.AllowsMore = hasNewHook || allowed.entries > c.recorded.entries
	// With a withdrawn key, what has been written is still recorded, but the release goes no further.
	distrust := c.checkStillTrusted()
	if distrust != nil && (event.Promotes() || hasNewHook) {
		return distrust
	}

	err := c.bundle.Apply(event, state.WriteInventory(checkpoint.Inventory))
	if err == nil {
		c.recorded = allowed
		c.hasFullInventory = true
		c.isStateChecked = true
		c.failpointOf(checkpoint.Step, hasNewHook).Reach()
	}
	c.enterPhase(checkpoint.Step, allowed)
	if checkpoint.Step == apply.Succeeded && err == nil {
		c.inheritDaemonSets(c.Orphans.DropAdopted(clusterName, checkpoint.Inventory))
	}
	return cmp.Or(err, distrust)
}

// checkApps is the last check of all, so that a sale has almost no time to begin between it and the first write.
func (c *checkpointer) checkApps(ctx context.Context) error {
	apps := c.apps
	if apps == nil {
		return nil
	}
	c.apps = nil
	return apps.checkBeforeWrite(ctx, c.action.Release, c.peers.Predecessors())
}

func (c *checkpointer) eventOf(checkpoint apply.Checkpoint) policy.CheckpointReached {
	settings := c.settings()
	event := policy.CheckpointReached{
		Action: c.action, Checkpoint: checkpoint, Settings: settings, ClusterUID: c.clusterUID,
		ForwardOnly: c.release.Metadata.ForwardOnly, Chart: store.ChartStage(c.release.Stage),
		ValueSums: c.valueSums(), PruneLimits: c.pruneLimits, HeldFor: c.peers.HeldFor(),
	}
	_, event.Objects = state.CountObjects(checkpoint.Inventory)
	if checkpoint.Step == apply.Begun && (c.action.Verb == policy.Deploy || c.hasBegun()) {
		// This is recorded now because the channel may have moved on by the release's end.
		event.Origin = store.Origin{
			StartedAt: clock.Timestamp(), Kind: history.KindOf(c.mode), URL: settings.Ref.String(),
			Channel: settings.Delivery.Channel, Sequence: settings.Delivery.Sequence, Manifests: c.release.Digest(),
		}
	}
	return event
}

// checkStillTrusted finds a key that has been withdrawn during a deploy. Keys that cannot be read say nothing.
func (c *checkpointer) checkStillTrusted() error {
	if c.action.Verb != policy.Deploy || c.action.Release == c.state().Good.Release {
		return nil
	}
	if _, err := content.Verify(c.bundle.Bundle, c.release.Revision, content.TodaysKeys); policy.IsDistrust(err) {
		return err
	}
	return nil
}

// inheritDaemonSets has the next prefetch delete those that kept the images of a bundle which is gone.
func (c *checkpointer) inheritDaemonSets(daemonSets []string) {
	if len(daemonSets) > 0 {
		c.bundle.Observe(policy.DaemonSetsInherited{DaemonSets: daemonSets})
		c.schedule.Prefetch = backoff.Timer{}
	}
}

func (c *checkpointer) enterPhase(step apply.Step, allowed allowance) {
	switch step {
	case apply.Written:
		c.bundle.Activity.SetSyncProgress(&status.Progress{Phase: status.Checking, Hook: allowed.firstHook()})
	case apply.Succeeded:
		c.phase = status.Pruning
		if c.action.Verb == policy.Deploy {
			c.peers.BeginPruning()
		}
		c.bundle.Activity.SetSyncProgress(nil)
	}
}

// onEvent runs on the engine's goroutines.
func (c *checkpointer) onEvent(event apply.Event) {
	progress := &status.Progress{Phase: c.phase, Done: int64(event.Done), Total: int64(event.Total)}
	c.bundle.Activity.SetSyncProgress(progress)
	if event.Action != apply.Unchanged {
		c.bundle.Log.Debug(string(event.Action), "object", event.Object.String())
	}
}

func (c *checkpointer) failpointOf(step apply.Step, hasNewHook bool) failpoint.Point {
	switch {
	case step == apply.Begun:
		return failpoint.Begun
	case hasNewHook:
		return failpoint.HookNamed
	case step == apply.Written:
		return failpoint.Written
	case step == apply.Succeeded && c.action.Verb == policy.RollBack:
		return failpoint.RolledBack
	case step == apply.Succeeded:
		return failpoint.Promoted
	default:
		return failpoint.Finished
	}
}

// allowance is what an inventory allows a sync to create.
type allowance struct {
	entries int
	hooks   []hookRun
}

type hookRun struct {
	id    apply.ID
	run   string
	phase int
}

func allowanceOf(inventory []apply.Entry) allowance {
	a := allowance{entries: len(inventory)}
	for _, entry := range inventory {
		if entry.Running() {
			a.hooks = append(a.hooks, hookRun{entry.ID(), entry.Run, entry.Phase})
		}
	}
	return a
}

func (a allowance) hasHookBeyond(before allowance) bool {
	return slices.ContainsFunc(a.hooks, func(hook hookRun) bool { return !slices.Contains(before.hooks, hook) })
}

func (a allowance) firstHook() string {
	if len(a.hooks) == 0 {
		return ""
	}
	return a.hooks[0].id.String()
}
