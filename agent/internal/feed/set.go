// Package feed keeps the site's channels and its key list current.
//
// A Poller verifies what is on offer and stores it. It then asks the supervisor to work out anew what the site
// should run. So a channel's bundle is one like any other, and works offline.
package feed

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// Resolver works out anew what the site should run, from the same files and today's records.
type Resolver interface {
	// Resolve puts the result in force if isNews, which may be nil for "always", says so.
	Resolve(ctx context.Context, isNews func(next, current *desired.Site) bool) error
}

// Set has a Poller for each feed that any config has named since the start. It is safe for concurrent use.
type Set struct {
	env      *env.Env
	site     *view.Holder
	resolver Resolver

	mu      sync.Mutex
	pollers map[string]*Poller
}

// NewSet returns an empty Set.
func NewSet(env *env.Env, site *view.Holder, resolver Resolver) *Set {
	return &Set{env: env, site: site, resolver: resolver, pollers: map[string]*Poller{}}
}

// namesOf returns the names under which the store has a site's feeds.
func namesOf(site *desired.Site) (names []string) {
	if site.KeyList != nil {
		names = append(names, store.KeyList)
	}
	for i := range site.Channels {
		names = append(names, site.Channels[i].URL())
	}
	return names
}

// Add makes the pollers that a site needs. It comes before that site is published, and Start comes after.
func (s *Set) Add(site *desired.Site) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range namesOf(site) {
		if s.pollers[name] == nil {
			s.pollers[name] = newPoller(s, name)
		}
		s.pollers[name].noteArrival(site)
	}
}

// Start starts the pollers that do not run yet, and has the others look at the site that was published.
func (s *Set) Start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pollers {
		p.start.Do(func() { s.env.Start(p.inbox, p.stepAndWatchAge) })
		p.inbox.Notify(0) // an import brings a version with no poll, and that version may go stale sooner
	}
}

// Poller returns the poller of a channel's URL, or of store.KeyList. Some published site must have had that feed.
func (s *Set) Poller(name string) *Poller {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pollers[name]
}

// PollSoon has all feeds polled now. It does not wait.
func (s *Set) PollSoon() {
	for _, name := range namesOf(s.site.Current().Desired) {
		s.Poller(name).inbox.Notify(pollNow)
	}
}

// PollAll polls the feeds that have not been polled since a time, and waits for that.
func (s *Set) PollAll(ctx context.Context, since time.Time) {
	var polls sync.WaitGroup
	for _, name := range namesOf(s.site.Current().Desired) {
		p := s.Poller(name)
		polls.Go(func() {
			// Nothing new starts while a state is deferred, so the poller must not sleep out its interval.
			if p.Poll(ctx, since) != nil && p.LastPoll().Deferred != "" {
				p.inbox.Notify(pollNow)
			}
		})
	}
	polls.Wait()
}

// PollKeyList comes before anything new is verified, since its key may have been revoked.
// Only a key list that could not be asked for holds that back.
func (s *Set) PollKeyList(ctx context.Context, settings *desired.Bundle, since time.Time) error {
	if !settings.Rotates() {
		return nil
	}
	err := s.Poller(store.KeyList).Poll(ctx, since)
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Code == problem.SourceUnreachable {
		return problem.New(p.Code, "cannot check the key list before verifying an update: "+p.Message).WithHint(p.Hint)
	}
	return context.Cause(ctx)
}

// Flush writes what only memory has. It comes after the pollers have stopped.
func (s *Set) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pollers {
		p.save()
	}
}
