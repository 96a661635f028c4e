package overview

import (
	"cmp"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/status"
)

// View is what `tender fleet` shows.
type View struct {
	At         time.Time         `json:"at"`
	Conditions map[Condition]int `json:"conditions"`
	Summary    []Group           `json:"summary"`
	Rollouts   []Rollout         `json:"rollouts"`
	Rings      []Ring            `json:"rings"`
	Failures   []Failure         `json:"failures"`
	// Groups is set by GroupBy.
	Groups []FactGroup `json:"groups,omitzero"`
	// Sites must be the last field; see WriteJSON.
	Sites []*Site `json:"sites"`

	groupedBy []Fact
}

// Group counts the sites at which a bundle has the same version, state and health.
type Group struct {
	Bundle  string `json:"bundle"`
	Version string `json:"version"`
	State   string `json:"state"`
	Health  string `json:"health"`
	Sites   int    `json:"sites"`
}

// Rollout is the progress of one rollout. Its settings come from the site that has the newest state of the channel.
type Rollout struct {
	Channel string  `json:"channel"`
	Bundle  string  `json:"bundle"`
	Digest  string  `json:"digest"`
	Version string  `json:"version,omitempty"`
	Percent float64 `json:"percent"`
	Halted  string  `json:"halted,omitempty"`
	Counts
	// Outside is the number of sites that the rollout does not include yet.
	Outside int `json:"outside"`
}

// NewView summarizes sites.
func NewView(sites []*Site, now time.Time) View {
	conditions := map[Condition]int{}
	for _, s := range sites {
		conditions[s.Condition]++
	}
	return View{
		At:         now.UTC().Truncate(time.Second),
		Conditions: conditions,
		Summary:    groupsOf(sites),
		Rollouts:   rolloutsOf(sites),
		Rings:      ringsOf(sites),
		Failures:   failuresOf(sites),
		Sites:      append([]*Site{}, sites...),
	}
}

func groupsOf(sites []*Site) []Group {
	counts := map[Group]int{}
	for _, s := range sites {
		for _, b := range s.Bundles {
			state, health := s.DisplayState(b)
			counts[Group{Bundle: b.Name, Version: Version(b.Running), State: state, Health: health}]++
		}
	}
	groups := []Group{}
	for group, count := range counts {
		group.Sites = count
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(
			cmp.Compare(a.Bundle, b.Bundle),
			cmp.Compare(b.Sites, a.Sites),
			cmp.Compare(a.Version, b.Version),
			cmp.Compare(a.State, b.State),
			cmp.Compare(a.Health, b.Health),
		)
	})
	return groups
}

func rolloutsOf(sites []*Site) []Rollout {
	type entry struct{ bundle, channel string }
	type reported struct {
		sequence uint64
		rollout  *status.Rollout
	}
	newest := map[entry]reported{}
	for _, s := range sites {
		for _, b := range s.Bundles {
			key := entry{b.Name, b.Channel}
			if sequence, _ := s.sequence(b.Channel); sequence > newest[key].sequence {
				newest[key] = reported{sequence, b.Rollout}
			}
		}
	}
	rollouts := []Rollout{}
	for key, found := range newest {
		r := found.rollout
		if r == nil {
			continue
		}
		rollout := Rollout{
			Bundle: key.bundle, Channel: key.channel,
			Digest: r.Digest, Version: r.Version, Percent: r.Percent, Halted: r.Halted,
		}
		rollout.count(sites)
		rollouts = append(rollouts, rollout)
	}
	slices.SortFunc(rollouts, func(a, b Rollout) int {
		return cmp.Or(cmp.Compare(a.Bundle, b.Bundle), cmp.Compare(a.Channel, b.Channel))
	})
	return rollouts
}

func (r *Rollout) count(sites []*Site) {
	for _, s := range sites {
		b := s.bundle(r.Channel, r.Bundle)
		if b == nil {
			continue
		}
		reportsIncluded := b.Rollout != nil && b.Rollout.Digest == r.Digest && b.Rollout.Included
		included := channel.Within(s.Name(), r.Percent) || reportsIncluded
		outcome := revisionOutcome(s, b, r.Digest)
		if outcome == healthy || outcome == failed || (included && r.Halted == "") {
			r.add(outcome)
		} else {
			r.Outside++
		}
	}
}

// Passes reports whether `fleet --check` succeeds.
func (v View) Passes() bool {
	return len(v.Sites) > 0 &&
		!slices.ContainsFunc(v.Sites, func(s *Site) bool { return !s.Condition.Passes() }) &&
		!slices.ContainsFunc(v.Rollouts, func(r Rollout) bool { return r.Halted != "" }) &&
		!slices.ContainsFunc(v.Rings, func(r Ring) bool { return r.Halted != "" })
}
