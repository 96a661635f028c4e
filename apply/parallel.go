package apply

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// inParallel calls fn for each item. The first error cancels the rest. A panic
// is raised again in the caller's goroutine, where it can be recovered.
func inParallel[T comparable](ctx context.Context, items []T, fn func(context.Context, T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var taken atomic.Int64
	nextIndex := func() int { return int(taken.Add(1)) - 1 }
	var panicTrace atomic.Pointer[string]
	var group sync.WaitGroup
	for range min(kube.InFlight, len(items)) {
		group.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					panicTrace.Store(new(fmt.Sprintf("%v\n%s", value, debug.Stack())))
					cancel(nil)
				}
			}()
			for i := nextIndex(); i < len(items) && ctx.Err() == nil; i = nextIndex() {
				if err := fn(ctx, items[i]); err != nil {
					cancel(err)
				}
			}
		})
	}
	group.Wait()
	if trace := panicTrace.Load(); trace != nil {
		panic(*trace)
	}
	return context.Cause(ctx)
}

// inSequence calls each function in turn. It stops at the first error, or when ctx has ended.
func inSequence(ctx context.Context, functions ...func(context.Context) error) error {
	for _, fn := range functions {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := fn(ctx); err != nil {
			return err
		}
	}
	return nil
}

// pollUntil calls try with a growing backoff, until try is done or fails. Reaching the timeout is not an error.
func pollUntil(ctx context.Context, timeout time.Duration, try func() (done bool, err error)) error {
	deadline := time.Now().Add(timeout)
	for backoff := 25 * time.Millisecond; ; backoff = min(2*backoff, 2*time.Second) {
		done, err := try()
		if done || err != nil || !time.Now().Before(deadline) {
			return err
		}
		if err := sleep(ctx, min(backoff, time.Until(deadline))); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func filter[T comparable](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
