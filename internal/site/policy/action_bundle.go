package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// The rules in this file keep an action from reaching a bundle in a situation that the operator has not seen.

// OverruleRemoved lets a retry install a bundle again that somebody has uninstalled at the site.
const OverruleRemoved = "Removed"

// SafetyStops returns what `tender retry` overrules, beyond trying a revision again.
func SafetyStops() []string {
	return []string{problem.StateOutdated, problem.OwnershipConflict, problem.WrongCluster, OverruleRemoved}
}

func admitForBundle(s Snapshot, c *desired.Channel, a channel.Action) error {
	settings := s.Site.Bundle(a.Bundle)
	state := s.State(a.Bundle)
	switch {
	case a.Bundle == "" && a.NeedsBundle():
		return refuseAction("the action names no bundle")
	case a.Bundle == "":
		return nil
	case !Reaches(s, a, a.Bundle):
		return refuseAction(fmt.Sprintf("this site does not get a bundle %.80q from the channel", a.Bundle))
	case a.Verb == channel.Rollback:
		_, err := RollbackTargetOf(a, state)
		return cmp.Or(err, checkNotSuperseded(s, settings, a))
	case a.Verb == channel.Prune:
		return checkRevision(a, state.Good.Release.Digest)
	case a.Verb == channel.Retry:
		return cmp.Or(checkNotHalted(settings, state), checkRevision(a, settings.Ref.Digest), checkOverrules(a, state),
			checkNoLaterRollback(c, a, state))
	case a.NeedsRevision():
		return checkRevision(a, settings.Ref.Digest)
	default:
		return nil
	}
}

// Reaches reports whether an action is about a bundle. Of the orphans, a hold reaches those that the channel has
// installed or removes, since it delays their removal. A prune reaches what the channel's removal has left.
func Reaches(s Snapshot, a channel.Action, bundle string) bool {
	state := s.State(bundle)
	removal := s.Site.Removal(bundle)
	switch settings := s.Site.Bundle(bundle); {
	case !a.Covers(bundle):
		return false
	case settings != nil:
		return settings.Delivery.Channel == a.Channel
	case state.Wanted.Channel != a.Channel && (removal == nil || removal.Delivery.Channel != a.Channel):
		return false
	default:
		return (a.IsAboutHold() && IsHoldable(state)) || (a.Verb == channel.Prune && IsRemoved(state))
	}
}

func checkRevision(a channel.Action, actual string) error {
	if a.Revision == actual {
		return nil
	}
	return outdateAction(fmt.Sprintf("the action was meant for the revision %.19s, but the site has %.19s",
		cmp.Or(a.Revision, "(none)"), cmp.Or(actual, "no revision")))
}

// checkNotSuperseded spares a site the detour through an old revision, if a later one is about to start.
// The rollback would delete the objects that both newer revisions have.
func checkNotSuperseded(s Snapshot, settings *desired.Bundle, a channel.Action) error {
	state := s.State(settings.Name)
	offered := settings.Ref.Digest
	isNews := offered != a.Revision && !slices.Contains(a.Offered, offered)
	hasFailed := state.RejectionOf(WantedRelease(settings, state)).Reason.Final()
	if !isNews || hasFailed || firstClosedGate(s, settings) != nil {
		return nil
	}
	return outdateAction(fmt.Sprintf("the site is about to apply the later revision %.19s instead", offered))
}

// checkNotHalted keeps a retry of the old revision from erasing the failure of a halted rollout.
func checkNotHalted(settings *desired.Bundle, state store.State) error {
	r := settings.Delivery.Entry.Rollout
	if r == nil || r.Halted == "" || settings.Delivery.InRollout {
		return nil
	}
	if state.Rejected.Release.Digest == r.Digest() || state.FinalRejection.Release.Digest == r.Digest() {
		return refuseAction("the rollout that failed here is halted; run `tender channel resume`, and then retry")
	}
	return nil
}

// checkOverrules keeps a retry from lifting a safety stop that the operator has not named.
func checkOverrules(a channel.Action, state store.State) error {
	for _, code := range SafetyStops() {
		isStopped := HasCode(slices.Concat(state.Check.Unrepaired, state.Check.Outage), code) ||
			(code == problem.StateOutdated && IsStateOutdated(state)) || (code == OverruleRemoved && IsRemoved(state))
		if isStopped && !slices.Contains(a.Overrules, code) {
			return refuseAction("the bundle has stopped for the reason " + code + "; check with `tender site show` " +
				"that it is safe to go on, and then retry this site alone with --overrule " + code)
		}
	}
	return nil
}

// checkNoLaterRollback keeps a retry from undoing a rollback that somebody made at the site after the retry was sent.
func checkNoLaterRollback(c *desired.Channel, a channel.Action, state store.State) error {
	for _, rejection := range []store.Rejection{state.Rejected, state.FinalRejection} {
		if rejection.Reason != store.ByHand || rejection.Release.Digest != a.Revision || len(rejection.Problems) == 0 {
			continue
		}
		at := rejection.Problems[0].Since
		wasRemote := slices.ContainsFunc(c.Actions, func(earlier desired.Action) bool {
			hasRun := earlier.HasEnded() && !ActionOutcome(earlier.Record.Outcome).IsDeclined()
			isRollback := earlier.Verb == channel.Rollback && earlier.Bundle == a.Bundle
			return isRollback && hasRun && !earlier.Record.At.Before(at)
		})
		if at.After(a.IssuedAt) && !wasRemote {
			return outdateAction("somebody has rolled the revision back at the site after the action was sent")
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
