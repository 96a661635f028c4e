// Package live gives the status of a running daemon, from memory where that is fresher than the store.
package live

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tender-edge/tender/agent/internal/feed"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

const (
	// watchDebounce lets a burst of changes be told as one.
	watchDebounce = 200 * time.Millisecond
	// watchRecheck catches the one change that nobody announces: the time of day.
	watchRecheck = time.Minute
)

// Origin is a part of the daemon that has problems of its own, apart from any bundle.
type Origin int

// The origins, in the order in which the status shows their problems.
const (
	Listener Origin = iota
	Reporter
	Remover
	origins
)

// Status is the daemon's status. It is safe for concurrent use.
type Status struct {
	supervisor *supervisor.Supervisor

	mu       sync.Mutex
	problems [origins][]status.Problem
}

// NewStatus returns the status of a supervisor's site.
func NewStatus(s *supervisor.Supervisor) *Status { return &Status{supervisor: s} }

// SetProblems replaces the problems of one part.
func (s *Status) SetProblems(origin Origin, problems ...status.Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.problems[origin], problems) {
		s.problems[origin] = problems
		s.supervisor.Env.StatusChanges.Notify()
	}
}

// Reader returns a reader of the site in force.
func (s *Status) Reader() status.Reader {
	site := s.supervisor.Site.Current()
	env := s.supervisor.Env
	return status.Reader{
		Desired: site.Desired, Store: env.Store, SealKeys: env.Renders, Live: memory{site, s.supervisor.Feeds},
	}
}

// Site returns the whole status.
func (s *Status) Site() (status.Site, error) {
	// This is asked first, so that a reload in between is never shown as done too early.
	edited := s.supervisor.ConfigProblem()
	site, err := s.Reader().Site()
	if s.supervisor.Env.IsOneShot {
		site.Daemon = status.Stopped
	} else if edited != nil {
		site.Problems = append(site.Problems, *edited)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	site.Problems = append(site.Problems, slices.Concat(s.problems[:]...)...)
	return site, err
}

// Watch tells the status, and then each change of it, until ctx ends.
func (s *Status) Watch(ctx context.Context, tell func(status.Site) error) error {
	var last status.Site
	for {
		changed := s.supervisor.Env.StatusChanges.Next()
		site, err := s.Site()
		if err == nil && !reflect.DeepEqual(site, last) {
			last = site
			err = tell(site)
		}
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(watchRecheck):
		case <-ctx.Done():
		}
		if !sched.Sleep(ctx, watchDebounce) {
			return nil
		}
	}
}

// memory implements status.Live.
type memory struct {
	site  *view.Site
	feeds *feed.Set
}

func (m memory) Bundle(name string) (store.State, status.Activity) {
	b := m.site.Bundle(name)
	// The activity is read first, so that a sync which ends meanwhile is never shown half done.
	activity := b.Activity.Status()
	return b.State(), activity
}

func (m memory) FeedPoll(name string) store.Poll { return m.feeds.Poller(name).LastPoll() }

func (m memory) ChannelClocks(c *desired.Channel) policy.ChannelClocks {
	return m.feeds.Poller(c.URL()).Clocks(c)
}
