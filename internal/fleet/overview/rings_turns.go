package overview

import (
	"cmp"
	"slices"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/status"
)

// Turn is what comes next in a ring that keeps sites apart.
type Turn struct {
	// Sites may now change to the ring's state.
	Sites []string
	// IsOver says that no site is known to be waiting for its turn.
	IsOver bool
}

// NextTurns returns a Turn for each ring. It admits one site of each pair at
// most, whichever rings the pair is in, and none while another site of the pair is changing.
func NextTurns(rings *channel.Rings, sites []*Site) []Turn {
	turns := make([]Turn, len(rings.List))
	pairs := map[string][]partner{}
	for _, s := range sites {
		isUnreadable := s.Condition.MayHideFailure() && !s.isUnknown
		if isUnreadable && rings.List[rings.PlaceOf(s.Name(), nil).Position].Apart != "" {
			return turns // Any site may be the partner of this one, which may be in the middle of a change.
		}
		if p, isPartner := partnerOf(s, rings); isPartner {
			pairs[p.reported.Pair] = append(pairs[p.reported.Pair], p)
		}
	}
	for i, ring := range rings.List {
		turns[i].IsOver = ring.Apart != "" && !ring.IsOpen
	}
	for _, pair := range pairs {
		waiting := slices.DeleteFunc(slices.Clone(pair), func(p partner) bool { return !p.isWaiting })
		for _, p := range pair {
			turns[p.position].IsOver = turns[p.position].IsOver && !p.isWaiting && !p.isChanging
		}
		if len(waiting) > 0 && !slices.ContainsFunc(pair, func(p partner) bool { return p.isChanging }) {
			next := slices.MinFunc(waiting, comparePartners)
			turns[next.position].Sites = append(turns[next.position].Sites, next.Name())
		}
	}
	for _, turn := range turns {
		slices.Sort(turn.Sites)
	}
	return turns
}

// partner is a site that is kept apart from the others of its pair.
type partner struct {
	*Site
	reported *status.Ring
	position int
	// isChanging is also set if the site may be changing, or has failed.
	isWaiting, isChanging bool
}

func partnerOf(s *Site, rings *channel.Rings) (_ partner, isPartner bool) {
	p := partner{Site: s, reported: s.ring(rings.Address)}
	positions := positionsOf(s, rings, true)
	if len(positions) == 0 || p.reported.Pair == "" {
		return p, false
	}
	p.position = positions[0]
	ring := rings.List[p.position]
	sequence, _ := s.sequence(rings.Address)
	step := ring.Publisher.Step.Sequence
	isBehind := p.reported.SiteState < ring.State
	switch {
	case step == 0, sequence < step && !s.Silent:
		p.isChanging = true // The site may have begun the ring's earlier state since its report.
	case isBehind && rings.State(ring.State).Halted != "":
	case isBehind && !ring.IsOpen && !slices.Contains(ring.Admitted, s.Name()):
		p.isWaiting = true
	default:
		p.isChanging = !isSettled(outcomeOfState(p.reported, ring.State, rings.Stable))
	}
	return p, true
}

// comparePartners puts a site first that is unwell or busy, so that its healthy partner stays as it is. A silent
// site comes last, because its turn may never end. Otherwise the site that is furthest behind comes first.
func comparePartners(a, b partner) int {
	rank := func(p partner) int {
		switch {
		case p.Silent:
			return 2
		case isSettled(p.reported.OutcomeOf(p.reported.SiteState, 0)):
			return 1
		default:
			return 0
		}
	}
	return cmp.Or(
		rank(a)-rank(b),
		cmp.Compare(a.reported.SiteState, b.reported.SiteState),
		cmp.Compare(a.Name(), b.Name()),
	)
}

func isSettled(outcome status.ChangeOutcome) bool {
	return outcome == "" || outcome == status.ChangeHealthy
}
