package status

import (
	"cmp"
	"time"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
)

// Action is what has become of an action that a channel has addressed to the site.
type Action struct {
	ID      string               `json:"id"`
	Action  channel.Verb         `json:"action"`
	Bundle  string               `json:"bundle,omitempty"`
	Outcome policy.ActionOutcome `json:"outcome"`
	Message string               `json:"message,omitempty"`
	At      time.Time            `json:"at,omitzero"`
}

// describeActions returns nil only while the site takes no actions from the channel yet.
func describeActions(c *desired.Channel) []Action {
	if c.ActionLog == nil {
		return nil
	}
	actions := []Action{}
	for _, a := range c.Actions {
		actions = append(actions, Action{
			ID: a.ID, Action: a.Verb, Bundle: a.Bundle, Message: a.Record.Message, At: a.Record.At,
			Outcome: cmp.Or(policy.ActionOutcome(a.Record.Outcome), policy.ActionPending),
		})
	}
	return actions
}
