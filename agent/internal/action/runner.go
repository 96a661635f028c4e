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
	"sync"
	"time"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/feed"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/internal/base/clock"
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
	interrupted      = "tender stopped, or could not save the outcome, and does not run the action again; " +
		"check the site's status, and send the action again if it is still needed"
)

// Runner has the goroutines that run actions. Holds have one of their own,
// so that they never wait for a rollback. The other actions begin one at a time, in the channel's order.
type Runner struct{ others *lane }

// Start starts the goroutines, which in a daemon look again at each change of the status.
func Start(verbs Verbs) *Runner {
	return &Runner{others: startLane(verbs, startLane(verbs, nil))}
}

// Sync runs the actions that are pending. In a daemon, it does not wait for the outcome of a sync.
func (r *Runner) Sync(ctx context.Context) { r.others.request(ctx) }

// lane is a goroutine that runs either the actions about holds, or all others.
type lane struct {
	verbs      Verbs
	supervisor *supervisor.Supervisor
	// holds is the lane of the holds, whose actions go before each of this lane's. It is nil in that lane itself.
	holds *lane
	inbox *sched.Inbox
	// syncing has the IDs of the actions that wait for a sync, each on a goroutine of its own.
	syncing sync.Map
}

func startLane(verbs Verbs, holds *lane) *lane {
	env := verbs.Supervisor.Env
	l := &lane{
		verbs: verbs, supervisor: verbs.Supervisor, holds: holds,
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
		if l.holds != nil {
			l.holds.request(ctx)
		} else if err := l.updateLogs(ctx); err != nil {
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

// updateLogs opens a log only once its channel is known to be current.
// A stored version of the channel may lack actions that a lost log has seen.
func (l *lane) updateLogs(ctx context.Context) (err error) {
	channels := l.supervisor.Current().Desired.Channels
	for i := 0; i < len(channels) && err == nil; i++ {
		c := &channels[i]
		isWhole := c.InForce.Sequence > 0 && !c.LacksOperations
		mayOpen := c.ActionLog == nil && isWhole && l.supervisor.Feeds.Poller(c.URL()).IsCurrent()
		if mayOpen || (c.ActionLog != nil && len(c.Unmatched) > 0) {
			err = l.update(ctx, c, func(record store.Feed) (store.Feed, error) {
				return policy.DismissActions(policy.OpenActionLog(record, time.Now()), c.Unmatched), nil
			})
		}
	}
	return err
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
			_, isSyncing := l.syncing.Load(a.ID)
			if a.IsAboutHold() == (l.holds == nil) && !a.HasEnded() && !isSyncing {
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
		return l.end(ctx, c, a, ended(policy.ActionInterrupted, interrupted))
	}
	begin := func(record store.Feed) (store.Feed, error) {
		return policy.BeginAction(record, result{outcome: policy.ActionRunning}.record(a.ID))
	}
	if err := l.update(ctx, c, begin); err != nil {
		return err
	}
	done := l.attempt(ctx, func() (result, error) { return l.verbs.run(ctx, c, a) })
	if done.awaitSync == nil {
		return l.end(ctx, c, a, done)
	}
	finish := func(ctx context.Context) error {
		return l.end(ctx, c, a, l.attempt(ctx, func() (result, error) { return done.awaitSync(ctx) }))
	}
	env := l.supervisor.Env
	if env.IsOneShot {
		return finish(ctx)
	}
	// A sync may hang for hours, and the next action may be the rollback that ends it.
	l.syncing.Store(a.ID, true)
	env.Group.Go(func() {
		defer l.syncing.Delete(a.ID)
		_ = finish(env.Life) // If the disk refuses the outcome, the lane tries to record the action as interrupted.
	})
	return nil
}

// attempt turns an error or a panic into a result.
func (l *lane) attempt(ctx context.Context, fn func() (result, error)) (done result) {
	err := fault.Recover(l.supervisor.Env.Log, func() (err error) {
		done, err = fn()
		return err
	})
	switch declined, isDeclined := errors.AsType[policy.DeclinedError](err); {
	case err == nil:
		return done
	case isDeclined:
		return ended(declined.Outcome, declined.Reason)
	case ctx.Err() != nil:
		return ended(policy.ActionInterrupted, interrupted)
	case errors.Is(err, context.Canceled), errors.Is(err, fault.ErrReplaced):
		return ended(policy.ActionInterrupted,
			"a new revision or config has cut the action off, and a part of it may be done; check the site's status")
	default:
		return ended(policy.ActionFailed, fault.First(err).Message)
	}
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

// result is how an action has ended, unless awaitSync is set.
type result struct {
	outcome policy.ActionOutcome
	message string
	// awaitSync is the rest of the action.
	awaitSync func(context.Context) (result, error)
}

func ended(outcome policy.ActionOutcome, message string) result {
	return result{outcome: outcome, message: message}
}

func (r result) record(id string) store.ActionRecord {
	message := fmt.Sprintf("%.*s", maxMessageLength, r.message)
	return store.ActionRecord{ID: id, Outcome: string(r.outcome), Message: message, At: clock.Timestamp()}
}
