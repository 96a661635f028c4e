package policy

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/store"
)

// The checks go by the simulation's own facts where they can, so that a wrong rule cannot vouch for itself.

// violation is the value of the panic that ends a run.
type violation string

func (b *simBundle) fail(message string) { panic(violation(b.settings.Name + ": " + message)) }

func (b *simBundle) must(holds bool, otherwise string) {
	if !holds {
		b.fail(otherwise)
	}
}

func (b *simBundle) checkTransitionIsPure(event Event) {
	before := mustJSON(b.memory.state)
	Transition(b.memory.state, event, b.sim.now)
	b.must(before == mustJSON(b.memory.state), "Transition has changed the state before it")
}

func mustJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func (b *simBundle) checkGoodHasPassed() {
	good := b.state().Good.Release
	b.must(good == NoRelease || slices.Contains(b.passed, good), "a release that never passed is the good one")
}

func (b *simBundle) checkMayWrite(release store.Release) {
	disk := &b.disk.state
	isOnDisk := release == disk.Attempt.Release || release == disk.Good.Release
	b.must(isOnDisk, "a release writes with no attempt or promotion on the disk")
	b.must(b.revision(release.Digest).number >= b.forwardOnly, "a forward-only release is left backwards")
}

func (b *simBundle) checkMayPrune(release store.Release) {
	b.must(release == b.disk.state.Good.Release, "a release prunes with no promotion on the disk")
	b.must(!HasAttempt(*b.state()), "a release prunes while an attempt is open")
}

func (b *simBundle) checkNoWayBackPastForwardOnly() {
	for _, past := range b.state().Past {
		if revision := b.revision(past.Release.Digest); revision.number < b.forwardOnly {
			_, err := PlanRollback(b.settings, *b.state(), b.stored, revision.offer.Version)
			b.must(err != nil, "a rollback by hand could leave a forward-only release backwards")
		}
	}
}

// checkMayBegin is for a release that is about to become the attempt.
func (b *simBundle) checkMayBegin(release store.Release) {
	state := b.state()
	b.must(release.Digest == state.Wanted.Digest, "a release begins that is not the wanted one")
	b.must(release != b.memory.rejected, "a release that was rejected for good begins again")
	isTurnedDown := b.memory.isByHand && release.Digest == b.memory.rejected.Digest
	b.must(!isTurnedDown || release.Digest == state.Good.Release.Digest, "new values undo a rollback by hand")

	b.must(!b.isHeld(), "a release begins during a hold")
	b.must(b.settings.BlockedReason == "", "a release begins while its channel blocks it")
	b.must(b.isWindowOpen() || !HasObjects(*state), "a release begins outside its window")
	lacksImages := b.settings.PrefetchImages && b.revision(release.Digest).lacksImages
	b.must(!lacksImages || release == state.Good.Release, "a release begins without its images")
	if b == b.sim.app {
		b.must(b.sim.db.isInPlace(), "a release begins before its dependency is in place")
		b.must(b.sim.db.state().Check.Health != string(apply.Degraded), "a release begins on a degraded dependency")
	}
	b.sim.reachIf(HasAttempt(*state), attemptSuperseded)
}

func (b *simBundle) isHeld() bool { return b.sim.now.Before(b.holdEnds) }

func (b *simBundle) isWindowOpen() bool {
	hour := b.sim.now.Hour()
	return len(b.settings.Window) == 0 || hour >= 20 || hour < 8
}

// isInPlace reports whether the wanted revision, under today's values, is the good release with no attempt open.
func (b *simBundle) isInPlace() bool {
	state := b.state()
	wanted := b.render(store.Release{Digest: state.Wanted.Digest, Uses: "*"})
	return state.Good.Release == wanted && !HasAttempt(*state)
}

// checkIdle holds that only an outage or a rebuilt cluster puts off a rollback or a repair, and never a gate.
func (b *simBundle) checkIdle(situation Situation, idle Action) {
	s := b.sim
	state := b.state()
	b.must(idle.WakeAt.IsZero() || idle.WakeAt.After(s.now), "Next is idle, and asks to be called again at once")
	b.must(!idle.WakeAt.IsZero() || b.isRejected(), "Next is idle for ever")
	s.reachIf(situation.AwaitsReinstall, awaitedReinstall)
	if !b.schedule.Outage.IsDue(s.now) || (state.IsReinstalling && b == s.app) {
		return
	}
	if HasAttempt(*state) {
		b.must(!b.schedule.Retries[state.Attempt.Release].IsDue(s.now), "an attempt or a rollback is held")
	} else if state.Good.Release != NoRelease {
		b.must(!b.schedule.Repair.IsDue(s.now), "a repair is held")
	}
	if situation.Gate != nil {
		s.reach(waitedFor[situation.Gate.For])
	}
}

func (b *simBundle) isRejected() bool {
	return b.state().RejectionOf(WantedRelease(b.settings, *b.state())).Reason.Final()
}

func (b *simBundle) checkSummary() {
	if Summarize(b.sim.snapshot(), b.settings).State != Synced {
		return
	}
	b.must(b.isInPlace(), "Synced, while an attempt is open or the wanted release is not the good one")
	hasNoticedCluster := b.state().Cluster == b.sim.clusterUID
	b.must(b.inCluster == b.state().Good.Release || !hasNoticedCluster, "Synced, and the cluster has another release")
}

// checkMayDelete is for a removal that has reached Deleting.
func (s *simulation) checkMayDelete() {
	b := s.legacy
	b.must(!b.isHeld(), "a removal deletes during a hold")
	b.must(b.isWindowOpen() || !HasObjects(*b.state()), "a removal deletes outside its window")
	b.must(s.app.isInPlace(), "a removal deletes before its successor is in place")
	check := s.app.state().Check
	isHealthy := check.Health == string(apply.Healthy) && len(check.Outage)+len(check.Unrepaired) == 0
	b.must(isHealthy, "a removal deletes without a healthy successor")
}

func (s *simulation) checkSuccessorRuns() {
	runsWell := s.app.inCluster == s.app.state().Good.Release && !s.app.isDegraded
	s.legacy.must(runsWell, "a removal deletes, and the cluster does not run its successor well")
}

func (s *simulation) checkUninstallIsDurable() {
	disk := s.legacy.disk.state
	s.legacy.must(IsRemoved(disk) && disk.Good.Release == NoRelease, "a restart would repair what a removal deletes")
}

// mustConverge lets enough time pass for the longest hold, and for a window of each bundle in turn.
func (s *simulation) mustConverge(hasConverged func(*simBundle) bool) {
	lags := func(b *simBundle) bool { return !hasConverged(b) }
	for range 20 {
		s.now = s.now.Add(5 * time.Hour)
		s.reconcileAll()
		if !slices.ContainsFunc(s.bundles, lags) {
			return
		}
	}
	b := s.bundles[slices.IndexFunc(s.bundles, lags)]
	b.fail(fmt.Sprint("no faults are left, and it does not converge: ", mustJSON(Summarize(s.snapshot(), b.settings))))
}

// isAtRest allows a wait only where a release has been rejected for good, which takes a person to end.
func (s *simulation) isAtRest(b *simBundle) bool {
	state := b.state()
	switch {
	case HasAttempt(*state), b.inCluster != state.Good.Release:
		return false
	case b == s.legacy && s.site.Removal("legacy") != nil:
		return s.app.isRejected() || s.db.isRejected()
	default:
		return s.isAllSynced(b) || b.isRejected() || (b == s.app && s.db.isRejected())
	}
}

func (s *simulation) isAllSynced(b *simBundle) bool {
	summary := Summarize(s.snapshot(), b.settings)
	return summary.State == Synced && summary.Health == apply.Healthy && b.inCluster == b.state().Good.Release
}

// milestone is a state that some run must reach, or the invariants about it would hold for nothing.
type milestone string

const (
	attemptSuperseded  milestone = "a release supersedes an attempt"
	rolledBackFailed   milestone = "a failed release is rolled back"
	rolledBackStalled  milestone = "a stalled release is rolled back"
	rolledBackByHand   milestone = "a rollback by hand"
	forwardOnlyStayed  milestone = "a forward-only release fails and stays"
	offerRefused       milestone = "an offer is refused"
	finalRejectionKept milestone = "a final rejection makes way for a refusal"
	crashLostRollback  milestone = "a crash loses the start of a rollback"
	rollbackPassedGate milestone = "a rollback runs while a gate is closed"
	repairPassedGate   milestone = "a repair runs while a gate is closed"
	reinstalled        milestone = "a rebuilt cluster is filled"
	awaitedReinstall   milestone = "a bundle waits for its dependency in a rebuilt cluster"
	removalWaited      milestone = "a removal waits"
	removalHandedOver  milestone = "a removal waits for its successor"
	removalDone        milestone = "a removal deletes"
)

var waitedFor = map[Cause]milestone{
	ForHold:       "a release waits for a hold",
	ForChannel:    "a release waits for its channel",
	ForWindow:     "a release waits for its window",
	ForDependency: "a release waits for a dependency",
	ForImages:     "a release waits for its images",
}

var milestones = []milestone{
	attemptSuperseded, rolledBackFailed, rolledBackStalled, rolledBackByHand, forwardOnlyStayed, offerRefused,
	finalRejectionKept, crashLostRollback, rollbackPassedGate, repairPassedGate, reinstalled, awaitedReinstall,
	removalWaited, removalHandedOver, removalDone,
	waitedFor[ForHold], waitedFor[ForChannel], waitedFor[ForWindow], waitedFor[ForDependency], waitedFor[ForImages],
}

func (s *simulation) reach(m milestone) { s.reached[m]++ }

func (s *simulation) reachIf(isReached bool, m milestone) {
	if isReached {
		s.reach(m)
	}
}
