package sched

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
)

const (
	first Event = 1 << iota
	second
)

var errUrgent = errors.New("urgent")

// inBubble runs a test with a fake clock and an inbox that has not started.
func inBubble(t *testing.T, test func(t *testing.T, in *Inbox, stop context.CancelFunc)) {
	synctest.Test(t, func(t *testing.T) {
		life, stop := context.WithCancel(t.Context())
		group := NewGroup(slog.New(slog.DiscardHandler))
		defer group.Wait()
		defer stop()
		test(t, group.NewInbox(life, "the owner"), stop)
	})
}

// block has the owner run a request until the returned function is called.
func block(t *testing.T, in *Inbox) (release func()) {
	released := make(chan struct{})
	go func() {
		assert.NoError(t, in.Do(t.Context(), func(context.Context) error {
			<-released
			return nil
		}))
	}()
	synctest.Wait()
	return func() {
		close(released)
		synctest.Wait()
	}
}

func TestEventsMergeWhileTheOwnerIsBusy(t *testing.T) {
	inBubble(t, func(t *testing.T, in *Inbox, _ context.CancelFunc) {
		var seen []Event
		in.Start(func(context.Context) time.Time {
			seen = append(seen, in.Take(first|second))
			return time.Time{}
		})
		synctest.Wait()
		release := block(t, in)
		in.Notify(first)
		in.Notify(second)
		in.Notify(first)
		release()
		require.Equal(t, []Event{0, first | second}, seen)
	})
}

func TestTheStepRunsAtTheTimeThatItAskedFor(t *testing.T) {
	inBubble(t, func(t *testing.T, in *Inbox, _ context.CancelFunc) {
		steps := make(chan time.Time, 2)
		in.Start(func(context.Context) time.Time {
			steps <- time.Now()
			return time.Now().Add(time.Hour)
		})
		start := <-steps
		require.Equal(t, time.Hour, (<-steps).Sub(start))
	})
}

func TestAPreemptingRequestCancelsTheWorkAndGoesFirst(t *testing.T) {
	inBubble(t, func(t *testing.T, in *Inbox, _ context.CancelFunc) {
		in.Start(nil)
		var order []string
		do := func(fn func(context.Context) error) {
			go func() { assert.NoError(t, in.Do(t.Context(), fn)) }()
			synctest.Wait()
		}
		do(func(ctx context.Context) error {
			ctx, done := in.Interruptible(ctx)
			defer done()
			<-ctx.Done()
			order = append(order, context.Cause(ctx).Error())
			// Work that begins while the request waits must not hold it up either.
			ctx, done = in.Interruptible(context.WithoutCancel(ctx))
			defer done()
			assert.ErrorIs(t, context.Cause(ctx), errUrgent)
			return nil
		})
		do(func(context.Context) error {
			order = append(order, "ordinary")
			return nil
		})
		require.NoError(t, in.Preempt(t.Context(), errUrgent, func(context.Context) error {
			order = append(order, "preempting")
			return nil
		}))
		synctest.Wait()
		require.Equal(t, []string{"urgent", "preempting", "ordinary"}, order)
	})
}

func TestARequestWhoseCallerHasGoneRunsOnlyIfAwaited(t *testing.T) {
	inBubble(t, func(t *testing.T, in *Inbox, _ context.CancelFunc) {
		in.Start(nil)
		release := block(t, in)
		var ran []string
		run := func(name string) func(context.Context) error {
			return func(ctx context.Context) error {
				ran = append(ran, name)
				return ctx.Err()
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, in.Do(ctx, run("do")), context.DeadlineExceeded)
		require.ErrorIs(t, in.Await(ctx, run("await")), context.DeadlineExceeded)
		release()
		require.Equal(t, []string{"await"}, ran)
	})
}

func TestNoRequestRunsOrWaitsOnceTheOwnerHasEnded(t *testing.T) {
	inBubble(t, func(t *testing.T, in *Inbox, stop context.CancelFunc) {
		in.Start(nil)
		stop()
		in.Wait()
		never := func(context.Context) error { return errors.New("it ran") }
		require.ErrorIs(t, in.Do(t.Context(), never), context.Canceled)
		require.ErrorIs(t, in.Await(t.Context(), never), context.Canceled)
	})
}

func TestAPanicOfARequestLeavesTheOwnerAlive(t *testing.T) {
	inBubble(t, func(t *testing.T, in *Inbox, _ context.CancelFunc) {
		in.Start(nil)
		err := in.Do(t.Context(), func(context.Context) error { panic("injected") })
		require.True(t, problem.Is(err, problem.InternalError))
		require.NoError(t, in.Do(t.Context(), func(context.Context) error { return nil }))
	})
}

func TestARegistrysPauseOutlastsARequestToPollButNotForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var timer PollTimer
		timer.AfterPoll(false, time.Minute, 2*time.Minute)
		timer.Expire()
		require.WithinRange(t, timer.Next(), time.Now().Add(2*time.Minute), time.Now().Add(3*time.Minute))

		timer.AfterPoll(false, time.Minute, 24*time.Hour)
		require.WithinRange(t, timer.Next(), time.Now().Add(10*time.Minute), time.Now().Add(12*time.Minute))
	})
}
