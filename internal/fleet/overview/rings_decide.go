package overview

import (
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/status"
)

// RingDecision is the outcome for one state of a channel with rings, with its reason.
type RingDecision struct {
	State   uint64  `json:"state"`
	Outcome Outcome `json:"outcome"`
	// Ring is the last ring that has the state after the decision.
	Ring   string `json:"ring"`
	Reason string `json:"reason"`
	// Step counts the sites that the state changes in the ring that was judged, and All those in every ring so far.
	Step Counts `json:"step"`
	All  Counts `json:"all"`
	// Unchanged is the number of sites in that ring at which the state changes nothing.
	Unchanged int `json:"unchanged"`
}

// DecideRings returns a decision for each state in flight, in the order of Rings.InFlight. It changes nothing.
func (rules Rules) DecideRings(rings *channel.Rings, sites []*Site, now time.Time) []RingDecision {
	var decisions []RingDecision
	soakingRing := -1
	turns := NextTurns(rings, sites)
	for _, flight := range rings.InFlight() {
		current, unchanged := rules.stepOf(rings, flight, sites, now)
		d := RingDecision{
			State: flight.State.ID, Ring: rings.List[flight.Front].Name,
			Step: current.step, All: current.all, Unchanged: unchanged,
		}
		switch d.Outcome, d.Reason = rules.judge(current); {
		case d.Outcome == Waiting:
			current.soakLeft = 0
			if onceSoaked, _ := rules.judge(current); onceSoaked == Advanced {
				soakingRing = flight.Front
			}
		case d.Outcome == Halted:
		case len(turns[flight.Front].Sites) > 0:
			d.Outcome = Waiting
			d.Reason += "; further sites are getting their turn"
		case flight.Front == len(rings.List)-1:
			d.Outcome = Done
		case flight.Front+1 == soakingRing:
			// Frequent pushes would otherwise start that ring's soak again and again, and none would get through.
			d.Outcome = Waiting
			d.Reason += "; an earlier state is still soaking in the ring " + rings.List[soakingRing].Name
		default:
			d.Ring = rings.List[flight.Front+1].Name
		}
		decisions = append(decisions, d)
	}
	return decisions
}

// stepOf also returns the number of sites in the flight's front ring at which the state changes nothing.
func (rules Rules) stepOf(
	rings *channel.Rings, flight channel.Flight, sites []*Site, now time.Time,
) (_ step, unchanged int) {
	front := rings.List[flight.Front]
	age := now.Sub(front.Publisher.Step.At)
	tally := ringTally{
		rings: rings, flight: flight, timedOut: age >= rules.SyncTimeout,
		stats: rolloutStats{names: map[outcomeAtSite][]string{}},
	}
	for _, s := range withNamedSites(sites, front.Sites) {
		tally.add(s)
	}
	counts := tally.stats.step
	current := step{
		rolloutStats: tally.stats, subject: fmt.Sprint("state ", flight.State.ID), listKey: "the ring's sites",
		share:  describeShare(counts.Healthy, counts.active(), "changed site", "the ring "+front.Name),
		halted: flight.State.Halted, soakLeft: max(rules.Soak, front.Soak) - age,
		isNearEnd: flight.Front >= len(rings.List)-2,
		// Silent sites may be changed. They are ignored only if another site of the ring has answered.
		changesNoSite: counts.active() == 0 && (tally.unchanged > 0 || counts.Silent == 0),
	}
	switch {
	case current.changesNoSite && tally.unchanged == 0:
		current.share = "no site reports that it is in the ring " + front.Name
	case current.changesNoSite:
		current.share = "the state changes no site in the ring " + front.Name
	case counts.active() == 0:
		current.share = "all sites in the ring " + front.Name + " are silent"
	}
	return current, tally.unchanged
}

// withNamedSites adds the named sites that have no report, so that a mistyped name does not empty a ring.
func withNamedSites(sites []*Site, names []string) []*Site {
	isKnown := map[string]bool{}
	for _, s := range sites {
		isKnown[s.Name()] = true
	}
	sites = slices.Clip(sites)
	for _, name := range names {
		if !isKnown[name] {
			sites = append(sites, placeholder(name, NeverSeen, "the site has never sent a report"))
		}
	}
	return sites
}

// ringTally sums up what the sites report of one state.
type ringTally struct {
	rings  *channel.Rings
	flight channel.Flight
	// timedOut makes a site silent if it has not fetched the current step.
	timedOut bool

	stats     rolloutStats
	unchanged int
}

func (t *ringTally) add(s *Site) {
	sequence, follows := s.sequence(t.rings.Address)
	hasStep := sequence >= t.rings.List[t.flight.Front].Publisher.Step.Sequence
	t.stats.stepReported = t.stats.stepReported || (hasStep && !s.Silent)
	reported := s.ring(t.rings.Address)
	change := outcomeOfState(reported, t.flight.State.ID, t.rings.Stable)
	positions := positionsOf(s, t.rings, hasStep)
	isInStep := slices.Contains(positions, t.flight.Front)
	switch {
	case change == status.ChangeFailed:
		t.count(s, failed, isInStep)
	case len(positions) == 0 || slices.Min(positions) > t.flight.Front:
	case s.Condition.MayHideFailure():
		if !s.isUnknown {
			t.stats.untrusted = append(t.stats.untrusted, s)
		}
		t.count(s, pending, isInStep)
	case s.Condition == NeverSeen, s.Condition == Unenrolled:
		t.count(s, silent, isInStep)
	case !follows:
	case s.Silent, !hasStep && t.timedOut:
		t.count(s, silent, isInStep)
	case !hasStep:
		// An old report of health proves nothing: the change may have broken the site's link since.
		t.count(s, pending, isInStep)
	default:
		t.addCurrent(s, change, isInStep)
	}
}

// addCurrent adds a site that has reported the current step, and no failure.
func (t *ringTally) addCurrent(s *Site, change status.ChangeOutcome, isInStep bool) {
	switch change {
	case "":
		if isInStep {
			t.unchanged++
		}
	case status.ChangeHealthy:
		t.count(s, healthy, isInStep)
	case status.ChangeStalled:
		t.stats.stalled = append(t.stats.stalled, s.Name())
		fallthrough
	default:
		t.count(s, pending, isInStep)
	}
}

func (t *ringTally) count(s *Site, outcome outcomeAtSite, isInStep bool) {
	t.stats.all.add(outcome)
	if isInStep {
		t.stats.step.add(outcome)
	}
	if isInStep || outcome == failed {
		t.stats.names[outcome] = append(t.stats.names[outcome], s.Name())
	}
}

// outcomeOfState returns "" if a state changes nothing at a site. reported may be nil.
func outcomeOfState(reported *status.Ring, state, stable uint64) status.ChangeOutcome {
	if reported == nil || reported.SiteState < state {
		return status.ChangePending
	}
	return reported.OutcomeOf(state, stable)
}

// positionsOf returns the rings that a site may be in. Only the site knows its own values, so its word
// counts once it is up to date. A site that is up to date and names no ring has a tender that knows none.
func positionsOf(s *Site, rings *channel.Rings, isUpToDate bool) (positions []int) {
	if reported := s.ring(rings.Address); reported != nil {
		isReported := func(ring channel.Ring) bool { return ring.Name == reported.Name }
		if i := slices.IndexFunc(rings.List, isReported); i >= 0 {
			positions = append(positions, i)
		}
	}
	if !isUpToDate {
		positions = append(positions, rings.PlaceOf(s.Name(), nil).Position)
	}
	return positions
}
