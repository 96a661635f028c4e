package notify

import (
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// event is news about one site.
type event struct {
	kind Kind
	site *overview.Site
	// group is equal for the events that share a message.
	group string
	// fault is set for Failing.
	fault overview.Fault
}

// maxKnownFaults bounds the state of a site that keeps making up bundles.
const maxKnownFaults = 100

// eventOf returns what people have not been told about a site. Its kind is empty if they know it all.
func eventOf(s *overview.Site, was siteState) event {
	e := event{site: s}
	isOutOfSight := was.Told == Silent || was.Told == Untrusted
	isNew := func(fault overview.Fault) bool {
		digest, isKnown := was.Faults[fault.Bundle]
		return !isKnown || (fault.IsRejected && fault.Digest != digest)
	}
	switch i := slices.IndexFunc(s.Faults, isNew); {
	case s.Condition.MayHideFailure():
		e.kind = Untrusted
	case !s.Verified:
		// Anyone who can push may have written this.
	case s.Condition == overview.Silent:
		e.kind = Silent
	case i >= 0:
		fault := s.Faults[i]
		return event{Failing, s, groupOf(fault), fault}
	case s.Condition == overview.Failing && isOutOfSight:
		e.kind = Reporting
	case was.Told != "" && isWell(s, was):
		e.kind = Recovered
	}
	switch {
	case e.kind == "" || e.kind == was.Told:
		return event{}
	case e.kind == Untrusted:
		e.group = string(Untrusted)
	case e.kind == Silent && was.Told != Untrusted:
		e.group = string(Silent)
	case was.Told == Failing:
		e.group = string(e.kind) + " after " + was.Group
	default:
		e.group = string(e.kind) + " after " + string(was.Told)
	}
	return e
}

// groupOf leaves out a bundle's code, because one revision fails in several ways on its way to the rollback.
func groupOf(fault overview.Fault) string {
	if fault.Bundle == "" {
		return string(Failing) + " " + fault.Code
	}
	return strings.Join([]string{string(Failing), fault.Bundle, fault.Version, fault.Digest}, " ")
}

// isWell is stricter than the site's condition: between two tries of a bad revision, a site can look ok.
func isWell(s *overview.Site, was siteState) bool {
	_, hasFailedAsAWhole := was.Faults[""]
	return s.Condition.Passes() && !slices.ContainsFunc(s.Bundles, func(b status.Bundle) bool {
		digest, hasFailed := was.Faults[b.Name]
		isManaged := b.State != policy.Orphaned && b.State != policy.DryRun
		awaitsRetry := b.State == policy.Waiting && b.Wanted != nil && b.Wanted.Digest == digest &&
			(b.Running == nil || b.Running.Digest != digest)
		return isManaged && (hasFailed || hasFailedAsAWhole) && (b.Health != apply.Healthy || awaitsRetry)
	})
}

// told returns a site's state once people have been told of an event.
func (was siteState) told(e event) siteState {
	now := siteState{Told: e.kind, Group: e.group, Faults: was.Faults, PaidUntil: was.PaidUntil}
	switch e.kind {
	case Recovered:
		now.Faults = nil
	case Failing:
		now.Faults = map[string]string{}
		if len(was.Faults) < maxKnownFaults {
			maps.Copy(now.Faults, was.Faults)
		}
		for _, fault := range e.site.Faults {
			now.Faults[fault.Bundle] = fault.Digest
		}
	}
	return now
}
