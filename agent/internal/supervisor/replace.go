package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/fetch"
	"github.com/tender-edge/tender/agent/internal/orphan"
	"github.com/tender-edge/tender/agent/internal/reconcile"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/source"
)

// replace stops the bundles that cannot go on under next. They resume from their last checkpoint, as after a restart.
// The others keep their watches, their timers and their work.
// A failure or a panic ends the daemon, since it may leave bundles stopped.
func (s *Supervisor) replace(ctx context.Context, next *desired.Site) error {
	err := fault.Recover(s.Env.Log, func() error { return s.stopAndStart(ctx, next) })
	if err != nil {
		s.fail(fmt.Errorf("cannot restart the bundles with the new config: %w", err))
	}
	return err
}

func (s *Supervisor) stopAndStart(ctx context.Context, next *desired.Site) error {
	old := s.Current()
	old.retireChanged(next)
	isNew := func(name string) bool { return old.Bundle(name) == nil }
	addsBundle := slices.ContainsFunc(next.BundleNames(), isNew)
	if err := s.Orphans.Reconfigure(ctx, addsBundle, func() error { return s.publish(next, old) }); err != nil {
		return err
	}

	current := s.Current()
	for _, b := range current.Bundles {
		w := current.Workers(b.Name)
		if w == old.Workers(b.Name) {
			w.follow(current.Site, old.Site)
			continue
		}
		b.Log.Info("starting with new settings")
		fetch.VerifyStored(b)
		w.start()
	}
	s.Feeds.Start()
	current.NotifyPeers("")
	s.Env.StatusChanges.Notify()
	return nil
}

// publish puts the next Generation in force. It takes over what goes on of old, which is nil at the start.
func (s *Supervisor) publish(next *desired.Site, old *Generation) error {
	clients := s.clientsFor(next, old)
	generation := &Generation{workers: map[string]*Workers{}}
	var bundles []*view.Bundle
	for i := range next.Bundles {
		settings := &next.Bundles[i]
		w := old.Workers(settings.Name)
		if w == nil || w.bundle.IsRetired() {
			var err error
			if w, err = s.open(next, settings); err != nil {
				return err
			}
		}
		generation.workers[settings.Name] = w
		bundles = append(bundles, w.bundle)
	}
	generation.Site = view.NewSite(s.Env, next, clients, bundles)
	for i, b := range bundles {
		b.SetSettings(&next.Bundles[i])
	}
	generation.markFirstInstalls(old)
	s.Feeds.Add(next)
	s.Site.Publish(generation.Site)
	s.current.Store(generation)
	s.Clusters.Retain(next.Config)
	return nil
}

// clientsFor keeps those of the old clients whose settings have not changed, with their connections and tokens.
func (s *Supervisor) clientsFor(next *desired.Site, old *Generation) (clients view.Clients) {
	cfg := next.Config
	isSame := old != nil && cfg.SameSources(old.Config())
	if isSame {
		clients = old.Clients
	} else {
		clients.FeedSources = s.newClient(cfg, cfg.Download.RateLimit)
	}
	switch limit := next.Link.RateLimit; {
	case limit == cfg.Download.RateLimit:
		clients.Sources = clients.FeedSources
	case !isSame || limit != old.Desired.Link.RateLimit:
		clients.Sources = s.newClient(cfg, limit)
	}
	return clients
}

func (s *Supervisor) newClient(cfg *config.Config, rateLimit int64) *source.Client {
	options := source.Options{
		Registries: cfg.Registries, RateLimit: rateLimit, NoPostQuantum: !cfg.Download.PostQuantum,
		UserAgent: version.UserAgent(), OnTraffic: s.Env.CountTraffic, Scratch: env.ScratchDir(cfg.StateDir),
	}
	if s.Env.IsOneShot {
		options.StallTimeout = sched.CommandTimeout
	}
	return source.NewClient(options)
}

// open returns the goroutines of a bundle, which have not started.
func (s *Supervisor) open(site *desired.Site, settings *desired.Bundle) (*Workers, error) {
	if err := orphan.FollowRename(s.Env, site, settings); err != nil {
		return nil, err
	}
	opened, err := state.Open(s.Env, site.Name(), settings)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancelCause(s.Env.Life)
	b := view.NewBundle(life, s.Env, opened)
	fetcher := fetch.New(life, s.Env, s.Site, s.Feeds, b)
	b.Fetcher = fetcher
	return &Workers{Fetcher: fetcher, Reconciler: reconcile.New(s.Parts, b), bundle: b, stop: stop}, nil
}
