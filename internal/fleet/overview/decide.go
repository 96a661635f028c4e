package overview

import (
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
)

// Rules say when a rollout takes its next step.
type Rules struct {
	// Steps are rising percents.
	Steps []float64
	// Healthy is the percent of a step's sites that must be healthy. Silent sites are not counted.
	Healthy float64
	// MinSites is how many sites must be healthy over all steps, unless the rollout has fewer.
	MinSites int
	// MaxFailed is how many sites may fail without halting the rollout.
	MaxFailed int
	// Soak is the shortest time that a step lasts.
	Soak time.Duration
	// SyncTimeout is the time after which a site that has not fetched the step counts as silent.
	SyncTimeout time.Duration
}

// Outcome is what `channel advance` does with a rollout.
type Outcome string

// The outcomes.
const (
	Advanced Outcome = "advanced"
	Waiting  Outcome = "waiting"
	Done     Outcome = "done"
	Halted   Outcome = "halted"
)

// Decision is the outcome for one rollout, with its reason.
type Decision struct {
	Bundle  string  `json:"bundle"`
	Version string  `json:"version,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Percent is the rollout's percent after the decision.
	Percent float64 `json:"percent"`
	Reason  string  `json:"reason"`
	// Step counts the sites that the current step has added, and All the sites of every step.
	Step Counts `json:"step"`
	All  Counts `json:"all"`
}

// maxNamedSites is how many sites a reason names.
const maxNamedSites = 3

// rolloutStats sums up the reports of a rollout's sites.
type rolloutStats struct {
	step, all Counts
	// names has the sites that a reason may name, by outcome.
	names map[outcomeAtSite][]string
	// untrusted are the sites whose report may hide a failure.
	untrusted []*Site
	// stalled are the sites where the revision has stalled.
	stalled []string
	// stepReported says that at least one site has reported the current step.
	stepReported bool
}

func statsOf(url string, entry channel.Entry, sites []*Site, timedOut bool) rolloutStats {
	rollout := entry.Rollout
	stats := rolloutStats{names: map[outcomeAtSite][]string{}}
	for _, s := range sites {
		if sequence, _ := s.sequence(url); sequence >= rollout.Publisher.Step.Sequence && !s.Silent {
			stats.stepReported = true
		}
		outcome, applies := rolloutOutcome(s, url, entry, timedOut)
		if !applies {
			continue
		}
		if s.Condition.MayHideFailure() && !s.isUnknown {
			stats.untrusted = append(stats.untrusted, s)
		}
		if b := s.bundle(url, entry.Name); b != nil && outcome == pending && b.HasStalled(rollout.Digest()) {
			stats.stalled = append(stats.stalled, s.Name())
		}
		stats.all.add(outcome)
		if rollout.Adds(s.Name()) {
			stats.step.add(outcome)
		}
		if outcome == failed || rollout.Adds(s.Name()) {
			stats.names[outcome] = append(stats.names[outcome], s.Name())
		}
	}
	return stats
}

// Decide evaluates the rollout of an entry of the channel at url. It changes nothing.
func (rules Rules) Decide(url string, entry channel.Entry, sites []*Site, now time.Time) Decision {
	rollout := entry.Rollout
	age := now.Sub(rollout.Publisher.Step.At)
	stats := statsOf(url, entry, sites, age >= rules.SyncTimeout)
	next := slices.IndexFunc(rules.Steps, func(step float64) bool { return step > rollout.Percent })
	current := step{
		rolloutStats: stats, subject: "the new revision", listKey: "rollout.sites", halted: rollout.Halted,
		share:    describeStep(rollout.Percent, stats.step.Healthy, stats.step.active()),
		soakLeft: rules.Soak - age, isNearEnd: next < 0 || next == len(rules.Steps)-1,
	}
	d := Decision{
		Bundle: entry.Name, Version: rollout.Version, Percent: rollout.Percent, Step: stats.step, All: stats.all,
	}
	switch d.Outcome, d.Reason = rules.judge(current); {
	case d.Outcome != Advanced:
	case next < 0:
		d.Outcome = Done
	default:
		d.Percent = rules.Steps[next]
	}
	return d
}

// step is the current step of a rollout, or of a state in a channel's rings.
type step struct {
	rolloutStats
	// subject is what the step tries out, listKey is the key that names its sites,
	// and share says how many of them are healthy. All three are for the reason.
	subject, listKey, share string
	halted                  string
	soakLeft                time.Duration
	// isNearEnd says that this step or the next one has all sites.
	isNearEnd bool
	// changesNoSite says that the step's sites have shown that it changes nothing there.
	changesNoSite bool
}

// judge returns Advanced if a step is complete, and otherwise Halted or Waiting.
func (rules Rules) judge(s step) (_ Outcome, reason string) {
	notFailed := s.all.Healthy + s.all.Pending + s.all.Silent
	switch {
	case s.halted != "":
		return Halted, s.halted
	case s.all.Failed > rules.MaxFailed:
		return Halted, s.subject + " failed at " + listNames(s.names[failed])
	case s.all.Failed+len(s.untrusted) > rules.MaxFailed:
		return Waiting, describeUntrusted(s.subject, s.untrusted)
	case s.all.Failed+len(s.stalled) > rules.MaxFailed:
		// A site cannot always tell a mistyped image from an outage, so the revision may still be at fault.
		return Waiting, "the sync of " + s.subject + " has stalled at " + listNames(s.stalled) +
			", and will be retried automatically"
	case !s.stepReported:
		return Waiting, "no site has reported since this step was published"
	case s.changesNoSite:
		return Advanced, s.share
	case float64(s.step.Healthy)*100 < rules.Healthy*float64(s.step.active()):
		notYet := listNames(slices.Concat(s.names[pending], s.names[failed]))
		return Waiting, fmt.Sprintf("%s, but --healthy requires %g%%; not healthy yet: %s",
			s.share, rules.Healthy, notYet)
	case s.all.Healthy < min(rules.MinSites, notFailed), s.isNearEnd && s.all.Healthy == 0:
		return Waiting, fmt.Sprintf("too few sites are healthy on %s (%d healthy, %d pending, %d silent); "+
			"wait for them, or add online sites to %s in the channel file",
			s.subject, s.all.Healthy, s.all.Pending, s.all.Silent, s.listKey)
	case s.soakLeft > 0 && s.step.active() > 0:
		return Waiting, fmt.Sprintf("%s; the soak time ends in %s", s.share, s.soakLeft.Round(time.Second))
	default:
		return Advanced, s.share
	}
}

// describeStep says how many of a step's sites are healthy. active leaves out the silent sites.
func describeStep(percent float64, healthy, active int) string {
	if active == 0 {
		return fmt.Sprintf("the %g%% step has no sites to wait for", percent)
	}
	return describeShare(healthy, active, "site", fmt.Sprintf("the %g%% step", percent))
}

func describeShare(healthy, active int, noun, where string) string {
	verb := "are"
	if healthy == 1 || active == 1 {
		verb = "is"
	}
	return fmt.Sprintf("%d of %s in %s %s healthy", healthy, term.Plural(active, noun), where, verb)
}

// describeUntrusted says why a rollout waits for sites whose reports cannot be trusted. sites must not be empty.
func describeUntrusted(subject string, sites []*Site) string {
	var names []string
	for _, s := range sites {
		names = append(names, s.Name())
	}
	first := sites[0]
	return fmt.Sprintf("no trusted report from %s, so %s may have failed there; %s is %s: %s",
		listNames(names), subject, first.Name(), first.Condition, first.Reason)
}

func listNames(names []string) string { return term.List(names, maxNamedSites) }

// Ahead finds a site that is ahead of the given state of the channel at url: the site has a different state, with the
// same or a higher sequence, signed by one of signers. Such a site shows that the registry has lost a state.
// Ahead returns the site with the highest sequence, or "".
func Ahead(sites []*Site, url string, sequence uint64, digest string, signers []string) (site string, highest uint64) {
	for _, s := range sites {
		for _, c := range s.Channels {
			isAhead := c.URL == url && c.Sequence >= sequence && c.Digest != digest
			if isAhead && c.Sequence > highest && slices.Contains(signers, c.Signer) {
				site = s.Name()
				highest = c.Sequence
			}
		}
	}
	return site, highest
}
