package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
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
	// ActionRefused and ActionOutdated have had no effect.
	ActionRefused  ActionOutcome = "Refused"
	ActionOutdated ActionOutcome = "Outdated"
)

// IsFinal reports whether the site is done with the action.
func (o ActionOutcome) IsFinal() bool { return o != ActionPending && o != ActionRunning }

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

func admitForBundle(s Snapshot, c *desired.Channel, a channel.Action) error {
	needsRevision := a.Verb == channel.Retry || a.Verb == channel.Rollback || a.Now
	switch {
	case a.Bundle == "" && (needsRevision || a.Verb == channel.Prune):
		return refuseAction("the action names no bundle")
	case a.Bundle == "":
		return nil
	case !isOfChannel(s, c.URL(), a):
		return refuseAction(fmt.Sprintf("this site does not get a bundle %.80q from the channel", a.Bundle))
	case a.Verb == channel.Rollback:
		_, err := RollbackTargetOf(a, s.State(a.Bundle))
		return err
	case a.Verb == channel.Prune:
		return checkRevision(a, s.State(a.Bundle).Good.Release.Digest)
	case needsRevision:
		return cmp.Or(checkRevision(a, s.Site.Bundle(a.Bundle).Ref.Digest), checkOverrules(a, s.State(a.Bundle)))
	default:
		return nil
	}
}

// isOfChannel also lets a prune reach the objects that the channel's removal of a bundle has left.
func isOfChannel(s Snapshot, url string, a channel.Action) bool {
	if settings := s.Site.Bundle(a.Bundle); settings != nil {
		return settings.Delivery.Channel == url
	}
	state := s.State(a.Bundle)
	return a.Verb == channel.Prune && IsRemoved(state) && state.Wanted.Channel == url
}

func checkRevision(a channel.Action, actual string) error {
	if a.Revision == actual {
		return nil
	}
	return outdateAction(fmt.Sprintf("the action was meant for the revision %.19s, but the site has %.19s",
		cmp.Or(a.Revision, "(none)"), cmp.Or(actual, "no revision")))
}

// IsSafetyStop reports whether `tender retry` overrules a problem with this code, and does not merely try again.
func IsSafetyStop(code string) bool {
	return code == problem.StateOutdated || code == problem.OwnershipConflict || code == problem.WrongCluster
}

// checkOverrules keeps a retry from lifting a safety stop that the operator has not seen.
func checkOverrules(a channel.Action, state store.State) error {
	if a.Verb != channel.Retry {
		return nil
	}
	stops := slices.Concat(state.Check.Unrepaired, state.Check.Outage)
	if IsStateOutdated(state) {
		stops = append(stops, store.Problem{Code: problem.StateOutdated})
	}
	for _, stop := range stops {
		if IsSafetyStop(stop.Code) && !slices.Contains(a.Overrules, stop.Code) {
			return refuseAction("a retry would overrule " + stop.Code + "; read `tender explain " + stop.Code +
				"`, and then retry this site alone with --overrule " + stop.Code)
		}
	}
	return nil
}

// RollbackTargetOf returns the "to" of PlanRollback for an action. The action names a revision and no values,
// so by default it goes back past the earlier releases of that revision.
func RollbackTargetOf(a channel.Action, state store.State) (string, error) {
	current := state.Good.Release.Digest
	if HasAttempt(state) && !state.Attempt.Rollback {
		current = state.Attempt.Release.Digest
	}
	if err := checkRevision(a, current); err != nil || a.To != "" {
		return a.To, err
	}
	for _, earlier := range goodReleases(state) {
		if digest := earlier.Release.Digest; digest != "" && digest != current {
			return digest, nil
		}
	}
	return "", refuseAction(a.Bundle + " has no earlier good revision to roll back to")
}

// HoldAfter returns a bundle's hold after the action hold or resume. Headquarters may not have known of a hold
// that somebody set at the site. So an action never shortens such a hold, and ends it only if it is older.
func HoldAfter(a channel.Action, before store.Hold, now clock.Reading) store.Hold {
	active := ActiveHold(before, now)
	isLocal := active != nil && !before.IsRemote
	if a.Verb == channel.Resume {
		if isLocal && before.Since.After(a.IssuedAt) {
			return before
		}
		return store.Hold{}
	}
	// A clock that is behind must not make the hold longer than it was asked for.
	length := min(a.Until.Sub(now.Now), a.Until.Sub(a.IssuedAt))
	if isLocal && active.Until.Sub(now.Now) >= length {
		return before
	}
	hold := NewHold(now, length.Round(time.Second), a.Reason)
	hold.IsRemote = true
	return hold
}

// DeleteBasis describes all that decides which objects the site's bundles need. A list of blocked deletes
// is outdated once this has changed, because another revision or another bundle may need one of the objects.
func DeleteBasis(s Snapshot, bundle string) string {
	var basis strings.Builder
	for _, name := range append(s.Site.BundleNames(), bundle) {
		state := s.State(name)
		fmt.Fprintln(&basis, name, state.Good.Release, state.Attempt.Release, state.Updates, state.Poll.Refused)
		if settings := s.Site.Bundle(name); settings != nil {
			wanted := ReleaseOf(settings, state, state.Wanted.Digest)
			fmt.Fprintln(&basis, settings.Ref, wanted, s.Site.Removal(name) != nil)
		}
	}
	return basis.String()
}
