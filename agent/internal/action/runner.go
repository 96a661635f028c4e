// Package action runs the actions that headquarters sends through a channel, each at most once.
//
// An action's record reaches the disk before the action has any effect, and an action with a record never runs.
// So a crash can lose an action, but cannot repeat one. policy.AdmitAction decides whether an action may run.
package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/feed"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

const (
	// debounce lets a burst of changes to the status count as one.
	debounce = 100 * time.Millisecond
	// diskRetry is how long an action waits after the disk has refused its record.
	diskRetry = time.Minute
	// maxMessageLength keeps reports small.
	maxMessageLength = 400
	interrupted      = "tender stopped during the action, and does not run it again; " +
		"check the site's status, and send the action again if it is still needed"
)

// Runner has the goroutines that run actions. Holds have one of their own,
// so that they never wait for a sync. The other actions run one at a time, in the channel's order.
type Runner struct {
	holds, others *lane
}

// Start starts the goroutines, which in a daemon look again at each change of the status.
func Start(verbs Verbs) *Runner {
	isHold := func(verb channel.Verb) bool { return verb == channel.Hold || verb == channel.Resume }
	r := &Runner{holds: startLane(verbs, isHold, nil)}
	r.others = startLane(verbs, func(verb channel.Verb) bool { return !isHold(verb) }, r.holds)
	return r
}

// Sync runs the actions that are pending, and waits for them.
func (r *Runner) Sync(ctx context.Context) { r.others.request(ctx) }

// lane is a goroutine that runs the actions with certain verbs.
type lane struct {
	verbs      Verbs
	supervisor *supervisor.Supervisor
	takes      func(channel.Verb) bool
	// first, if set, is a lane whose actions go before each of this lane's.
	first *lane
	inbox *sched.Inbox
}

func startLane(verbs Verbs, takes func(channel.Verb) bool, first *lane) *lane {
	env := verbs.Supervisor.Env
	l := &lane{
		verbs: verbs, supervisor: verbs.Supervisor, takes: takes, first: first,
		inbox: env.Group.NewInbox(env.Life, "an action from headquarters"),
	}
	l.inbox.Start(nil)
	if !env.IsOneShot {
		env.Group.Go(func() { env.StatusChanges.OnChange(env.Life, debounce, l.request) })
	}
	return l
}

// request returns when to look again, or zero if no action is left.
func (l *lane) request(ctx context.Context) (next time.Time) {
	// An action that has begun cannot be repeated, so it must not end with a command that has merely waited for it.
	err := l.inbox.Await(ctx, l.work)
	if err == nil || ctx.Err() != nil {
		return time.Time{}
	}
	l.supervisor.Env.Log.Error("cannot record an action from headquarters, so it waits", "error", err)
	return time.Now().Add(diskRetry)
}

func (l *lane) work(ctx context.Context) error {
	for ctx.Err() == nil {
		if l.first != nil {
			l.first.request(ctx)
		} else if err := l.openLogs(ctx); err != nil {
			return err
		}
		c, a := l.next()
		if c == nil {
			return nil
		}
		if err := l.handle(ctx, c, a); err != nil {
			return err
		}
	}
	return nil
}

// openLogs waits until a channel is known to be current. A stored version may lack actions that a lost log has seen.
func (l *lane) openLogs(ctx context.Context) error {
	channels := l.supervisor.Current().Desired.Channels
	for i := range channels {
		c := &channels[i]
		isWhole := c.InForce.Sequence > 0 && !c.LacksOperations
		if c.ActionLog != nil || !isWhole || !l.supervisor.Feeds.Poller(c.URL()).IsCurrent() {
			continue
		}
		open := func(record store.Feed) (store.Feed, error) { return policy.OpenActionLog(record, time.Now()), nil }
		if err := l.update(ctx, c, open); err != nil {
			return err
		}
	}
	return nil
}

// next returns the lane's first action that is not final, or a nil channel.
func (l *lane) next() (*desired.Channel, desired.Action) {
	channels := l.supervisor.Current().Desired.Channels
	for i := range channels {
		c := &channels[i]
		// A newer version that the site could not accept may have cancelled the action.
		if c.ActionLog == nil || c.BlockedReason != "" {
			continue
		}
		for _, a := range c.Actions {
			if l.takes(a.Verb) && !a.HasEnded() {
				return c, a
			}
		}
	}
	return nil, desired.Action{}
}

// handle returns an error only if the store refuses a write.
func (l *lane) handle(ctx context.Context, c *desired.Channel, a desired.Action) error {
	if !a.IsPending() {
		// Only this goroutine runs the action, so an earlier process has left it unfinished.
		return l.end(ctx, c, a, result{policy.ActionInterrupted, interrupted})
	}
	begin := func(record store.Feed) (store.Feed, error) {
		return policy.BeginAction(record, result{outcome: policy.ActionRunning}.record(a.ID))
	}
	if err := l.update(ctx, c, begin); err != nil {
		return err
	}
	var done result
	err := fault.Recover(l.supervisor.Env.Log, func() (err error) {
		done, err = l.verbs.run(ctx, c, a)
		return err
	})
	if declined, isDeclined := errors.AsType[policy.DeclinedError](err); isDeclined {
		done = result{declined.Outcome, declined.Reason}
	} else if err != nil && ctx.Err() != nil {
		done = result{policy.ActionInterrupted, interrupted}
	} else if err != nil {
		done = result{policy.ActionFailed, fault.First(err).Message}
	}
	return l.end(ctx, c, a, done)
}

func (l *lane) end(ctx context.Context, c *desired.Channel, a desired.Action, done result) error {
	l.supervisor.Env.Log.Info("an action from headquarters has ended", "id", a.ID, "action", a.Verb,
		"bundle", a.Bundle, "signer", cmp.Or(a.TrustedSigners...), "outcome", done.outcome, "message", done.message)
	return l.update(ctx, c, func(record store.Feed) (store.Feed, error) {
		return policy.EndAction(record, done.record(a.ID)), nil
	})
}

// update changes a channel's record on the disk, and puts the change in force.
func (l *lane) update(ctx context.Context, c *desired.Channel, change feed.Change) error {
	err := feed.Update(l.supervisor.Env.Store, c.URL(), change)
	if err != nil && !errors.Is(err, policy.ErrActionBegun) {
		return err
	}
	return cmp.Or(l.supervisor.Resolve(ctx, nil), err)
}

// result is how an action has ended.
type result struct {
	outcome policy.ActionOutcome
	message string
}

func (r result) record(id string) store.ActionRecord {
	message := fmt.Sprintf("%.*s", maxMessageLength, r.message)
	return store.ActionRecord{ID: id, Outcome: string(r.outcome), Message: message, At: clock.Timestamp()}
}
