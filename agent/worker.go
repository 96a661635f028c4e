package agent

import (
	"context"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/problem"
	"github.com/tender-edge/tender/internal/status"
	"github.com/tender-edge/tender/store"
)

const (
	firstRetry       = 5 * time.Second
	longestRetry     = 10 * time.Minute
	firstOutageRetry = 500 * time.Millisecond
	// The API server is on the same box, so asking often costs nothing.
	longestOutageRetry = 5 * time.Second
)

// worker carries out what decide says. Only its own goroutine touches the timers.
type worker struct {
	*ledger
	owner   apply.Owner
	connect func(context.Context) (engine, error)
	sweeper *sweeper

	news     chan struct{}
	asks     chan ask
	progress atomic.Pointer[status.Progress]

	outage, repair, inspect timer
	retries                 map[store.Release]timer
}

// ask is a wish for a pass that begins after a moment.
type ask struct {
	after time.Time
	done  chan struct{}
}

func newWorker(l *ledger, site string, connect func(context.Context) (engine, error), sweeper *sweeper) *worker {
	return &worker{
		ledger: l, owner: apply.Owner{Site: site, Bundle: l.settings.Name}, connect: connect, sweeper: sweeper,
		news: make(chan struct{}, 1), asks: make(chan ask), retries: map[store.Release]timer{},
	}
}

// wake tells the worker that Wanted has changed. What it is doing is cancelled,
// so that a broken revision cannot hold back the one that mends it.
func (w *worker) wake() {
	select {
	case w.news <- struct{}{}:
	default:
	}
}

// await returns when the worker has done all that was due at asked.
func (w *worker) await(ctx context.Context, asked time.Time) {
	done := make(chan struct{})
	select {
	case w.asks <- ask{asked, done}:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (w *worker) loop(ctx context.Context) {
	for ctx.Err() == nil {
		w.work(ctx, 0)
		select {
		case <-alarm(w.nextWake()):
		case <-w.news:
			w.heard()
		case a := <-w.asks:
			w.settle(ctx, a.after)
			close(a.done)
		case <-ctx.Done():
		}
	}
}

// settle does now what back-offs and intervals would put off.
func (w *worker) settle(ctx context.Context, asked time.Time) {
	w.outage.due = time.Time{}
	w.repair.expedite(asked)
	for release, retry := range w.retries {
		retry.expedite(asked)
		w.retries[release] = retry
	}
	w.work(ctx, briefPatience)
}

// work does all that is due. It decides at one fixed time, so that it ends even
// when two actions each take longer than the other's back-off.
func (w *worker) work(ctx context.Context, patience time.Duration) {
	for start := time.Now(); ctx.Err() == nil; {
		select {
		case <-w.news:
			w.heard()
		default:
		}
		w.trim()
		next := decide(w.situation(), start)
		if next.verb == idle {
			return
		}
		w.carryOut(ctx, next, patience)
	}
}

// heard forgets the back-offs, which were about what the store held before.
func (w *worker) heard() {
	clear(w.retries)
	if w.repair.failures > 0 {
		w.repair = timer{}
	}
}

func (w *worker) nextWake() time.Time {
	next := decide(w.situation(), time.Now())
	if next.verb != idle {
		return time.Now()
	}
	return next.wake
}

func (w *worker) situation() situation {
	state := w.current()
	s := situation{
		state: state, wanted: status.WantedRelease(w.settings, state), retryAt: map[store.Release]time.Time{},
		outageEnds: w.outage.due, repairAt: w.repair.due, inspectAt: w.inspect.due,
	}
	for release, retry := range w.retries {
		s.retryAt[release] = retry.due
	}
	return s
}

// carryOut does one action, and always moves a timer or the state.
func (w *worker) carryOut(ctx context.Context, next action, patience time.Duration) {
	ctx, stop := w.untilNews(ctx)
	defer stop()
	defer w.progress.Store(nil)
	err := contain(w.log, func() error {
		engine, err := w.reach(ctx, patience)
		if err != nil {
			return err
		}
		if next.verb == inspect {
			return w.look(ctx, engine)
		}
		// An idle daemon should not sit on the heap that rendering needed.
		defer debug.FreeOSMemory()
		return w.pass(ctx, engine, next)
	})
	switch {
	case ctx.Err() != nil:
	case err == nil:
		w.outage = timer{}
		w.note(func(state *store.State) { state.Check.Outage = nil })
	default:
		w.interrupted(err)
	}
}

// interrupted records an error that says nothing about the release.
func (w *worker) interrupted(err error) {
	if problem.Is(err, problem.ClusterUnreachable) {
		w.outage.backOff(firstOutageRetry, longestOutageRetry)
	} else {
		w.outage.backOff(firstRetry, min(w.settings.Interval, longestRetry))
	}
	// Health is unknown from here on, so it is looked at as soon as can be.
	w.inspect = timer{}
	w.note(func(state *store.State) {
		state.Check.Health, state.Check.Unhealthy = string(apply.Unknown), nil
		update(w.log, &state.Check.Outage, "cannot work", problemsOf(err))
	})
}

// untilNews returns a context that ends when Wanted changes.
func (w *worker) untilNews(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		select {
		case <-w.news:
			w.wake() // for work to find
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel()
		<-ended
	}
}

// reach waits for the API server, for the time of patience at most.
func (w *worker) reach(ctx context.Context, patience time.Duration) (engine, error) {
	for deadline := time.Now().Add(patience); ; {
		engine, err := w.connect(ctx)
		if !problem.Is(err, problem.ClusterUnreachable) || !time.Now().Before(deadline) {
			return engine, err
		}
		w.interrupted(err)
		if !sleep(ctx, firstOutageRetry) {
			return nil, ctx.Err()
		}
	}
}

// look refreshes health, and has drift repaired.
func (w *worker) look(ctx context.Context, engine engine) error {
	inventory, err := w.inventory()
	if err != nil {
		return err
	}
	found, err := engine.Inspect(ctx, w.owner, inventory)
	if err != nil {
		return err
	}
	w.note(func(state *store.State) { w.setHealth(&state.Check, found.Health, found.Unhealthy) })
	if found.Changed && w.repair.failures == 0 {
		w.repair = timer{}
	}
	return nil
}

// setHealth records a verdict, and looks again sooner while it is not a good one.
func (w *worker) setHealth(check *store.Check, health apply.Health, unhealthy []*apply.Problem) {
	if health == apply.Degraded && check.Health != string(health) {
		w.log.Warn("degraded", "error", unhealthy[0].Error())
	}
	check.At, check.Health, check.Unhealthy = now(), string(health), renew(check.Unhealthy, unhealthy)
	if health == apply.Healthy {
		w.inspect.after(w.settings.Interval)
	} else {
		w.inspect.backOff(firstRetry, w.settings.Interval)
	}
}

// trim is the worker's job, since only it knows that no action is using a revision.
func (w *worker) trim() {
	var dropped bool
	err := w.store.Update(w.settings.Name, func(tx *store.Tx) (err error) {
		dropped, err = tx.Trim(w.settings.Keep)
		return err
	})
	if err != nil {
		w.log.Warn("cannot drop old revisions", "error", err)
	} else if dropped {
		w.sweeper.request()
	}
}
