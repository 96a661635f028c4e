package overview

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// Filter selects sites and their bundles. An empty field selects all.
type Filter struct {
	// Sites are patterns for path.Match.
	Sites                  []string
	Bundle, Version, State string
	Conditions             []Condition
	// Facts must all match.
	Facts []FactFilter
}

// Validate returns a usage error for a condition, pattern or state that can never match.
func (f Filter) Validate() error {
	for _, condition := range f.Conditions {
		if !slices.Contains(Conditions, condition) {
			return problem.Usage(fmt.Sprintf("--condition: unknown condition %q", condition), useOneOf(Conditions))
		}
	}
	for _, pattern := range f.Sites {
		if _, err := path.Match(pattern, ""); err != nil {
			return problem.Usage(fmt.Sprintf("--site: invalid pattern %q", pattern),
				"use a site name, in which * matches any text and ? matches one character")
		}
	}
	states := append(slices.Clone(policy.States), silentState)
	for _, health := range []apply.Health{apply.Healthy, apply.Progressing, apply.Degraded, apply.Unknown} {
		states = append(states, policy.State(health))
	}
	matches := func(state policy.State) bool { return strings.EqualFold(string(state), f.State) }
	if f.State != "" && !slices.ContainsFunc(states, matches) {
		return problem.Usage(fmt.Sprintf("--state: unknown state %q", f.State), useOneOf(states))
	}
	return nil
}

func useOneOf[T ~string](values []T) string {
	var names []string
	for _, value := range values {
		names = append(names, string(value))
	}
	return "use one of: " + strings.Join(names, ", ")
}

// MatchesName reports whether a site's name matches one of Sites. It is for Collector.Wants,
// so that the reports of other sites are not even read. An invalid pattern matches nothing.
func (f Filter) MatchesName(site string) bool {
	return len(f.Sites) == 0 || slices.ContainsFunc(f.Sites, func(pattern string) bool {
		matches, err := path.Match(pattern, site)
		return matches && err == nil
	})
}

// Apply drops the sites and bundles that do not match. It changes the sites in place.
func (f Filter) Apply(sites []*Site) []*Site {
	return slices.DeleteFunc(sites, func(s *Site) bool {
		s.Bundles = slices.DeleteFunc(s.Bundles, func(b status.Bundle) bool { return !f.matchesBundle(s, b) })
		if f.Bundle != "" && !s.Silent {
			s.assess()
		}
		return !f.keeps(s)
	})
}

func (f Filter) matchesBundle(s *Site, b status.Bundle) bool {
	state, health := s.DisplayState(b)
	return (f.Bundle == "" || f.Bundle == b.Name) &&
		(f.Version == "" || f.Version == Version(b.Running)) &&
		(f.State == "" || strings.EqualFold(f.State, state) || strings.EqualFold(f.State, health))
}

// keeps decides on a site whose bundles have already been filtered.
func (f Filter) keeps(s *Site) bool {
	switch {
	case len(f.Conditions) > 0 && !slices.Contains(f.Conditions, s.Condition):
		return false
	case slices.ContainsFunc(f.Facts, func(fact FactFilter) bool { return !fact.matches(s) }):
		return false
	case len(s.Bundles) > 0:
		return true
	case f.Version != "" || f.State != "":
		return false
	case f.Bundle == "":
		return true
	default:
		// A site that is silent, or cannot read its channel, may be meant to have the bundle.
		withoutBundles := status.Site{Problems: s.Problems, Channels: s.Channels}
		return s.Silent || withoutBundles.Verdict() != status.InSync
	}
}
