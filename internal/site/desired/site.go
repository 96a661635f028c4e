// Package desired works out what a site should run, from its config and the channels and key list on record.
//
// Resolve is a pure function of its arguments. Only Bundle.Policy reads files.
package desired

import (
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/store"
)

// Site is what a site should run. It never changes: a new config or a new state of a channel gives another Site.
type Site struct {
	// Config is what the box's own files say.
	Config *config.Config
	// Link has the settings for reports and downloads that are in force, from the config and the channels.
	Link config.LinkSettings
	// Bundles are the config's own bundles, and then those of the channels.
	Bundles  []Bundle
	Channels []Channel
	// KeyList is nil if the config has no rootKeys.
	KeyList *KeyList
	// Refusals are the entries of channels that cannot be used.
	Refusals []Refusal
	// Staged are bundles as they will be once their channel's rollout reaches this site.
	Staged []Bundle
}

// Refusal is an entry of a channel that cannot be used.
type Refusal struct {
	Name, Channel string
	Problem       *problem.Problem
}

// Channel is a channel that the site follows.
type Channel struct {
	// Source has the channel's address, its interval and who must have signed it.
	Source Bundle
	// InForce is zero until a state of the channel has come.
	InForce ChannelState
	// BlockedReason, if set, says why the state in force must be fetched again. Nothing new starts meanwhile.
	BlockedReason string
	// IsOutdated says that the channel's address has another state than the one in force.
	IsOutdated bool
	// PollFailed says that the channel's last poll failed, on a site that follows other channels too.
	PollFailed bool
	Warnings   []*problem.Problem
	// Operations are empty unless enough keys that the site trusts today have signed them.
	Operations channel.Operations
	// LacksOperations says that a tender which knows no operations has stored the state in force.
	LacksOperations bool
	// Actions are those for this site, the oldest first. None runs while ActionLog is nil.
	Actions   []Action
	ActionLog *store.ActionLog
	// Unmatched has the IDs of the actions for other sites that have no record yet.
	// Their record keeps a later change of the site's values from setting them off.
	Unmatched []string
	// Ring is nil unless the channel has rings.
	Ring *Ring
	// PendingBundles are the channel's bundles for this site that are not in use:
	// their rollout has not reached the site, or the config or another channel overrides them.
	PendingBundles []string
	// Removals are the bundles that the channel uninstalls, with the settings that say when.
	Removals []Bundle
	// Excluded is what the channel's record should say of the removals whose selector leaves this site out.
	Excluded map[string]store.Exclusion
}

// ChannelState is one signed state of a channel.
type ChannelState struct {
	Digest      string
	Sequence    uint64
	PublishedAt time.Time
	// Signers are those of its signers that the site trusts today.
	Signers []string
}

// URL returns the channel's address.
func (c *Channel) URL() string { return c.Source.Ref.String() }

// Name returns the site's name.
func (s *Site) Name() string { return s.Config.Site }

// Bundle returns the bundle of that name, or nil.
func (s *Site) Bundle(name string) *Bundle { return findBundle(s.Bundles, name) }

func findBundle(bundles []Bundle, name string) *Bundle {
	for i := range bundles {
		if bundles[i].Name == name {
			return &bundles[i]
		}
	}
	return nil
}

// BundleNames returns the names of the bundles, in order.
func (s *Site) BundleNames() []string {
	var names []string
	for i := range s.Bundles {
		names = append(names, s.Bundles[i].Name)
	}
	return names
}

// Channel returns the channel at url, or nil.
func (s *Site) Channel(url string) *Channel {
	for i := range s.Channels {
		if s.Channels[i].URL() == url {
			return &s.Channels[i]
		}
	}
	return nil
}

// Refusal returns why the channel's entry of that name cannot be used, or nil.
func (s *Site) Refusal(name string) *Refusal {
	if i := slices.IndexFunc(s.Refusals, func(r Refusal) bool { return r.Name == name }); i >= 0 {
		return &s.Refusals[i]
	}
	return nil
}

// Removal returns the settings under which a channel uninstalls a bundle, or nil.
func (s *Site) Removal(name string) *Bundle {
	for i := range s.Channels {
		if removal := findBundle(s.Channels[i].Removals, name); removal != nil {
			return removal
		}
	}
	return nil
}

// RemovalNames returns the names of the bundles that the channels uninstall.
func (s *Site) RemovalNames() []string {
	var names []string
	for i := range s.Channels {
		for j := range s.Channels[i].Removals {
			names = append(names, s.Channels[i].Removals[j].Name)
		}
	}
	return names
}

// ClustersInUse leaves out the box's own cluster if all bundles go to others.
func (s *Site) ClustersInUse() []config.Cluster {
	all := s.Config.Clusters()
	if len(all) == 1 || slices.ContainsFunc(s.Bundles, func(b Bundle) bool { return b.Cluster.Name == "" }) {
		return all
	}
	return all[1:]
}

// ValuesOf returns the values that a state of a channel has for this site.
func (s *Site) ValuesOf(document *channel.Document) variables.Set {
	return document.Values(s.Name(), s.Config.OwnValues())
}
