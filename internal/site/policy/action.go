package policy

import (
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// ActionOutcome is what has become of an action from headquarters. Its values are a promise to users.
type ActionOutcome string

// The outcomes. All except the first two are final.
const (
	ActionPending   ActionOutcome = "Pending"
	ActionRunning   ActionOutcome = store.ActionRunning
	ActionSucceeded ActionOutcome = "Succeeded"
	// ActionDeferred is a retry or a sync after which the revision waits for a gate.
	ActionDeferred    ActionOutcome = "Deferred"
	ActionFailed      ActionOutcome = "Failed"
	ActionInterrupted ActionOutcome = "Interrupted"
	ActionRefused     ActionOutcome = "Refused"
	ActionOutdated    ActionOutcome = "Outdated"
)

// IsFinal reports whether the site is done with the action.
func (o ActionOutcome) IsFinal() bool { return o != ActionPending && o != ActionRunning }

// IsDeclined reports whether the action has had no effect.
func (o ActionOutcome) IsDeclined() bool { return o == ActionRefused || o == ActionOutdated }

// DeclinedError says why a site does not run an action.
type DeclinedError struct {
	Outcome ActionOutcome
	Reason  string
}

func (e DeclinedError) Error() string { return e.Reason }

func refuseAction(reason string) error  { return DeclinedError{ActionRefused, reason} }
func outdateAction(reason string) error { return DeclinedError{ActionOutdated, reason} }

// AdmitAction returns a DeclinedError unless the site may run an action of a channel that has a log.
func AdmitAction(s Snapshot, c *desired.Channel, a desired.Action) error {
	now := s.Clock.Now
	// A clock that is behind, or was never set, cannot keep an action alive beyond what the channel proves.
	latest := slices.MaxFunc([]time.Time{now, c.InForce.PublishedAt}, time.Time.Compare)
	switch since := c.ActionLog.Since; {
	case len(a.TrustedSigners) < max(c.Source.MinSignatures, 1):
		return refuseAction("the action is not signed by enough keys that this site trusts")
	case a.Channel != c.URL():
		return refuseAction("the action was signed for another channel")
	case a.IsUnknown:
		return refuseAction("this version of tender does not know the action or one of its options; upgrade tender")
	case slices.Contains(s.Site.Config.DisabledActions, a.Verb):
		return refuseAction("disabledActions in the site's config turns this action off")
	case a.IssuedAt.Before(since) && !since.After(now):
		return outdateAction(predatesLog)
	case latest.After(a.ExpiresAt):
		return outdateAction("the action has expired; " + clock.Says(now))
	case a.Verb == channel.Hold && !a.Until.After(latest):
		return outdateAction("the hold ended before the site received it; " + clock.Says(now))
	case a.Verb == channel.Support && len(c.Operations.Recipients) == 0:
		return refuseAction("the channel has no recipients, and a support archive leaves a site only encrypted")
	default:
		return admitForBundle(s, c, a.Action)
	}
}
