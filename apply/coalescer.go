package apply

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/tender-edge/tender/internal/base/watchdog"
)

// coalescer lets all callers that arrive while a request is under way share the next request, so that a hundred
// bundles cost about what one does. Unlike with singleflight, no answer is older than its query.
type coalescer[Q, A comparable] struct {
	mu        sync.Mutex
	next      *batch[Q, A]
	isRunning bool
}

// batch is the queries that share one request.
type batch[Q, A comparable] struct {
	queries []Q
	fetch   func(context.Context, []Q) (A, error)

	done       chan struct{}
	answer     A
	err        error
	panicTrace string
}

func (c *coalescer[Q, A]) do(ctx context.Context, query Q, fetch func(context.Context, []Q) (A, error)) (A, error) {
	defer watchdog.Pause(ctx)() // Each request has its own timeout.
	b := c.enqueue(query, fetch)
	select {
	case <-b.done:
	case <-ctx.Done():
		var none A
		return none, ctx.Err()
	}
	if b.panicTrace != "" {
		panic(b.panicTrace)
	}
	return b.answer, b.err
}

func (c *coalescer[Q, A]) enqueue(query Q, fetch func(context.Context, []Q) (A, error)) *batch[Q, A] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &batch[Q, A]{fetch: fetch, done: make(chan struct{})}
	}
	c.next.queries = append(c.next.queries, query)
	if !c.isRunning {
		c.isRunning = true
		go c.drain()
	}
	return c.next
}

func (c *coalescer[Q, A]) drain() {
	for {
		c.mu.Lock()
		b := c.next
		c.next = nil
		c.isRunning = b != nil
		c.mu.Unlock()
		if b == nil {
			return
		}
		b.run()
	}
}

// run uses no caller's context, so that a caller that gives up does not fail the others.
func (b *batch[Q, A]) run() {
	defer close(b.done)
	defer func() {
		if value := recover(); value != nil {
			b.panicTrace = fmt.Sprintf("%v\n%s", value, debug.Stack())
		}
	}()
	b.answer, b.err = b.fetch(context.Background(), b.queries)
}

// coalescedGetter is a coalescer for a request that takes no arguments.
type coalescedGetter[A comparable] struct {
	requests coalescer[struct{}, A]
}

func (g *coalescedGetter[A]) get(ctx context.Context, fetch func(context.Context) (A, error)) (A, error) {
	return g.requests.do(ctx, struct{}{}, func(ctx context.Context, _ []struct{}) (A, error) { return fetch(ctx) })
}
