// Package notify tells people when something changes in a fleet.
//
// Rules.Decide compares what is true now with what people were last told, and returns the difference as messages.
// So an event that has to wait is never lost, and one that is over before its turn is never sent.
package notify

import (
	"time"

	"github.com/tender-edge/tender/internal/fleet/overview"
)

// Kind says what has happened.
type Kind string

// The kinds of event.
const (
	Failing   Kind = "failing"
	Silent    Kind = "silent"
	Untrusted Kind = "untrusted"
	// Reporting is for a site that was Silent or Untrusted, and is back with a failure that people know of.
	Reporting Kind = "reporting"
	Recovered Kind = "recovered"
	Halted    Kind = "rollout-halted"
	Ended     Kind = "rollout-ended"
	// Blind and Sighted are about the watcher, whose silence would otherwise look like a healthy fleet.
	Blind   Kind = "watcher-failing"
	Sighted Kind = "watcher-recovered"
)

// State is what a watcher remembers. It has no secret.
type State struct {
	// Sites has only the sites that have had an event.
	Sites map[string]siteState `json:"sites,omitempty"`
	// Sent has the time of each group's last message, for as long as that delays the next.
	Sent    map[string]time.Time `json:"sent,omitempty"`
	Channel channelState         `json:"channel,omitzero"`
	// BlindSince is set while reads fail, and ToldBlind once people know. SightedAt is the first good read afterwards.
	BlindSince time.Time `json:"blindSince,omitzero"`
	ToldBlind  bool      `json:"toldBlind,omitempty"`
	SightedAt  time.Time `json:"sightedAt,omitzero"`
	// Outbox has the messages that the webhook has not accepted yet, the oldest first.
	Outbox []Message `json:"outbox,omitempty"`
	// Seen is for overview.Reader.
	Seen map[string]overview.SeenReport `json:"seen,omitempty"`
}

// siteState is what people were last told about a site.
type siteState struct {
	Told  Kind   `json:"told,omitempty"`
	Group string `json:"group,omitempty"`
	// Faults maps each bundle that has failed since the site was last well to its revision's digest.
	// The bundle "" is the site as a whole.
	Faults map[string]string `json:"faults,omitempty"`
	// PaidUntil is how far the site's messages have used up its allowance.
	PaidUntil time.Time `json:"paidUntil,omitzero"`
	// Pending is the group of an event that has waited since PendingSince.
	Pending      string    `json:"pending,omitempty"`
	PendingSince time.Time `json:"pendingSince,omitzero"`
}

// channelState is what people were last told about a channel's rollouts.
type channelState struct {
	Address  string `json:"address,omitempty"`
	Sequence uint64 `json:"sequence,omitempty"`
	// Stable is the state that was through all rings.
	Stable   uint64                  `json:"stable,omitempty"`
	Rollouts map[string]rolloutState `json:"rollouts,omitempty"`
}

type rolloutState struct {
	Name string `json:"name"`
	Told Kind   `json:"told,omitempty"`
	// Digest is empty for a state in a channel's rings.
	Digest string `json:"digest,omitempty"`
}
