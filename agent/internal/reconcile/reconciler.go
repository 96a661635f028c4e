// Package reconcile has each bundle's loop: take events, ask policy.Next what to do, and do it.
//
// A reconciler works from the store alone, so offline is the ordinary path. Read reconciler.go first.
// Each action has a file: sync.go (deploy, roll back, repair, dry run), inspect.go, prefetch.go and apphold.go.
package reconcile

import (
	"context"
	"time"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/feed"
	"github.com/tender-edge/tender/agent/internal/gc"
	"github.com/tender-edge/tender/agent/internal/orphan"
	"github.com/tender-edge/tender/agent/internal/peers"
	"github.com/tender-edge/tender/agent/internal/request"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// Parts are what the reconcilers of a site share.
type Parts struct {
	Env      *env.Env
	Site     *view.Holder
	Clusters *cluster.Pool
	Orphans  *orphan.Records
	Feeds    *feed.Set
	Peers    *peers.Tracker
}

// Reconciler is the goroutine that keeps one bundle's objects in the cluster. That goroutine owns all its fields.
type Reconciler struct {
	*scope
	inbox      *sched.Inbox
	identity   *identity
	watch      *watch
	inspector  *inspector
	prefetcher *prefetcher
	syncer     *syncer
}

// runOptions is how work for a person differs from the daemon's own.
type runOptions struct {
	// timeout is how long to wait for the API server. It is zero unless a person waits.
	timeout             time.Duration
	noWindow, repairAll bool
	// byHand is a rollback that a person asks for.
	byHand bool
	// confirmed is a release whose deletes a person has just seen and agreed to.
	confirmed store.Release
}

// New returns the Reconciler of a bundle.
func New(parts Parts, b *view.Bundle) *Reconciler {
	s := &scope{
		Parts: parts, bundle: b, pollsSince: time.Now(),
		requests: request.Builder{Env: parts.Env, Site: parts.Site, Bundle: b.Bundle},
	}
	watch := &watch{scope: s}
	drift := &driftRepairer{scope: s, limiter: driftLimiter{}, changed: b.Reconciler.SignalOn(view.ObjectChanged)}
	prefetcher := &prefetcher{scope: s, images: map[store.Release]*apply.Images{}}
	return &Reconciler{
		scope: s, inbox: b.Reconciler, watch: watch, prefetcher: prefetcher,
		identity:  &identity{scope: s},
		inspector: &inspector{scope: s, watch: watch, drift: drift},
		syncer:    &syncer{scope: s, watch: watch, drift: drift, prefetcher: prefetcher},
	}
}

// Start starts the goroutine.
func (r *Reconciler) Start() { r.Env.Start(r.inbox, r.step) }

// Close waits for the goroutine of a bundle whose life has ended, and then ends the bundle's watches.
func (r *Reconciler) Close() {
	r.inbox.Wait()
	r.watch.close()
}

func (r *Reconciler) step(ctx context.Context) time.Time {
	r.work(ctx, runOptions{})
	now := time.Now()
	next := policy.Next(r.situation(false), now)
	if next.Verb != policy.Idle {
		return now
	}
	return next.WakeAt
}

// work does all that is due. It decides at one fixed time, so that it ends even
// when two actions each take longer than the other's backoff.
func (r *Reconciler) work(ctx context.Context, options runOptions) {
	start := time.Now()
	for hasActed := true; hasActed && ctx.Err() == nil && !r.inbox.IsPreempted(); {
		hasActed = r.doNext(ctx, options, start)
	}
}

func (r *Reconciler) doNext(ctx context.Context, options runOptions, now time.Time) (hasActed bool) {
	// This comes before anything is read, so that a revision which arrives from here on cancels the action.
	ctx, done := r.inbox.Interruptible(ctx)
	defer done()
	r.takeEvents()
	if seen := (policy.SettingsSeen{Settings: r.settings()}); seen.IsNews(r.state()) {
		r.bundle.Observe(seen)
	}
	action := policy.Next(r.situation(options.noWindow), now)
	if action.Verb == policy.Idle {
		return false
	}
	r.execute(ctx, action, options)
	r.Site.Current().NotifyDependents(r.bundle.Name)
	return true
}

func (r *Reconciler) takeEvents() {
	events := r.inbox.Take(view.AllEvents)
	has := func(event sched.Event) bool { return events&event != 0 }
	if has(view.InputsChanged) {
		r.trim()
		r.schedule.ResetBackoffs()
		clear(r.prefetcher.images)
	}
	if has(view.OwnershipChanged) {
		r.schedule.Repair.Expire()
	}
	if has(view.DiskFull) {
		r.dropRevisions(func(tx *store.Tx) (bool, error) { return tx.TrimRevisions(1) })
	}
	if has(view.HealthChanged) {
		r.schedule.Inspect.Shorten(policy.HealthDebounce)
	}
	if has(view.ObjectChanged) {
		r.schedule.Inspect.Shorten(policy.DriftDebounce)
	}
	if has(view.ImagesLoaded) {
		r.prefetcher.loadedAt = time.Now()
	}
	r.isStateChecked = r.isStateChecked || has(view.StateAccepted)
	r.hasImported = r.hasImported || has(view.Imported)
}

func (r *Reconciler) situation(noWindow bool) policy.Situation {
	site := r.Site.Current()
	var latest store.Cluster
	if r.state().IsReinstalling {
		// Without the record the bundle acts, and that action reports the error.
		latest, _ = r.Env.Store.Cluster(view.ClusterRecordName(site.ClusterOf(r.bundle.Name)))
	}
	return policy.SituationOf(site.Snapshot(noWindow), r.settings(), r.schedule, latest.UID)
}

// execute does one action. Unless it is cancelled, it always moves a timer or the state.
func (r *Reconciler) execute(ctx context.Context, action policy.Action, options runOptions) {
	if action.Verb != policy.CheckApp { // that is one small request, and may be repeated for hours
		defer gc.FreeMemorySoon()
	}
	defer r.bundle.Activity.SetSyncProgress(nil)
	err := fault.Recover(r.bundle.Log, func() error { return r.run(ctx, action, options) })
	switch {
	case ctx.Err() != nil:
	case err == nil:
		r.schedule.Outage = backoff.Timer{}
		r.bundle.Observe(policy.OutageEnded{})
	default:
		r.recordOutage(err)
	}
}

// run returns an error only for what is not the release's doing.
func (r *Reconciler) run(ctx context.Context, action policy.Action, options runOptions) error {
	engine, err := r.connect(ctx, options.timeout)
	if err != nil {
		return err
	}
	isRebuilt, err := r.identity.checkRebuilt()
	if isRebuilt {
		clear(r.inspector.drift.limiter)
	}
	if isRebuilt || err != nil {
		return err
	}
	if err := r.identity.checkRestored(ctx, engine, action.Verb); err != nil {
		return err
	}
	switch action.Verb {
	case policy.Inspect:
		return r.inspector.inspect(ctx, engine)
	case policy.CheckApp:
		return newAppGuard(r.scope, engine).recheck(ctx, action.Release)
	case policy.Prefetch:
		r.prefetcher.prefetch(ctx, engine, options)
		return nil
	default:
		return r.syncer.sync(ctx, engine, action, options)
	}
}

// connect waits for the API server, for the timeout at most.
func (r *Reconciler) connect(ctx context.Context, timeout time.Duration) (cluster.Engine, error) {
	for deadline := time.Now().Add(timeout); ; {
		engine, err := r.Clusters.ConnectBundle(ctx, r.Site.Current(), r.bundle.Bundle)
		if !problem.Is(err, problem.ClusterUnreachable) || !time.Now().Before(deadline) {
			return engine, err
		}
		r.recordOutage(err)
		if !sched.Sleep(ctx, policy.FirstOutageRetry) {
			return nil, ctx.Err()
		}
	}
}

func (r *Reconciler) recordOutage(err error) {
	r.schedule.AfterOutage(backoff.Now(), r.settings(), err)
	r.bundle.Observe(policy.OutageBegan{Problems: fault.Problems(err)})
}
