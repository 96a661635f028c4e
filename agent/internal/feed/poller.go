package feed

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// keyListInterval is only a safety net: the key list is also polled before anything new is verified.
const keyListInterval = time.Hour

// pollNow ends the poller's wait for its interval.
const pollNow sched.Event = 1

// errImporting ends a poll that an import has overtaken. To whoever waits for that poll, the source gave no answer.
var errImporting = problem.New(problem.SourceUnreachable, "the poll was cancelled by an import")

// Poller polls one feed. It outlives reloads, and is idle while the config does not name its feed.
type Poller struct {
	env      *env.Env
	site     *view.Holder
	resolver Resolver
	receiver receiver
	// name is the feed's name in the store.
	name  string
	log   *slog.Logger
	inbox *sched.Inbox
	start sync.Once

	// mu guards what other goroutines read.
	mu       sync.Mutex
	lastPoll store.Poll
	// isCurrent is set once the site is known to have had the feed's newest state since the daemon started.
	isCurrent bool
	arrival   arrival

	// The poller's goroutine owns the rest.
	timer    sched.PollTimer
	polledAt time.Time
	outcome  error
	savedAt  time.Time
	isStale  bool
	// refused is a digest that need not be fetched again for as long as refusedBy is in force.
	refused   string
	refusedBy *view.Site
}

func newPoller(set *Set, name string) *Poller {
	env := set.env
	log := env.Log.With("feed", name)
	record, _ := env.Store.Feed(name) // the first poll reports the error
	return &Poller{
		env: env, site: set.site, resolver: set.resolver, name: name, log: log,
		receiver: receiver{env: env, site: set.site, resolver: set.resolver, pollKeyList: set.PollKeyList, log: log},
		inbox:    env.Group.NewInbox(env.Life, "the poll of "+name), lastPoll: record.Poll, savedAt: time.Now(),
	}
}

// LastPoll returns what is known of the feed's address.
func (p *Poller) LastPoll() store.Poll {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lastPoll
}

// IsCurrent reports whether the site has had the feed's newest state at some time since the daemon started.
func (p *Poller) IsCurrent() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isCurrent
}

// Poll polls the feed, unless a poll has begun since the given time, and returns the outcome of the last one.
// The poll goes on when ctx ends: it may have to wait for a reload, which may be waiting for the caller.
func (p *Poller) Poll(ctx context.Context, since time.Time) error {
	return p.inbox.Await(ctx, func(ctx context.Context) error { return p.pollOnce(ctx, since) })
}

// IsAnswer reports whether the outcome of a poll shows that the site has the newest state that is on offer.
func IsAnswer(err error) bool { return err == nil || problem.Is(err, problem.Replayed) }

// address returns an interval of zero if the config does not name the feed.
func (p *Poller) address(site *desired.Site) (_ source.Ref, interval time.Duration) {
	if c := site.Channel(p.name); c != nil {
		return c.Source.Ref, c.Source.Interval
	}
	if p.name == store.KeyList && site.KeyList != nil {
		return site.KeyList.Ref, keyListInterval
	}
	return source.Ref{}, 0
}

func (p *Poller) step(ctx context.Context) time.Time {
	if p.inbox.Take(pollNow) != 0 {
		p.timer.Expire()
	}
	if time.Now().Before(p.timer.Next()) {
		return p.timer.Next()
	}
	err := p.pollOnce(ctx, time.Now())
	site := p.site.Current()
	ref, interval := p.address(site.Desired)
	if interval == 0 {
		p.timer = sched.PollTimer{}
		return time.Time{}
	}
	var pause time.Duration
	if err != nil {
		pause = site.FeedSources.Pause(ref)
	}
	p.timer.AfterPoll(err == nil, interval, pause)
	return p.timer.Next()
}

func (p *Poller) pollOnce(ctx context.Context, since time.Time) error {
	if p.polledAt.Before(since) {
		ctx, done := p.inbox.Interruptible(ctx)
		defer done()
		p.polledAt = time.Now()
		p.outcome = fault.Recover(p.log, func() error { return p.poll(ctx, since) })
	}
	return p.outcome
}

func (p *Poller) poll(ctx context.Context, since time.Time) error {
	site := p.site.Current()
	ref, interval := p.address(site.Desired)
	if interval == 0 {
		return nil
	}
	ref, err := site.FeedSources.Resolve(ctx, ref, "")
	switch {
	case p.name == store.KeyList && problem.Is(err, problem.SourceNotFound):
		err = nil // no key has been rotated yet
	case err != nil:
	case ref.Digest == p.refused && site == p.refusedBy:
		err = p.outcome
	case p.name == store.KeyList:
		err = p.receiver.receiveKeyList(ctx, ref)
	default:
		err = p.receiver.receiveChannel(ctx, p.name, ref, since)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p.afterPoll(ctx, ref.Digest, err)
	return err
}

// afterPoll records an outcome, and tells those who wait for it. If Resolve fails, the next poll tries again.
func (p *Poller) afterPoll(ctx context.Context, offered string, err error) {
	if p.record(offered, err) {
		isNews := func(next, current *desired.Site) bool { return !next.SameChannelConditions(current) }
		_ = p.resolver.Resolve(ctx, isNews)
	}
	p.refused = ""
	p.refusedBy = nil
	if err != nil && policy.IsFinalForFeed(fault.First(err).Code) {
		p.refused = offered
		p.refusedBy = p.site.Current()
	}
	// A bundle goes back to its entry's url once a halted rollout has ended badly here.
	if slices.ContainsFunc(p.site.Current().Desired.Bundles, hasHaltedRollout) {
		_ = p.resolver.Resolve(ctx, func(next, current *desired.Site) bool { return !next.SameAddresses(current) })
	}

	site := p.site.Current()
	if err == nil && !p.markCurrent() {
		for _, b := range site.Bundles {
			if policy.IsStateOutdated(b.State()) {
				b.Notify(view.InputsChanged)
			}
		}
	}
	if IsAnswer(err) {
		site.NotifySourceAnswered(p.name)
	}
}

func hasHaltedRollout(b desired.Bundle) bool {
	rollout := b.Delivery.Entry.Rollout
	return rollout != nil && rollout.Halted != ""
}

func (p *Poller) markCurrent() (wasCurrent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasCurrent = p.isCurrent
	p.isCurrent = true
	if !wasCurrent {
		p.env.StatusChanges.Notify() // The log of actions waits for this.
	}
	return wasCurrent
}

// record reports whether the outcome of a poll differs from that of the last.
func (p *Poller) record(offered string, err error) (differs bool) {
	before := p.LastPoll()
	poll := policy.FeedPolled(before, offered, fault.Problems(err), clock.Timestamp())
	fault.LogNew(p.log, "cannot update the channel or key list", before.Problems, poll.Problems)
	differs = poll.Refused != before.Refused || poll.Deferred != before.Deferred ||
		!policy.SameProblems(before.Problems, poll.Problems)
	p.publish(poll)
	if differs || time.Since(p.savedAt) > state.FlushInterval {
		p.save()
	}
	return differs
}

func (p *Poller) publish(poll store.Poll) {
	defer p.env.StatusChanges.Notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastPoll = poll
}

func (p *Poller) save() {
	p.savedAt = time.Now()
	poll := p.LastPoll()
	if err := Edit(p.env.Store, p.name, func(record *store.Feed) { record.Poll = poll }); err != nil {
		p.log.Error("cannot write to the state folder", "error", err)
	}
}

// Import puts a state from a file in force. It cancels a poll that is under way, and
// judges the offer again, since the registry may have brought a later state by now.
func (p *Poller) Import(ctx context.Context, offer Offer, file string) error {
	return p.inbox.Preempt(ctx, errImporting, func(ctx context.Context) error {
		change, err := offer.Judge(p.site.Current().Desired)
		if change == nil {
			return err
		}
		if err := Update(p.env.Store, p.name, change); err != nil {
			return fault.ExplainUnrecorded(err)
		}
		// What the registry was refused for is about the state before.
		if last := p.LastPoll(); last.Refused != "" {
			p.publish(store.Poll{LastContact: last.LastContact})
			p.save()
		}
		p.markCurrent()
		p.log.Info("imported a channel or key list", "file", file)
		return p.resolver.Resolve(ctx, nil)
	})
}

// StopKeeping makes an orphan of a bundle that the channel removes. It runs between two polls,
// so that a state which has just taken the removal back loses nothing.
func (p *Poller) StopKeeping(ctx context.Context, bundle string) error {
	return p.inbox.Do(ctx, func(ctx context.Context) error {
		if p.site.Current().Desired.Removal(bundle) == nil {
			return nil
		}
		err := Update(p.env.Store, p.name, func(record store.Feed) (store.Feed, error) {
			record.KeptBundles = slices.DeleteFunc(record.KeptBundles, func(kept string) bool { return kept == bundle })
			return record, nil
		})
		if err != nil {
			return err
		}
		return p.resolver.Resolve(ctx, nil)
	})
}
