package overview

import (
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// Condition summarizes a site in one word.
type Condition string

// The conditions.
const (
	Forged     Condition = "forged"
	Replayed   Condition = "replayed"
	Failing    Condition = "failing"
	Silent     Condition = "silent"
	NeverSeen  Condition = "never-seen"
	Unreadable Condition = "unreadable"
	Unenrolled Condition = "unenrolled"
	Warning    Condition = "warning"
	Busy       Condition = "busy"
	OK         Condition = "ok"
)

// Conditions lists all conditions, the worst first.
var Conditions = []Condition{Forged, Replayed, Failing, Silent, NeverSeen, Unreadable, Unenrolled, Busy, Warning, OK}

// NeedsAttention is false for a site that is healthy, or is still rolling out.
func (c Condition) NeedsAttention() bool { return c != OK && c != Busy }

// MayHideFailure is true when a site's own report was overwritten, altered or deleted.
func (c Condition) MayHideFailure() bool { return c == Forged || c == Replayed || c == Unreadable }

// Passes reports whether a site passes `fleet --check`. As in `status --check`, warnings do not count.
func (c Condition) Passes() bool { return c == OK || c == Warning }

// maxBusyTime is how long a site may stay Busy before it counts as Failing. It is well above the default timeouts.
const maxBusyTime = time.Hour

// harmlessCodes are the warnings that need no action.
var harmlessCodes = []string{problem.Autoscaled, problem.PrunePending, problem.Overridden}

func conditionOf(site status.Site, age time.Duration) (worst Condition, reason string) {
	worst = OK
	worsen := func(c Condition, why string) {
		if slices.Index(Conditions, c) < slices.Index(Conditions, worst) {
			worst = c
			reason = why
		}
	}
	for _, p := range site.Problems {
		if failsSite(site, p) {
			worsen(Failing, describeProblem(p))
		} else if !slices.Contains(harmlessCodes, p.Code) {
			worsen(Warning, describeProblem(p))
		}
	}
	for _, b := range site.Bundles {
		worsen(conditionOfBundle(b))
	}
	if slices.ContainsFunc(site.Channels, func(c status.Channel) bool { return c.Sequence == 0 }) {
		worsen(Busy, "the site has not downloaded its channel yet")
	}
	if worst == Busy && age > maxBusyTime && !awaitsOnlyApp(site) {
		return Failing, "no progress reported for over an hour: " + reason
	}
	return worst, reason
}

// awaitsOnlyApp reports whether an app hold explains why a site is Busy. maxAppHold ends that wait.
func awaitsOnlyApp(site status.Site) (isHeld bool) {
	for _, b := range site.Bundles {
		switch condition, _ := conditionOfBundle(b); {
		case b.Waiting != nil && b.Waiting.For == policy.ForApp:
			isHeld = true
		case condition == Busy && (b.Waiting == nil || b.Waiting.For != policy.ForDependency):
			return false
		}
	}
	return isHeld
}

// failsSite reports whether one of a site's own problems makes the site Failing.
func failsSite(site status.Site, p status.Problem) bool {
	neverFetched := func(c status.Channel) bool { return c.URL == p.Object && c.Sequence == 0 }
	return p.Verdict() == status.OutOfSync || slices.ContainsFunc(site.Channels, neverFetched)
}

func conditionOfBundle(b status.Bundle) (Condition, string) {
	problems := slices.DeleteFunc(slices.Clone(b.Problems), func(p status.Problem) bool {
		// KeyWithdrawn is about a stored revision. If it were about the running one, that would be refused too.
		return slices.Contains(harmlessCodes, p.Code) || (p.Code == problem.KeyWithdrawn && b.State != policy.Waiting)
	})
	why := describeBundle(b, problems)
	onceSynced := b
	onceSynced.State = policy.Synced
	inProgress := b.State == policy.Pending || b.State == policy.Syncing ||
		(b.State == policy.Synced && b.Health == apply.Progressing)
	switch {
	case slices.ContainsFunc(problems, isHaltedFailure):
		return Failing, why
	case inProgress && onceSynced.Verdict() == status.InSync:
		return Busy, why
	case b.Verdict() == status.OutOfSync:
		return Failing, why
	case b.Running == nil && b.State != policy.Orphaned:
		return conditionOfMissing(b), why + "; no revision of " + b.Name + " is running"
	case len(problems) > 0, b.State == policy.Synced && b.Health != apply.Healthy:
		return Warning, why
	default:
		return OK, ""
	}
}

func describeBundle(b status.Bundle, problems []status.Problem) string {
	text := fmt.Sprintf("%s is %s", b.Name, b.State)
	if b.State == policy.Synced && b.Health != apply.Healthy {
		text = fmt.Sprintf("the health of %s is %s", b.Name, b.Health)
	} else if b.State == policy.Synced || b.State == policy.Orphaned {
		text = b.Name
	}
	switch {
	case len(problems) > 0:
		return text + ": " + describeProblem(problems[0])
	case b.Waiting != nil:
		return text + ": " + b.Waiting.Message
	default:
		return text
	}
}

// conditionOfMissing returns the condition for a bundle that has no running revision and no fault. It is never OK.
func conditionOfMissing(b status.Bundle) Condition {
	switch {
	case b.State == policy.DryRun:
		return Warning
	case b.Waiting != nil && slices.Contains(installWaits, b.Waiting.For):
		return Busy
	default:
		return Failing
	}
}

// installWaits are the waits that any first install may go through.
var installWaits = []policy.Cause{policy.ForDependency, policy.ForImages, policy.ForDownload, policy.ForApp}

func isHaltedFailure(p status.Problem) bool { return p.Code == problem.RolloutHalted }

func describeProblem(p status.Problem) string {
	if p.Object != "" {
		return p.Code + ": " + p.Object + ": " + p.Message
	}
	return p.Code + ": " + p.Message
}
