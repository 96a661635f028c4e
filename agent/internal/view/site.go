// Package view is how the daemon's parts see each other: the site's bundles under one config, with their inboxes.
//
// The supervisor publishes a new Site at each change of the config or of a channel. All other parts only read it.
package view

import (
	"slices"
	"sync/atomic"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// Holder has the Site that is in force.
type Holder struct{ current atomic.Pointer[Site] }

// Current returns the Site that is in force.
func (h *Holder) Current() *Site { return h.current.Load() }

// Publish puts a Site in force.
func (h *Holder) Publish(site *Site) { h.current.Store(site) }

// Site is the box under one config. It never changes.
type Site struct {
	Desired *desired.Site
	// Bundles are in the order of Desired.Bundles.
	Bundles []*Bundle
	Clients

	env    *env.Env
	byName map[string]*Bundle
}

// Clients reach the registries. They are one client, unless a channel has set a rate limit.
type Clients struct {
	// Sources is for the bundles.
	Sources *source.Client
	// FeedSources is for the channels and the key list. No channel's rate limit applies to it,
	// so that a channel can never starve the next version of itself.
	FeedSources *source.Client
}

// NewSite returns a Site. One that is to be published has a Bundle for each of the desired ones.
func NewSite(env *env.Env, desired *desired.Site, clients Clients, bundles []*Bundle) *Site {
	site := &Site{Desired: desired, Bundles: bundles, Clients: clients, env: env, byName: map[string]*Bundle{}}
	for i := range desired.Bundles {
		site.byName[desired.Bundles[i].Name] = nil
	}
	for _, b := range bundles {
		site.byName[b.Name] = b
	}
	return site
}

// Config returns what the box's own files say.
func (s *Site) Config() *config.Config { return s.Desired.Config }

// Bundle returns a configured bundle, or nil.
func (s *Site) Bundle(name string) *Bundle { return s.byName[name] }

// Find returns a configured bundle, or tells a person why there is none.
func (s *Site) Find(name string) (*Bundle, error) {
	if b := s.Bundle(name); b != nil {
		return b, nil
	}
	if refusal := s.Desired.Refusal(name); refusal != nil {
		return nil, refusal.Problem
	}
	if s.IsOrphan(name) {
		return nil, problem.Usage(name+" is no longer in the config or a channel",
			"add the bundle again, or uninstall it with `tender remove "+name+"`")
	}
	return nil, status.UnknownBundle(name, s.Desired.BundleNames())
}

// Select is Find, and returns all bundles for an empty name.
func (s *Site) Select(name string) ([]*Bundle, error) {
	if name == "" {
		return s.Bundles, nil
	}
	b, err := s.Find(name)
	if err != nil {
		return nil, err
	}
	return []*Bundle{b}, nil
}

// Dependencies returns the bundles that a bundle depends on, without those that no channel has brought.
func (s *Site) Dependencies(settings *desired.Bundle) (found []*Bundle) {
	for _, name := range settings.DependsOn {
		if b := s.Bundle(name); b != nil {
			found = append(found, b)
		}
	}
	return found
}

// State returns the state of any bundle, configured or not.
func (s *Site) State(name string) store.State {
	if b := s.Bundle(name); b != nil {
		return b.State()
	}
	state, _ := s.env.Store.State(name) // whoever works on that bundle reports the error
	return state
}

// Snapshot returns the site as the rules of package policy see it now.
func (s *Site) Snapshot(noWindow bool) policy.Snapshot {
	return policy.Snapshot{Site: s.Desired, State: s.State, Clock: clock.Read(), NoWindow: noWindow}
}

// ListOrphans returns the bundles that are in the store and not in the config.
func (s *Site) ListOrphans() ([]string, error) {
	names, err := s.env.Store.Bundles()
	return slices.DeleteFunc(names, func(name string) bool {
		_, isConfigured := s.byName[name]
		return isConfigured
	}), err
}

// Orphans is ListOrphans for callers that guard no delete, and can do without the list.
func (s *Site) Orphans() []string {
	names, err := s.ListOrphans()
	if err != nil {
		s.env.Log.Error("cannot list the stored bundles", "error", err)
	}
	return names
}

// IsOrphan reports whether a bundle is among Orphans.
func (s *Site) IsOrphan(name string) bool { return slices.Contains(s.Orphans(), name) }

// PreviewBundle returns a bundle as it would be under other settings. It runs no goroutine, and stores nothing.
func (s *Site) PreviewBundle(settings *desired.Bundle) (*Bundle, error) {
	var running *state.Bundle
	if b := s.Bundle(settings.Name); b != nil {
		running = b.Bundle
	}
	preview, err := state.OpenPreview(s.env, s.Desired.Name(), settings, running)
	if err != nil {
		return nil, err
	}
	return NewIdleBundle(s.env, preview), nil
}

// Preview returns the site as it would be if it should run something else. All its bundles are previews.
func (s *Site) Preview(next *desired.Site) (*Site, error) {
	var bundles []*Bundle
	for i := range next.Bundles {
		b, err := s.PreviewBundle(&next.Bundles[i])
		if err != nil {
			return nil, err
		}
		bundles = append(bundles, b)
	}
	return NewSite(s.env, next, s.Clients, bundles), nil
}
