package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// maxRepeats is how often one action can be due at one time, as when it first finds a rebuilt cluster.
const maxRepeats = 3

// simBundle is the agent's work on one bundle, with the facts that the invariants hold the policy against.
type simBundle struct {
	sim      *simulation
	settings *desired.Bundle
	schedule Schedule
	// memory is what the agent works by, and disk is what a crash goes back to.
	memory, disk simRecord

	usesValues bool
	published  []*simRevision
	stored     []store.Revision
	signatures int

	// inCluster is the release that has last written to the cluster.
	inCluster  store.Release
	isDegraded bool
	// passed are the releases that have been applied whole and were healthy.
	passed []store.Release
	// forwardOnly is the number of the highest forward-only revision that has written to the cluster.
	forwardOnly int
	holdEnds    time.Time
}

// simRecord is a state, with the simulation's own note of the release that must not begin again.
type simRecord struct {
	state    store.State
	rejected store.Release
	isByHand bool
}

type simRevision struct {
	offer                      Offer
	number                     int
	isForwardOnly, lacksImages bool
}

func (b *simBundle) state() *store.State { return &b.memory.state }

func (b *simBundle) revision(digest string) *simRevision {
	return b.published[slices.IndexFunc(b.published, func(r *simRevision) bool { return r.offer.Digest == digest })]
}

// apply is the only place where the state changes, except for a crash.
func (b *simBundle) apply(event Event) {
	b.sim.log = append(b.sim.log, logEntry{at: b.sim.now, bundle: b.settings.Name, event: event})
	change, isChange := event.(Change)
	isDurable := isChange && change.MustBeDurable(b.memory.state)
	if b.sim.checksPurity {
		b.checkTransitionIsPure(event)
	}
	b.memory.state = Transition(b.memory.state, event, b.sim.now)
	if isDurable {
		b.disk = b.memory
	}
	b.checkGoodHasPassed()
}

// reconcile does all that is due at one time.
func (b *simBundle) reconcile() {
	s := b.sim
	// A prefetch is due again for each other set of releases, so the set counts as part of the action.
	type work struct {
		Action
		PrefetchSet
	}
	repeats := map[work]int{}
	for {
		situation := SituationOf(s.snapshot(), b.settings, b.schedule, s.seenUID)
		action := Next(situation, s.now)
		if action.Verb == Idle {
			b.checkIdle(situation, action)
			b.checkSummary()
			return
		}
		due := work{action, situation.Prefetch}
		repeats[due]++
		b.must(repeats[due] <= maxRepeats, "Next spins")
		s.reachIf(situation.Gate != nil && action.Verb == RollBack, rollbackPassedGate)
		s.reachIf(situation.Gate != nil && action.Verb == Repair, repairPassedGate)
		if wasCancelled := b.execute(action); wasCancelled {
			b.checkSummary()
			return
		}
	}
}

func (b *simBundle) execute(action Action) (wasCancelled bool) {
	s := b.sim
	if s.isClusterDown {
		b.recordOutage()
		return false
	}
	s.seenUID = s.clusterUID
	switch {
	case IsRebuilt(*b.state(), s.clusterUID):
		clear(b.schedule.Retries)
		b.schedule.Prefetch = backoff.Timer{}
		b.apply(ClusterRebuilt{Bundle: b.settings.Name, UID: s.clusterUID})
	case action.Verb == Inspect:
		b.inspect()
	case action.Verb == Prefetch:
		b.prefetch()
	default:
		wasCancelled = b.sync(action)
	}
	switch {
	case wasCancelled:
	case s.isClusterDown:
		b.recordOutage()
	case b.schedule.Outage.Failures > 0 || len(b.state().Check.Outage) > 0:
		b.schedule.Outage = backoff.Timer{}
		b.apply(OutageEnded{})
	}
	return wasCancelled
}

func (b *simBundle) recordOutage() {
	problems := found(problem.ClusterUnreachable)
	b.schedule.AfterOutage(b.sim.instant(), b.settings, problems[0])
	b.apply(OutageBegan{Problems: problems})
}

func (b *simBundle) inspect() {
	if b.state().InventoryLost {
		b.schedule.Inspect.Succeed(b.sim.instant(), b.settings.Interval)
		return
	}
	b.apply(Inspected{Report: *b.checkHealth()})
}

func (b *simBundle) checkHealth() *HealthReport {
	report := &HealthReport{At: b.sim.now, Health: apply.Healthy}
	if b.isDegraded {
		report.Health = apply.Degraded
		report.Unhealthy = found(problem.Unhealthy)
	}
	b.schedule.AfterHealthCheck(b.sim.instant(), b.settings, report.Health)
	return report
}

func (b *simBundle) prefetch() {
	set := PrefetchSetOf(b.settings, *b.state())
	b.schedule.BeforePrefetch(b.sim.instant(), b.settings, set)
	event := ImagesChecked{Next: set.Next}
	if set.Next != NoRelease && b.revision(set.Next.Digest).lacksImages {
		event.Missing = []apply.MissingImage{{Image: "registry.invalid/image", Cause: apply.ImagePulling}}
	} else {
		b.schedule.Prefetch.Succeed(b.sim.instant(), b.settings.ResyncInterval)
	}
	b.apply(event)
}

func (b *simBundle) publish() {
	b.publishRevision(b.sim.chance(15))
	b.published[len(b.published)-1].lacksImages = b.sim.faultPercent > 0 && b.sim.chance(30)
}

func (b *simBundle) publishRevision(isForwardOnly bool) {
	number := len(b.published) + 1
	revision := &simRevision{number: number, isForwardOnly: isForwardOnly}
	revision.offer.Revision = store.Revision{
		Digest: fmt.Sprint("v", number), Version: fmt.Sprintf("1.%d.0", number), Signers: []string{"k1"},
	}
	if isForwardOnly {
		revision.offer.Digest += "-forward-only"
	}
	b.published = append(b.published, revision)
	b.stored = append(b.stored, revision.offer.Revision)
	b.signAndPoll(revision)
}

// republish is how a publisher goes back: one of the latest revisions gets a new signature.
func (b *simBundle) republish() {
	back := b.sim.random.IntN(min(len(b.published), 3))
	b.signAndPoll(b.published[len(b.published)-1-back])
}

func (b *simBundle) signAndPoll(revision *simRevision) {
	b.signatures++
	signedAt := noon.Add(time.Duration(b.signatures) * time.Second)
	revision.offer.Publications = []source.Publication{
		{Key: "k1", ID: fmt.Sprint(b.signatures), At: signedAt, Tag: "stable"},
	}
	offer := revision.offer
	rules := RulesOf(b.settings, []string{"k1"})
	have := HistoryOf(b.settings, *b.state(), b.stored)
	polled := Polled{Offered: offer.Digest}
	if err := Admit(rules, have, offer); err != nil {
		b.sim.reach(offerRefused)
		polled.Problems = []*problem.Problem{problem.From(err, "")}
	} else if offer.Digest != b.state().Wanted.Digest {
		history := Accept(rules, have, offer, b.sim.now)
		b.apply(RevisionAccepted{Settings: b.settings, Digest: offer.Digest, History: history})
		b.schedule.ResetBackoffs()
	}
	b.apply(polled)
}

// hold with no length is `tender resume`.
func (b *simBundle) hold(length time.Duration) {
	var event HoldChanged
	if length > 0 {
		event.Hold = NewHold(b.sim.snapshot().Clock, length, "")
	}
	b.holdEnds = b.sim.now.Add(length)
	b.apply(event)
}

func (b *simBundle) retry() {
	b.memory.rejected = NoRelease
	b.apply(RetryRequested{})
	b.schedule.ResetBackoffs()
	b.schedule.Expedite(b.sim.now)
}

func (b *simBundle) rollBackByHand() {
	var to string
	if b.sim.chance(40) {
		to = b.stored[b.sim.random.IntN(len(b.stored))].Version
	}
	event, err := PlanRollback(b.settings, *b.state(), b.stored, to)
	if err != nil {
		return
	}
	b.sim.reach(rolledBackByHand)
	wanted := WantedRelease(b.settings, *b.state())
	hasBegun := wanted == b.state().Good.Release || wanted == b.state().Attempt.Release
	if hasBegun && wanted != event.Target {
		b.memory.rejected = wanted
		b.memory.isByHand = true
	}
	b.apply(event)
	clear(b.schedule.Retries)
	if !b.state().IsReinstalling && b.execute(Action{Verb: RollBack, Release: event.Target}) {
		return
	}
	if b.state().IsReinstalling {
		b.execute(Action{Verb: Deploy, Release: event.Target})
	}
}

// runRemover deletes legacy if its removal has come that far, after a fresh look at the successor.
func (s *simulation) runRemover() {
	if !s.mayDelete() || s.isClusterDown {
		return
	}
	if state := s.app.state(); !HasAttempt(*state) && s.app.execute(Action{Verb: Repair, Release: state.Good.Release}) {
		return
	}
	s.app.execute(Action{Verb: Inspect})
	if !s.mayDelete() {
		return
	}
	s.checkSuccessorRuns()
	s.reach(removalDone)
	s.legacy.apply(UninstallBegan{Settings: s.site.Removal("legacy")})
	s.checkUninstallIsDurable()
	s.site.Bundles = s.site.Bundles[:2]
	s.site.Channels[0].Removals = nil
	s.bundles = s.bundles[:2]
}

func (s *simulation) mayDelete() bool {
	phase, _ := RemovalPhase(s.snapshot(), "legacy")
	s.reachIf(phase == RemovalWaiting, removalWaited)
	s.reachIf(phase == HandingOver, removalHandedOver)
	if phase == Deleting {
		s.checkMayDelete()
	}
	return phase == Deleting
}
