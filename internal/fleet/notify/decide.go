package notify

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

const (
	// A site can be in siteBurst messages in a row, and then in one for each siteCost.
	siteBurst = 10
	siteCost  = time.Hour
	// maxWaits limits how often further sites can renew Rules.Wait.
	maxWaits = 5
	// maxMessages is how many messages of one kind a read can cause. The last one takes all further sites.
	maxMessages = 5
	// outageGrace is twice the longest time after which a site tries again to send a report.
	outageGrace = 10 * time.Minute
	// maxExcuse keeps a registry that fails every few minutes from hiding a silent site for ever.
	maxExcuse = time.Hour
	// maxBlindTime is how long reads may fail before people are told.
	maxBlindTime = 15 * time.Minute
	// forgetAfter is how long a site's state outlasts the site.
	forgetAfter = 30 * 24 * time.Hour
)

// Rules say when events become messages.
type Rules struct {
	// Wait is how long a message waits for further sites with the same cause.
	Wait time.Duration
	// Every is the shortest time between two messages about one cause, while that cause lasts.
	Every time.Duration
}

// Reading is one complete read of a fleet.
type Reading struct {
	At    time.Time
	Sites []*overview.Site
	// Channel is nil unless it was read and verified. What sites say about rollouts is never used.
	Channel *channel.Document
	// Bundle, if set, selects the rollouts of one bundle.
	Bundle string
}

// Decide returns the messages that are due, and the state once they are sent. It changes neither argument.
func (r Rules) Decide(was State, reading Reading) (State, []Message) {
	now := reading.At
	state := was
	var aboutWatcher []Message
	if was.ToldBlind {
		aboutWatcher = []Message{Message{Kind: Sighted, At: now, Title: "tender can read the fleet again"}.sealed()}
	}
	if !was.BlindSince.IsZero() {
		state.BlindSince = time.Time{}
		state.ToldBlind = false
		state.SightedAt = now
	}
	state.Sent = map[string]time.Time{}
	for group, at := range was.Sent {
		if now.Sub(at).Abs() < r.Every {
			state.Sent[group] = at
		}
	}
	var groups map[string][]event
	state.Sites, groups = gather(state, reading)
	var due [][]event
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if r.isDue(state, groups[name], now) {
			due = append(due, groups[name])
		}
	}
	for _, e := range slices.Concat(due...) {
		site := state.Sites[e.site.Name()].told(e)
		site.PaidUntil = now.Add(max(site.PaidUntil.Sub(now), 0) + siteCost)
		state.Sites[e.site.Name()] = site
		state.Sent[e.group] = now
	}
	var aboutRollouts []Message
	state.Channel, aboutRollouts = decideRollouts(was.Channel, reading)
	return state, slices.Concat(aboutWatcher, aboutSites(due, now), aboutRollouts)
}

// decideBlind is Decide for a read that has failed. It says nothing about any site.
func decideBlind(state State, now time.Time) (State, []Message) {
	if state.BlindSince.IsZero() {
		state.BlindSince = now
	}
	if state.ToldBlind || now.Sub(state.BlindSince) < maxBlindTime {
		return state, nil
	}
	state.ToldBlind = true
	detail := "Every read since " + state.BlindSince.UTC().Format(time.DateTime) + " UTC has failed, so a " +
		"failure at a site would go unnoticed. The reason is in the output of tender fleet."
	m := Message{Kind: Blind, At: now, Title: "tender cannot read the fleet", Details: []string{detail}}
	return state, []Message{m.sealed()}
}

// gather notes each site's pending event, and returns by group the events that nothing about the site delays.
func gather(state State, reading Reading) (map[string]siteState, map[string][]event) {
	now := reading.At
	sites := map[string]siteState{}
	for name, site := range state.Sites {
		if site.Told != "" && now.Sub(site.PaidUntil) < forgetAfter {
			site.Pending = ""
			site.PendingSince = time.Time{}
			sites[name] = site
		}
	}
	groups := map[string][]event{}
	for _, s := range reading.Sites {
		site := state.Sites[s.Name()]
		e := eventOf(s, site)
		switch {
		case e.kind == "" && (site.Told == "" || (site.Told == Recovered && now.After(site.PaidUntil))):
			delete(sites, s.Name())
			continue
		case e.kind == "":
			site.PendingSince = time.Time{}
		case e.group != site.Pending || site.PendingSince.After(now):
			site.PendingSince = now
		}
		site.Pending = e.group
		sites[s.Name()] = site
		// While the watcher could not reach the registry, the site probably could not either.
		isExcused := e.kind == Silent && now.Sub(state.SightedAt) < outageGrace &&
			now.Sub(site.PendingSince) < maxExcuse
		if e.kind != "" && !isExcused && site.PaidUntil.Sub(now) <= (siteBurst-1)*siteCost {
			groups[e.group] = append(groups[e.group], e)
		}
	}
	return sites, groups
}

func (r Rules) isDue(state State, events []event, now time.Time) bool {
	group := events[0].group
	if _, isRecent := state.Sent[group]; isRecent && lasts(state, group) {
		return false
	}
	var waits []time.Duration
	for _, e := range events {
		waits = append(waits, now.Sub(state.Sites[e.site.Name()].PendingSince))
	}
	return slices.Min(waits) >= r.Wait || slices.Max(waits) >= maxWaits*r.Wait
}

// lasts reports whether a group's last message is still true of some site.
// Untrusted reports always count as lasting, because any site can overwrite and restore those of all others.
func lasts(state State, group string) bool {
	if strings.HasSuffix(group, string(Untrusted)) {
		return true
	}
	for _, site := range state.Sites {
		if site.Group == group {
			return true
		}
	}
	return false
}
