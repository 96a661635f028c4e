package sched

import (
	"cmp"
	"context"
	"slices"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/internal/base/watchdog"
)

// request is a function that the owner of an inbox runs for another goroutine.
type request struct {
	ctx  context.Context
	fn   func(context.Context) error
	done chan error
	// preempts, if set, is the cause with which the request interrupts the work before it.
	preempts error
}

// Do runs fn on the owner's goroutine, after the requests before it, and returns its error.
// fn's context ends with ctx and with the inbox's life. Once fn has begun, Do waits for it to return.
func (in *Inbox) Do(ctx context.Context, fn func(context.Context) error) error {
	return in.submit(ctx, nil, fn)
}

// Preempt is Do for a request that must not wait: it goes before all ordinary requests,
// and cancels the owner's interruptible work with the cause.
func (in *Inbox) Preempt(ctx context.Context, cause error, fn func(context.Context) error) error {
	return in.submit(ctx, cause, fn)
}

// Await is Do for work that goes on when ctx ends. Only the wait for it ends then.
func (in *Inbox) Await(ctx context.Context, fn func(context.Context) error) error {
	defer watchdog.Pause(ctx)()
	r := in.enqueue(in.life, nil, fn)
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-in.life.Done():
		return context.Cause(in.life)
	}
}

func (in *Inbox) submit(ctx context.Context, preempts error, fn func(context.Context) error) error {
	// The caller is not stuck while it waits: the owner has a watchdog of its own.
	defer watchdog.Pause(ctx)()
	ctx, cancel := Merge(ctx, in.life)
	defer cancel()
	r := in.enqueue(ctx, preempts, fn)
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
	}
	if in.withdraw(r) {
		return context.Cause(ctx)
	}
	return <-r.done
}

func (in *Inbox) enqueue(ctx context.Context, preempts error, fn func(context.Context) error) *request {
	r := &request{ctx: ctx, fn: fn, done: make(chan error, 1), preempts: preempts}
	in.mu.Lock()
	defer in.mu.Unlock()
	place := len(in.requests)
	if preempts != nil {
		if i := slices.IndexFunc(in.requests, func(other *request) bool { return other.preempts == nil }); i >= 0 {
			place = i
		}
		in.interruptLocked(preempts)
	}
	in.requests = slices.Insert(in.requests, place, r)
	send(in.wake)
	return r
}

// withdraw reports false if the owner has already taken the request.
func (in *Inbox) withdraw(r *request) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	i := slices.Index(in.requests, r)
	if i >= 0 {
		in.requests = slices.Delete(in.requests, i, i+1)
	}
	return i >= 0
}

func (in *Inbox) serveRequest(r *request) error {
	if err := cmp.Or(context.Cause(in.life), context.Cause(r.ctx)); err != nil {
		return err
	}
	ctx, done := in.monitor.Begin(r.ctx)
	defer done()
	return fault.Recover(in.group.log, func() error { return r.fn(ctx) })
}

// Interruptible begins work of the owner that Interrupt and Preempt cancel. If a preempting request
// waits already, the context has ended from the start. Such stretches of work do not nest.
func (in *Inbox) Interruptible(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.interrupt = cancel
	if len(in.requests) > 0 && in.requests[0].preempts != nil {
		cancel(in.requests[0].preempts)
	}
	return ctx, func() { cancel(nil) }
}

// Interrupt cancels the owner's interruptible work, if there is any, and sends it events.
// Both happen at once, so the work that the events start is not cancelled.
func (in *Inbox) Interrupt(cause error, events Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.interruptLocked(cause)
	in.notifyLocked(events)
}

func (in *Inbox) interruptLocked(cause error) {
	if in.interrupt != nil {
		in.interrupt(cause)
	}
}

// IsPreempted reports whether a preempting request waits for the owner.
func (in *Inbox) IsPreempted() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.requests) > 0 && in.requests[0].preempts != nil
}
