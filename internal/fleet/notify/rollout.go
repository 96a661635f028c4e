package notify

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/status"
)

// completion says when a rollout at 100% is done. These are the defaults of `tender channel advance`.
var completion = overview.Rules{Healthy: 90, MinSites: 1, SyncTimeout: 30 * time.Minute}

// rolloutEvent is news about a rollout, or about a state in a channel's rings.
type rolloutEvent struct {
	kind         Kind
	name, detail string
}

// decideRollouts ignores a channel that is older than one it has seen, since anyone who can push can put that back.
func decideRollouts(was channelState, reading Reading) (channelState, []Message) {
	d := reading.Channel
	if d == nil || (d.Address == was.Address && d.Sequence < was.Sequence) {
		return was, nil
	}
	isFirst := d.Address != was.Address
	if isFirst {
		was = channelState{}
	}
	state := channelState{Address: d.Address, Sequence: d.Sequence, Rollouts: map[string]rolloutState{}}
	var events []rolloutEvent
	for key, now := range rolloutsIn(reading) {
		before := was.Rollouts[key].Told
		if now.Told != before && now.Told != "" && (now.Told != Ended || !isFirst) {
			events = append(events, rolloutEvent{now.Told, now.Name, now.detail})
		}
		if before == Ended && now.Told == "" && now.isAtFullSize {
			now.Told = Ended // A site that fails later does not start the rollout again.
		}
		state.Rollouts[key] = now.rolloutState
	}
	for key, gone := range was.Rollouts {
		if _, remains := state.Rollouts[key]; !remains && gone.Digest != "" && gone.Told != Ended {
			events = append(events, rolloutEvent{Ended, gone.Name, describeEnd(d, gone.Digest)})
		}
	}
	if d.Rings != nil {
		state.Stable = d.Rings.Stable
		if was.Stable != 0 && state.Stable > was.Stable {
			const detail = "it is the stable state of all rings"
			events = append(events, rolloutEvent{Ended, nameOfState(state.Stable), detail})
		}
	}
	return state, aboutRollouts(events, reading.At)
}

// rolloutNow is where a rollout stands. Its Told is what people should have been told.
type rolloutNow struct {
	rolloutState
	detail       string
	isAtFullSize bool
}

func rolloutsIn(reading Reading) map[string]rolloutNow {
	d := reading.Channel
	all := map[string]rolloutNow{}
	for _, entry := range slices.Concat(d.Batches()...) {
		if reading.Bundle != "" && reading.Bundle != entry.Name {
			continue
		}
		r := entry.Rollout
		name := entry.Name + " " + overview.Version(revisionOf(r))
		now := rolloutNow{rolloutState: rolloutState{Name: name, Digest: r.Digest()}, isAtFullSize: r.Percent >= 100}
		if r.Halted != "" {
			now.Told = Halted
			now.detail = r.Halted
		} else if now.isAtFullSize {
			decision := completion.Decide(d.Address, entry, reading.Sites, reading.At)
			if decision.Outcome == overview.Done {
				now.Told = Ended
				now.detail = fmt.Sprintf("it is at 100%%, with %s healthy, %d pending and %d silent",
					term.Plural(decision.All.Healthy, "site"), decision.All.Pending, decision.All.Silent)
			}
		}
		all[entry.Name+"@"+r.Digest()] = now
	}
	if d.Rings != nil {
		for _, state := range d.Rings.States {
			if state.Halted != "" {
				name := nameOfState(state.ID)
				all[name] = rolloutNow{rolloutState: rolloutState{Name: name, Told: Halted}, detail: state.Halted}
			}
		}
	}
	return all
}

func revisionOf(r *channel.Rollout) *status.Revision {
	return &status.Revision{Digest: r.Digest(), Version: r.Version}
}

func nameOfState(id uint64) string { return fmt.Sprint("state ", id) }

func describeEnd(d *channel.Document, digest string) string {
	if slices.ContainsFunc(d.Entries(), func(e *channel.Entry) bool { return strings.HasSuffix(e.URL, "@"+digest) }) {
		return "the channel now gives this revision to all of the bundle's sites"
	}
	return "it was withdrawn from the channel"
}

// aboutRollouts makes one message of each kind, because rollouts that advance together also halt and end together.
func aboutRollouts(events []rolloutEvent, now time.Time) (messages []Message) {
	sort.Slice(events, func(i, j int) bool { return events[i].name < events[j].name })
	byKind := map[Kind][]rolloutEvent{}
	for _, e := range events {
		byKind[e.kind] = append(byKind[e.kind], e)
	}
	for _, kind := range []Kind{Ended, Halted} {
		if len(byKind[kind]) == 0 {
			continue
		}
		m := Message{Kind: kind, At: now}
		var names []string
		for _, e := range byKind[kind] {
			names = append(names, e.name)
			m.Details = append(m.Details, e.name+": "+e.detail)
		}
		verb := map[Kind]string{Halted: "is halted", Ended: "has ended"}[kind]
		m.Title = "The rollout of " + term.List(names, maxTitleNames) + " " + verb
		messages = append(messages, m.sealed())
	}
	return messages
}
