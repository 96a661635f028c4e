// Package reporter sends the site's signed status to headquarters.
package reporter

import (
	"cmp"
	"context"
	"crypto"
	"time"

	"golang.org/x/time/rate"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/facts"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/live"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

const (
	// debounce lets a quick rollout be told as one change.
	debounce = 2 * time.Second
	// A site whose health flaps sends burst reports at once, and then one in each refill.
	burst  = 20
	refill = 5 * time.Minute
	// longestRetry is how soon a link that has come back is noticed.
	longestRetry = 5 * time.Minute
	// maxSkew is how far off a report's time may be before the report is sent again.
	maxSkew = 5 * time.Minute
)

// Attacher gathers the parts of a report that cost too much to gather at each change of the status.
type Attacher interface {
	Gather(context.Context, status.Site) report.Attachments
}

// Reporter is the goroutine that sends the status when that has changed, and at each interval.
// It queues nothing: each try takes the status as it is then.
type Reporter struct {
	env    *env.Env
	site   *view.Holder
	status *live.Status
	inbox  *sched.Inbox
	facts  *facts.Gatherer

	attacher Attacher

	// The reporter's goroutine owns the rest.
	config           *config.Config
	interval         time.Duration
	courier          *report.Courier
	heartbeat, retry backoff.Timer
	budget           *rate.Limiter
	// lastGist is the part of the last report that does not flap.
	lastGist string
	// unsentSum and unsent are the sum and the attachments of a report that did not get through.
	unsentSum string
	unsent    report.Attachments
	// sequence is the highest that may have arrived.
	sequence uint64
	// failingSince is zero while reports get through.
	failingSince time.Time
}

// Start starts the goroutine, which in a daemon looks again at each change of the status.
func Start(env *env.Env, site *view.Holder, status *live.Status, facts *facts.Gatherer, attacher Attacher) *Reporter {
	r := &Reporter{
		env: env, site: site, status: status, inbox: env.Group.NewInbox(env.Life, "the upload of a report"),
		budget: rate.NewLimiter(rate.Every(refill), burst), facts: facts, attacher: attacher,
	}
	r.inbox.Start(nil)
	if !env.IsOneShot {
		step := func(ctx context.Context) time.Time { return r.request(ctx, false) }
		env.Group.Go(func() { env.StatusChanges.OnChange(env.Life, debounce, step) })
	}
	return r
}

// Sync sends a report if one is due, whatever the backoff and the rate limit say.
func (r *Reporter) Sync(ctx context.Context) { r.request(ctx, true) }

func (r *Reporter) request(ctx context.Context, isForPerson bool) (next time.Time) {
	_ = r.inbox.Do(ctx, func(ctx context.Context) error { // it fails only if ctx has ended
		next = r.work(ctx, isForPerson)
		return nil
	})
	return next
}

// work returns when to look again.
func (r *Reporter) work(ctx context.Context, isForPerson bool) (next time.Time) {
	site := r.site.Current().Desired
	r.follow(site.Config)
	r.interval = site.Link.ReportInterval
	if r.config.Report == nil {
		return time.Time{}
	}
	if isForPerson || r.retry.IsDue(time.Now()) {
		err := fault.Recover(r.env.Log, func() (err error) {
			next, err = r.sendIfDue(ctx, isForPerson)
			return err
		})
		if ctx.Err() == nil {
			r.record(err)
		}
	}
	return cmp.Or(r.retry.Due, next)
}

func (r *Reporter) follow(cfg *config.Config) {
	if r.config == nil || !cfg.SameReport(r.config) {
		r.courier = nil
		r.retry = backoff.Timer{}
		r.failingSince = time.Time{}
		r.status.SetProblems(live.Reporter)
	}
	r.config = cfg
	if r.courier == nil && cfg.Report != nil {
		// No other work waits for a report, but a command may.
		r.courier = report.NewCourier(cfg, r.env.Link(cfg, sched.CommandTimeout))
	}
}

func (r *Reporter) sendIfDue(ctx context.Context, isForPerson bool) (time.Time, error) {
	key, err := r.env.Key.Signer()
	if err != nil {
		return time.Time{}, err
	}
	site, err := r.status.Site()
	if err != nil {
		return time.Time{}, err
	}
	last, err := r.lastSent()
	if err != nil {
		return time.Time{}, err
	}
	interval := r.interval
	next := report.New(site, interval, version.String(), key.Public())
	next.Recipient, _ = r.env.Identity.Recipient() // `tender site encrypt` tells of a report that has none
	sum := next.Sum(r.config.Report.Destination())
	isHeartbeatDue := r.heartbeat.IsDue(time.Now())
	if !isHeartbeatDue && sum == last.Sum {
		return r.heartbeat.Due, nil
	}
	isFlap := !isHeartbeatDue && !isForPerson && next.Gist() == r.lastGist
	if isFlap && r.budget.Tokens() < 1 {
		return time.Now().Add(refill / 10), nil
	}

	// A report may arrive although its answer does not, so from here on it is not known what the fleet has.
	r.sequence = max(r.sequence, last.Sequence)
	last.Sum = ""
	if err := r.save(last); err != nil {
		return time.Time{}, err
	}
	// The facts come after the sum, so that they cost no request while no report is due, and never cause a report.
	next.Facts = r.facts.Gather(ctx, r.site.Current().Desired, sum == r.unsentSum)
	if sum != r.unsentSum {
		r.unsent = r.attacher.Gather(ctx, site)
	}
	r.unsentSum = sum
	next.Attachments = r.unsent
	if err := r.deliver(ctx, next, key); err != nil {
		return time.Time{}, err
	}
	r.unsentSum = ""
	r.unsent = report.Attachments{}
	r.lastGist = next.Gist()
	if isFlap {
		r.budget.Allow()
	}
	r.heartbeat.Succeed(backoff.Now(), interval)
	return r.heartbeat.Due, r.save(store.Report{Sequence: r.sequence, SentAt: clock.Timestamp(), Sum: sum})
}

// lastSent reads the record of the last report. After a restart, the heartbeat goes on from that.
func (r *Reporter) lastSent() (last store.Report, err error) {
	err = r.env.Store.View("", func(tx *store.Tx) error {
		last, err = tx.Report()
		return err
	})
	interval := r.interval
	age := time.Since(last.SentAt)
	if r.heartbeat.SetAt.IsZero() && age >= 0 && age < interval && !clock.Unset(last.SentAt) {
		r.heartbeat.Succeed(backoff.Now(), interval-age)
	}
	return last, err
}

func (r *Reporter) save(sent store.Report) error {
	return r.env.Store.UpdateBestEffort("", func(tx *store.Tx) error { return tx.SetReport(sent) })
}

// deliver goes by the destination's clock, and sends once more if the first answer shows that the time was off.
// Headquarters judges silence by a report's time, and the box's own clock may be off by years.
func (r *Reporter) deliver(ctx context.Context, next report.Report, key crypto.Signer) error {
	for isFirst := true; ; isFirst = false {
		next.ReportedAt = cmp.Or(r.courier.Clock(), time.Now()).UTC().Truncate(time.Second)
		// The time keeps a box that was restored from a backup from counting the same numbers again.
		r.sequence = max(r.sequence+1, uint64(max(next.ReportedAt.Unix(), 0)))
		next.Sequence = r.sequence
		next.Facts.ClockOffset = r.clockOffset()
		err := r.courier.Deliver(ctx, next, key)
		theirs := r.courier.Clock()
		if err != nil || !isFirst || theirs.IsZero() || theirs.Sub(next.ReportedAt).Abs() < maxSkew {
			return err
		}
	}
}

func (r *Reporter) record(err error) {
	wasFailing := !r.failingSince.IsZero()
	if err == nil {
		r.retry = backoff.Timer{}
		r.failingSince = time.Time{}
		r.status.SetProblems(live.Reporter)
		if wasFailing {
			r.env.Log.Info("sending reports works again")
		}
		return
	}
	r.retry.Fail(backoff.Now(), sched.FirstPollRetry, min(r.interval, longestRetry))
	r.retry.Due = r.retry.Due.Add(r.courier.Pause())
	cause := fault.First(err)
	message := "cannot send the site's report: " + cause.Message
	if !wasFailing {
		r.failingSince = clock.Timestamp()
		r.env.Log.Warn("cannot send the report", "code", problem.ReportFailed, "error", message)
	}
	p := status.Problem{Code: problem.ReportFailed, Message: message, Hint: cause.Hint, Since: r.failingSince}
	r.status.SetProblems(live.Reporter, p)
}
