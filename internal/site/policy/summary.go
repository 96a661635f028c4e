package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// State is where a bundle stands against its wanted revision. docs/reference/status.md describes the values.
type State string

// The states.
const (
	Pending    State = "Pending"
	Syncing    State = "Syncing"
	Synced     State = "Synced"
	Waiting    State = "Waiting"
	DryRun     State = "DryRun"
	RolledBack State = "RolledBack"
	Refused    State = "Refused"
	Failed     State = "Failed"
	Orphaned   State = "Orphaned"
)

// States lists them.
var States = []State{Pending, Syncing, Synced, Waiting, DryRun, RolledBack, Refused, Failed, Orphaned}

// Summary is where a configured bundle stands. The status shows it, and the bundle's dependents wait on it.
type Summary struct {
	State   State
	Health  apply.Health
	Waiting *Wait
	// IsStalled marks a RolledBack or Failed that is no fault of the revision.
	IsStalled bool
	Problems  []store.Problem
	// NotReady are the objects that are on their way, which is no problem yet.
	NotReady []store.Problem
}

// IsOutOfSync reports whether somebody should look at the bundle. A source that gives no answer is not enough.
func (s Summary) IsOutOfSync() bool {
	if s.State == Orphaned {
		return false
	}
	isSettled := s.State == Synced || s.State == DryRun || s.State == Waiting
	return !isSettled || (s.Waiting != nil && s.Waiting.Blocked) || s.Health == apply.Degraded ||
		HasCode(s.Problems, problem.ClusterUnreachable, problem.WrongCluster, problem.ApplyFailed,
			problem.InvalidConfig, problem.StoreFailed, problem.StateOutdated, problem.InternalError)
}

// Summarize returns where a configured bundle stands.
func Summarize(s Snapshot, settings *desired.Bundle) Summary {
	return summarize(s, settings, s.State(settings.Name))
}

func summarize(s Snapshot, settings *desired.Bundle, state store.State) Summary {
	wanted := WantedRelease(settings, state)
	state.Rejected = state.RejectionOf(wanted) // the rejections of other releases do not count
	summary := Summary{Health: healthOf(state.Check)}
	summary.State, summary.Waiting = explainWait(s, settings, state, stateOf(state, wanted, settings.IsDryRun()))
	summary.IsStalled = isStalled(summary.State, state)
	summary.addProblems(state)
	if settings.MaxAppHold > 0 {
		summary.Problems = append(summary.Problems, shownAppHoldWarnings(state, s.Clock.Now)...)
	}
	if s.Site.Removal(settings.Name) != nil && summary.State != Syncing {
		summary.awaitRemoval(WaitToRemove(s, settings.Name))
	}
	if summary.State == Refused && state.Poll.Refused == "" {
		summary.awaitPredecessors(s.Site, state.Rejected.Problems)
	}
	return summary
}

func healthOf(check store.Check) apply.Health {
	return cmp.Or(apply.Health(check.Health), apply.Unknown)
}

// WasRolledBack reports whether a rejected release had written to the cluster, and was taken back.
func WasRolledBack(reason store.Reason) bool {
	return reason == store.Failed || reason == store.Stalled || reason == store.ByHand
}

// stateOf returns Waiting for any release that has not started.
func stateOf(state store.State, wanted store.Release, isDryRun bool) State {
	isRolledBack := WasRolledBack(state.Rejected.Reason)
	isNoApplyError := func(p store.Problem) bool { return p.Code != problem.ApplyFailed }
	switch {
	case !isDryRun && state.Attempt.Failed:
		return Failed
	case !isDryRun && HasAttempt(state):
		return Syncing
	case !isDryRun && isRolledBack && state.Poll.Refused == wanted.Digest:
		return RolledBack // the release has written, whatever was found out about its source since
	case state.Poll.Refused != "", state.Rejected.Reason == store.Refused:
		return Refused
	case wanted.Digest == "":
		return Pending
	case isDryRun && state.DryRunPassed == wanted:
		return DryRun
	case isDryRun:
		return Syncing
	case isRolledBack:
		return RolledBack
	case wanted != state.Good.Release:
		return Waiting
	case slices.ContainsFunc(state.Check.Unrepaired, isNoApplyError):
		return Failed
	default:
		return Synced
	}
}

// explainWait corrects the result of stateOf by what the bundle waits for.
func explainWait(s Snapshot, settings *desired.Bundle, state store.State, shown State) (State, *Wait) {
	reinstall := WaitToReinstall(s, settings)
	switch {
	case shown == Waiting && IsRemoved(state):
		message := settings.Name + " was uninstalled with `tender remove`; " +
			"to install it again, push a newer revision or run `tender retry " + settings.Name + "`"
		return Waiting, &Wait{For: ForRevision, Message: message}
	case shown == Syncing && IsSuspended(state):
		message := "the new revision changes " + state.Attempt.Problems[0].Object + ", which is paused"
		return Waiting, &Wait{For: ForPause, Message: message}
	case shown == Refused && state.Poll.Refused == "" && AwaitsConfirmation(state.Rejected):
		message := "the site's config or a variable file has changed, and applying the change would delete objects; " +
			"run `tender prune " + settings.Name + "` to review and confirm the deletes"
		return Waiting, &Wait{For: ForConfirmation, Message: message}
	case shown == Waiting:
		if wait := WaitToStart(s, settings); wait != nil {
			return Waiting, wait
		}
		if HasCode(state.Rejected.Problems, problem.StoreFailed) {
			return Waiting, &Wait{For: ForDisk, Message: "the state folder cannot be read or written"}
		}
		return Syncing, nil
	case reinstall != nil:
		return Waiting, reinstall
	case state.Poll.Deferred != "" && isAtRest(shown):
		return Waiting, waitToDownload(s)
	default:
		return shown, nil
	}
}

func isAtRest(shown State) bool { return shown == Pending || shown == Synced || shown == DryRun }

// isStalled reports whether a bundle is RolledBack or Failed for something that is no fault of its revision.
func isStalled(shown State, state store.State) bool {
	switch {
	case shown != RolledBack && shown != Failed:
		return false
	case WasRolledBack(state.Rejected.Reason):
		return state.Rejected.Reason == store.Stalled
	default: // there was no release to roll back to
		return state.Attempt.Failed &&
			slices.ContainsFunc(state.Attempt.Problems, func(p store.Problem) bool { return problem.IsStall(p.Code) })
	}
}

// addProblems lists faults before warnings. An object that has failed to apply is not also called unhealthy.
func (s *Summary) addProblems(state store.State) {
	check := state.Check
	applyProblems := slices.Concat(state.Attempt.Problems, check.Unrepaired)
	s.Problems = slices.Concat(check.Outage, state.Poll.Problems, state.Rejected.Problems, applyProblems)
	isListed := map[string]bool{}
	for _, p := range applyProblems {
		isListed[p.Object] = true
	}
	for _, p := range check.Unhealthy {
		switch {
		case isListed[p.Object]:
		case p.Code == problem.NotReady:
			s.NotReady = append(s.NotReady, p)
		default:
			s.Problems = append(s.Problems, p)
		}
	}
	for _, p := range slices.Concat(check.Drift, check.Warnings, state.Images.Problems, state.Poll.Distrusted) {
		if p.Code != problem.Paused || !isListed[p.Object] {
			s.Problems = append(s.Problems, p)
		}
	}
}

// awaitRemoval shows the removal's wait. It hides neither a fault nor a release that is kept out meanwhile.
func (s *Summary) awaitRemoval(wait *Wait) {
	if s.Waiting != nil && s.Waiting.For == ForChannel {
		wait.Blocked = wait.Blocked || wait.isEndless
		wait.Message += "; until then, this bundle gets no new revisions or values"
	}
	s.Waiting = wait
	if isAtRest(s.State) {
		s.State = Waiting
	}
}

// awaitPredecessors shows a refusal as a wait, if its only cause is objects of bundles that a channel removes.
func (s *Summary) awaitPredecessors(site *desired.Site, refusal []store.Problem) {
	var names []string
	for _, p := range refusal {
		if p.Code != problem.OwnershipConflict || site.Removal(p.Owner) == nil {
			return
		}
		names = append(names, p.Owner)
	}
	if len(names) == 0 {
		return
	}
	slices.Sort(names)
	owners := strings.Join(slices.Compact(names), " and ")
	s.Problems = slices.DeleteFunc(s.Problems, func(p store.Problem) bool { return slices.Contains(refusal, p) })
	s.State = Waiting
	s.Waiting = &Wait{
		For:     ForDependency,
		Message: "the new revision takes over objects from " + owners + ", whose removal cannot start yet",
	}
}
