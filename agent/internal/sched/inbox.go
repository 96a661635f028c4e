// Package sched has the one way in which the daemon's goroutines talk to each other: through an Inbox.
package sched

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tender-edge/tender/internal/base/watchdog"
)

// CommandTimeout is how long a person or a script is kept waiting on a server that makes no progress.
const CommandTimeout = 15 * time.Second

// Event is a set of things that have happened, a bit for each. Events merge while they wait in an inbox.
type Event uint32

// Step does the work that is due, and returns when more will be. The zero time means only after an event.
type Step func(ctx context.Context) (next time.Time)

// Inbox feeds one goroutine, its owner. Others send it events, which never block, and requests, which run on
// that goroutine one at a time. So the owner's state needs no lock.
type Inbox struct {
	name    string
	life    context.Context
	group   *Group
	monitor watchdog.Monitor
	running sync.WaitGroup
	wake    chan struct{}

	mu         sync.Mutex
	events     Event
	isNotified bool
	requests   []*request
	// interrupt cancels the owner's interruptible work, if there is any.
	interrupt context.CancelCauseFunc
	// signal gets a value when one of signalled arrives.
	signalled Event
	signal    chan struct{}
}

// Start starts the owner's goroutine, which runs until the inbox's life ends. It calls step at once,
// after each event and request, and at the time that step has returned. With a nil step it only serves requests.
func (in *Inbox) Start(step Step) {
	in.Notify(0)
	in.running.Add(1)
	in.group.run(in, func() {
		defer in.running.Done()
		in.serve(step)
	})
}

// Wait returns once the owner's goroutine has ended.
func (in *Inbox) Wait() { in.running.Wait() }

func (in *Inbox) serve(step Step) {
	var next time.Time
	for in.life.Err() == nil {
		switch r, isNotified := in.nextWork(); {
		case r != nil:
			r.done <- in.serveRequest(r)
			in.Notify(0)
		case isNotified && step != nil:
			ctx, done := in.monitor.Begin(in.life)
			next = step(ctx)
			done()
		default:
			in.sleep(next)
		}
	}
}

// nextWork returns the first request or, with none, whether a step is due.
func (in *Inbox) nextWork() (_ *request, isNotified bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.requests) > 0 {
		first := in.requests[0]
		in.requests = slices.Delete(in.requests, 0, 1)
		return first, false
	}
	isNotified = in.isNotified
	in.isNotified = false
	return nil, isNotified
}

func (in *Inbox) sleep(until time.Time) {
	select {
	case <-Alarm(until):
		in.Notify(0)
	case <-in.wake:
	case <-in.life.Done():
	}
}

// Notify adds events to the inbox, and wakes its owner. With no events, it only has the owner look again.
func (in *Inbox) Notify(events Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.notifyLocked(events)
}

func (in *Inbox) notifyLocked(events Event) {
	in.events |= events
	in.isNotified = true
	send(in.wake)
	if events&in.signalled != 0 {
		send(in.signal)
	}
}

// Take removes those of the events that are in the inbox, and returns them. Only the owner calls it.
func (in *Inbox) Take(events Event) Event {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.events & events
	in.events &^= events
	return taken
}

// Has reports whether any of the events waits in the inbox.
func (in *Inbox) Has(events Event) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.events&events != 0
}

// SignalOn returns a channel that gets a value when one of the events arrives, so that the owner
// can react in the middle of long work. An inbox has one such channel.
func (in *Inbox) SignalOn(events Event) <-chan struct{} {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.signalled = events
	in.signal = make(chan struct{}, 1)
	return in.signal
}

// send leaves a value in a channel that has room for one.
func send(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
