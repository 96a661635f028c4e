package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/agent/internal/attachment"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/live"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/agent/internal/uninstall"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

// Verbs carries actions out, with the same parts that serve the commands on the machine.
type Verbs struct {
	Supervisor *supervisor.Supervisor
	Status     *live.Status
	Archives   attachment.Archives
}

// run admits the action only now, so that it is judged by the settings under which it runs.
func (v Verbs) run(ctx context.Context, c *desired.Channel, a desired.Action) (result, error) {
	site := v.Supervisor.Current()
	if c = site.Desired.Channel(c.URL()); c == nil || c.ActionLog == nil {
		return result{}, fault.ErrReplaced
	}
	if err := policy.AdmitAction(site.Snapshot(false), c, a); err != nil {
		return result{}, err
	}
	syncing := result{awaitSync: func(ctx context.Context) (result, error) { return v.sync(ctx, site, a.Action) }}
	switch a.Verb {
	case channel.Hold, channel.Resume:
		return v.setHold(ctx, site, a.Action)
	case channel.Retry:
		return syncing, site.Workers(a.Bundle).Reconciler.Retry(ctx)
	case channel.Rollback:
		return v.rollBack(ctx, site, a.Action)
	case channel.Sync:
		return syncing, nil
	case channel.Prune:
		return v.prune(ctx, site, a.Action)
	case channel.Support:
		size, err := v.Archives.Make(ctx, c, a.ID)
		return ended(policy.ActionSucceeded, "made an encrypted support archive of "+term.Size(size)), err
	default:
		return result{}, fmt.Errorf("tender does not know the action %.40q", a.Verb)
	}
}

// setHold also reaches orphans, because a hold delays their removal.
func (v Verbs) setHold(ctx context.Context, site *supervisor.Generation, a channel.Action) (_ result, err error) {
	bundles := slices.DeleteFunc(slices.Concat(site.Desired.BundleNames(), site.Orphans()), func(name string) bool {
		return !policy.Reaches(site.Snapshot(false), a, name)
	})
	if len(bundles) == 0 {
		return result{}, errors.New("this site has no bundles from the channel")
	}
	var held []string
	for _, name := range bundles {
		hold := policy.HoldAfter(a, site.State(name).Hold, clock.Read())
		if workers := site.Workers(name); workers != nil {
			err = workers.Reconciler.SetHold(hold)
		} else {
			_, err = v.Supervisor.Orphans.SetHold(ctx, name, hold)
		}
		if err != nil {
			return result{}, err
		}
		if active := policy.ActiveHold(hold, clock.Read()); active != nil {
			held = append(held, name+" until "+active.Until.Format(time.RFC3339))
		}
	}
	names := strings.Join(held, ", ")
	switch {
	case a.Verb == channel.Hold:
		return ended(policy.ActionSucceeded, "on hold: "+names), nil
	case len(held) > 0:
		return ended(policy.ActionFailed, "a later hold was set at the site, and stays: "+names), nil
	default:
		return ended(policy.ActionSucceeded, "not on hold: "+strings.Join(bundles, ", ")), nil
	}
}

// sync goes on if a reload has cut it off, but then no longer ignores the window: the revision may be another one.
func (v Verbs) sync(ctx context.Context, site *supervisor.Generation, a channel.Action) (result, error) {
	options := supervisor.SyncOptions{Poll: true, NoWindow: a.Now}
	for {
		bundles := slices.DeleteFunc(slices.Clone(site.Bundles), func(b *view.Bundle) bool {
			return !policy.Reaches(site.Snapshot(false), a, b.Name)
		})
		site.Sync(ctx, bundles, options)
		if ctx.Err() != nil {
			return result{}, context.Cause(ctx)
		}
		if !slices.ContainsFunc(bundles, (*view.Bundle).IsRetired) {
			return v.describe(a)
		}
		options.NoWindow = false
		// Resolve queues behind the reload that has retired the bundle.
		if err := v.Supervisor.Resolve(ctx, func(_, _ *desired.Site) bool { return false }); err != nil {
			return result{}, err
		}
		site = v.Supervisor.Current()
	}
}

func (v Verbs) rollBack(ctx context.Context, site *supervisor.Generation, a channel.Action) (result, error) {
	// The revision is checked again once the reconciler has stopped, since it may just have begun another one.
	target := func(state store.State) (string, error) { return policy.RollbackTargetOf(a, state) }
	if err := site.Workers(a.Bundle).Reconciler.RollBack(ctx, target); err != nil {
		return result{}, err
	}
	digest := site.State(a.Bundle).Good.Release.Digest
	revision, _ := site.Bundle(a.Bundle).Revision(digest) // Without the version, the message has the digest.
	return ended(policy.ActionSucceeded, fmt.Sprintf("rolled back to %.19s", cmp.Or(revision.Version, digest))), nil
}

func (v Verbs) prune(ctx context.Context, site *supervisor.Generation, a channel.Action) (result, error) {
	deletion, err := uninstall.PruneListed(ctx, v.Supervisor.Parts, site, a)
	if err != nil {
		return result{}, err
	}
	message := fmt.Sprintf("deleted %d of %s", len(deletion.Deleted), term.Plural(len(a.Objects), "object"))
	done := ended(policy.ActionSucceeded, message)
	for _, o := range deletion.Objects {
		detail := message + "; " + o.Object + ": " + cmp.Or(o.Message, o.Action)
		switch {
		case !slices.Contains(a.Objects, o.Object), o.Action == string(apply.Deleted):
		case uninstall.IsOnItsWay(o):
			done = ended(policy.ActionDeferred, detail)
		default:
			return ended(policy.ActionFailed, detail), nil
		}
	}
	return done, nil
}

// describe judges a sync by the status after it, as the exit code of `tender sync` does.
func (v Verbs) describe(a channel.Action) (result, error) {
	site, err := v.Status.Site()
	done := ended(policy.ActionSucceeded, "the channel's bundles are in sync")
	for _, b := range site.Bundles {
		if b.Channel != a.Channel || !a.Covers(b.Name) || b.State == policy.Orphaned {
			continue
		}
		summary := fmt.Sprintf("%s is %s and %s", b.Name, b.State, b.Health)
		switch {
		case b.Verdict() == status.OutOfSync && len(b.Problems) > 0:
			p := b.Problems[0]
			return ended(policy.ActionFailed, fmt.Sprintf("%s is %s: %s: %s", b.Name, b.State, p.Code, p.Message)), err
		case b.Verdict() == status.OutOfSync && b.Waiting == nil:
			return ended(policy.ActionFailed, summary), err
		case b.Waiting != nil:
			done = ended(policy.ActionDeferred, b.Name+" waits: "+b.Waiting.Message)
		case a.Bundle != "":
			done.message = summary
		}
	}
	return done, err
}
