package sched

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// Group has all goroutines of a daemon, so that it can wait for them and tell when one is stuck.
type Group struct {
	log        *slog.Logger
	goroutines sync.WaitGroup

	mu      sync.Mutex
	inboxes map[*Inbox]bool
}

// NewGroup returns an empty group. Panics of requests go to the log.
func NewGroup(log *slog.Logger) *Group { return &Group{log: log, inboxes: map[*Inbox]bool{}} }

// NewInbox returns an inbox that keeps what it is sent until it is started. name says what its owner is.
func (g *Group) NewInbox(life context.Context, name string) *Inbox {
	return &Inbox{name: name, life: life, group: g, wake: make(chan struct{}, 1)}
}

// Go starts a goroutine that needs no inbox.
func (g *Group) Go(fn func()) { g.goroutines.Go(fn) }

func (g *Group) run(in *Inbox, serve func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inboxes[in] = true
	g.goroutines.Go(func() {
		serve()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.inboxes, in)
	})
}

// Wait returns once all goroutines have ended.
func (g *Group) Wait() { g.goroutines.Wait() }

// Stuck names the owner of an inbox whose work has given no sign of progress for longer than limit, or returns "".
func (g *Group) Stuck(limit time.Duration) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	for in := range g.inboxes {
		if silence := in.monitor.SinceHeartbeat(); silence > limit {
			return fmt.Sprintf("%s has made no progress for %s", in.name, silence.Round(time.Second))
		}
	}
	return ""
}
