package desired

import (
	"crypto"
	"slices"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/store"
)

// Action is an action that a channel addresses to this site.
type Action struct {
	channel.OpenAction
	// TrustedSigners are those of its own signers that the site trusts today.
	TrustedSigners []string
	// Record is zero until the site has begun the action, or has declined it.
	Record store.ActionRecord
}

// IsPending reports whether the site has yet to deal with the action.
func (a Action) IsPending() bool { return a.Record.ID == "" }

// HasEnded reports whether the action has a final outcome.
func (a Action) HasEnded() bool { return !a.IsPending() && a.Record.Outcome != store.ActionRunning }

// addActions needs the site's labels. It leaves out the actions that were cancelled in time.
func (r *channelResolver) addActions(keys []crypto.PublicKey) {
	c := r.channel
	c.ActionLog = r.record.Actions
	for _, open := range c.Operations.OpenActions() {
		action := Action{OpenAction: open, Record: c.ActionLog.Record(open.ID)}
		isRepeated := slices.ContainsFunc(c.Actions, func(earlier Action) bool { return earlier.ID == open.ID })
		isFor := open.IsFor(r.labels) && action.Record.Outcome != store.ActionForOthers
		if !isFor && action.IsPending() {
			c.Unmatched = append(c.Unmatched, open.ID)
		}
		if !isFor || isRepeated || (open.IsCancelled && action.IsPending()) {
			continue
		}
		action.TrustedSigners = open.SignersAmong(keys)
		c.Actions = append(c.Actions, action)
	}
	c.Operations.Actions = nil // This frees the actions of other sites.
}

// AwaitsHold reports whether an action is about to put one of the channel's bundles on hold. c may be nil.
func (c *Channel) AwaitsHold(bundle string) bool {
	return c != nil && c.ActionLog != nil && slices.ContainsFunc(c.Actions, func(a Action) bool {
		return a.Verb == channel.Hold && a.Covers(bundle) && !a.HasEnded()
	})
}
