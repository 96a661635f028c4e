package overview

import (
	"slices"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// outcomeAtSite is the state of one revision at one site.
type outcomeAtSite int

const (
	pending outcomeAtSite = iota
	healthy
	failed
	silent
)

// Counts is the number of sites at which a revision has each outcome.
type Counts struct {
	Healthy int `json:"healthy"`
	Pending int `json:"pending"`
	Failed  int `json:"failed"`
	Silent  int `json:"silent"`
}

// active leaves out the silent sites.
func (c Counts) active() int { return c.Healthy + c.Pending + c.Failed }

func (c *Counts) add(outcome outcomeAtSite) {
	switch outcome {
	case pending:
		c.Pending++
	case healthy:
		c.Healthy++
	case failed:
		c.Failed++
	case silent:
		c.Silent++
	}
}

// revisionOutcome returns the outcome of a revision of bundle b. A failure counts even if the site is silent.
func revisionOutcome(s *Site, b *status.Bundle, digest string) outcomeAtSite {
	isRunning := b.Running != nil && b.Running.Digest == digest
	switch {
	case b.HasFailed(digest),
		b.Rollout != nil && b.Rollout.Digest == digest && slices.ContainsFunc(b.Problems, isHaltedFailure):
		return failed
	case s.Silent:
		return silent
	case isRunning && b.State == policy.Synced && b.Health == apply.Healthy && b.Verdict() != status.OutOfSync:
		return healthy
	default:
		return pending
	}
}

// rolloutOutcome returns the outcome of an entry's rollout at a site, or false if the rollout does not apply there.
// Once timedOut is set, a site that has not fetched the current step counts as silent.
func rolloutOutcome(s *Site, url string, entry channel.Entry, timedOut bool) (outcomeAtSite, bool) {
	rollout := entry.Rollout
	b := s.bundle(url, entry.Name)
	sequence, follows := s.sequence(url)
	hasStep := sequence >= rollout.Publisher.Step.Sequence
	outcome := pending
	if b != nil {
		outcome = revisionOutcome(s, b, rollout.Digest())
	}
	switch {
	case outcome == failed:
		return failed, true
	case !rollout.Includes(s.Name()):
		return 0, false
	case s.Condition.MayHideFailure():
		return pending, true
	case s.Condition == NeverSeen, s.Condition == Unenrolled:
		return silent, true
	case !follows, hasStep && b == nil, b != nil && b.State == policy.DryRun:
		return 0, false
	case s.Silent, !hasStep && timedOut:
		return silent, true
	case !hasStep:
		// An old report of health proves nothing: the revision may have broken the site's link since.
		return pending, true
	default:
		return outcome, true
	}
}
