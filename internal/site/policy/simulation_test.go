package policy

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// The simulation runs the policy against random sequences of events. It has four files:
//
//   - simulation_test.go: the site, and what may happen to it.
//   - simulation_agent_test.go: a model of the agent, which calls the policy in the same order as the real one.
//   - simulation_sync_test.go: a model of one sync, with its faults.
//   - simulation_invariants_test.go: what must hold.

var (
	seedFlag = flag.Uint64("seed", 0, "run the simulation with only this seed, and print its sequence")
	runsFlag = flag.Uint64("runs", 2000, "the number of seeds that the simulation runs, from 1 up")
)

const stepsPerRun = 25

func TestSimulation(t *testing.T) {
	if *seedFlag != 0 {
		t.Log(simulate(t, *seedFlag, map[milestone]int{}).sequence())
		return
	}
	reached := map[milestone]int{}
	for seed := range *runsFlag {
		simulate(t, seed+1, reached)
	}
	for _, m := range milestones {
		t.Logf("%6d times: %s", reached[m], m)
		assert.NotZero(t, reached[m], "no run has reached this: %s", m)
	}
}

func simulate(t *testing.T, seed uint64, reached map[milestone]int) *simulation {
	s := newSimulation(seed, reached)
	defer func() {
		failure := recover()
		if failure == nil {
			return
		}
		if _, isViolation := failure.(violation); !isViolation {
			failure = fmt.Sprintf("panic: %v\n%s", failure, debug.Stack())
		}
		const format = "%s\nseed %d: %v\nrepeat it with: go test ./internal/site/policy -run TestSimulation -seed %[2]d"
		t.Fatalf(format, s.sequence(), seed, failure)
	}()
	s.run()
	return s
}

// simulation is a site with three bundles from one channel: db, app, which depends on db, and legacy,
// which the channel may remove in favour of app.
type simulation struct {
	random  *rand.Rand
	reached map[milestone]int
	log     []logEntry
	// checksPurity is set in only some runs, since that check costs more than all the others together.
	checksPurity bool

	now             time.Time
	site            *desired.Site
	db, app, legacy *simBundle
	// bundles are those that the agent looks after.
	bundles []*simBundle

	// clusterUID changes when the cluster is rebuilt. seenUID is the latest one that a bundle has found.
	clusterUID, seenUID string
	isClusterDown       bool
	// faultPercent is the share of syncs that go wrong.
	faultPercent int
}

func newSimulation(seed uint64, reached map[milestone]int) *simulation {
	s := &simulation{
		random: rand.New(rand.NewPCG(seed, 0)), reached: reached, checksPurity: seed%50 == 1,
		now: noon, clusterUID: "uid-0",
		site: &desired.Site{
			Config:   &config.Config{},
			Bundles:  []desired.Bundle{*newBundle("db"), *newBundle("app"), *newBundle("legacy")},
			Channels: []desired.Channel{newChannel("channel")},
		},
	}
	for i := range s.site.Bundles {
		s.bundles = append(s.bundles, s.newBundle(&s.site.Bundles[i]))
	}
	s.db = s.bundles[0]
	s.app = s.bundles[1]
	s.legacy = s.bundles[2]
	s.app.settings.DependsOn = []string{"db"}
	return s
}

func (s *simulation) newBundle(settings *desired.Bundle) *simBundle {
	settings.Delivery.Channel = channelURL
	settings.Rollback = s.chance(85)
	settings.PrefetchImages = s.chance(20)
	settings.Interval = time.Hour
	// A site forgets a forward-only release once that has dropped out of the releases that it keeps.
	settings.Keep = 100
	if s.chance(25) {
		settings.Window = nightly
	}
	return &simBundle{sim: s, settings: settings, usesValues: s.chance(30)}
}

func (s *simulation) run() {
	for _, b := range s.bundles {
		b.apply(FirstInstallChanged{IsFirstInstall: true})
		b.publish()
	}
	if s.chance(80) {
		s.reconcileAll()
	}
	s.faultPercent = 20 + s.random.IntN(50)
	// Rare states need several steps in a row on one bundle.
	favourite := s.anyBundle()
	choices := s.chooseSteps()
	for range stepsPerRun {
		b := favourite
		if s.chance(30) || !slices.Contains(s.bundles, b) {
			b = s.anyBundle()
		}
		step := choices[s.random.IntN(len(choices))]
		s.record(b.settings.Name, step.name)
		step.do(s, b)
		if s.chance(70) && slices.Contains(s.bundles, b) {
			b.reconcile()
		}
	}
	s.stopFaults()
	s.mustConverge(s.isAtRest)
	for _, b := range s.bundles {
		b.publishRevision(false)
	}
	s.mustConverge(s.isAllSynced)
}

// simStep is something that may happen, with a weight for how often.
type simStep struct {
	name   string
	weight int
	do     func(*simulation, *simBundle)
}

var simSteps = []simStep{
	{"a new revision", 22, func(_ *simulation, b *simBundle) { b.publish() }},
	{"an old revision is signed again", 8, func(_ *simulation, b *simBundle) { b.republish() }},
	{"new values", 4, func(s *simulation, b *simBundle) { b.setValue(fmt.Sprint(s.random.IntN(3))) }},
	{"tender hold", 4, func(s *simulation, b *simBundle) { b.hold(time.Duration(1+s.random.IntN(9)) * time.Hour) }},
	{"tender resume", 3, func(_ *simulation, b *simBundle) { b.hold(0) }},
	{"tender retry", 3, func(_ *simulation, b *simBundle) { b.retry() }},
	{"tender rollback", 9, func(_ *simulation, b *simBundle) { b.rollBackByHand() }},
	{"health changes", 4, func(_ *simulation, b *simBundle) { b.setDegraded(!b.isDegraded) }},
	{"images arrive", 3, func(_ *simulation, b *simBundle) { b.receiveImages() }},
	{"time passes", 14, func(s *simulation, _ *simBundle) { s.passTime() }},
	{"the cluster goes down or comes back", 4, func(s *simulation, _ *simBundle) { s.toggleOutage() }},
	{"the cluster is rebuilt", 2, func(s *simulation, _ *simBundle) { s.rebuildCluster() }},
	{"a crash", 4, func(s *simulation, _ *simBundle) { s.crash() }},
	{"the channel removes legacy, or takes that back", 4, func(s *simulation, _ *simBundle) { s.toggleRemoval() }},
	{"the remover looks", 6, func(s *simulation, _ *simBundle) { s.runRemover() }},
}

// chooseSteps returns a run's steps, each as often as its weight. It leaves some kinds out,
// so that the others meet in orders which a mix of all would seldom give.
func (s *simulation) chooseSteps() (choices []*simStep) {
	for i := range simSteps {
		if i == 0 || s.chance(65) {
			choices = append(choices, slices.Repeat([]*simStep{&simSteps[i]}, simSteps[i].weight)...)
		}
	}
	return choices
}

func (s *simulation) passTime() {
	lengths := []time.Duration{time.Second, 10 * time.Second, 2 * time.Minute, 20 * time.Minute, 5 * time.Hour}
	s.now = s.now.Add(lengths[s.random.IntN(len(lengths))])
	s.isClusterDown = s.isClusterDown && s.chance(40)
	s.reconcileAll()
}

func (s *simulation) toggleOutage() {
	s.isClusterDown = !s.isClusterDown
	s.notifyWatches()
}

func (s *simulation) rebuildCluster() {
	s.clusterUID = fmt.Sprint("uid-", len(s.log))
	for _, b := range s.bundles {
		b.inCluster = NoRelease
		b.isDegraded = false
	}
	s.notifyWatches()
}

func (s *simulation) notifyWatches() {
	for _, b := range s.bundles {
		b.schedule.Inspect.Shorten(DriftDebounce)
	}
}

// crash loses all timers. If the disk took no other writes, it also loses each change after the last durable one.
func (s *simulation) crash() {
	losesChanges := s.chance(70)
	s.record("", fmt.Sprint("restart; changes are lost: ", losesChanges))
	for _, b := range s.bundles {
		b.schedule = Schedule{}
		if !losesChanges {
			b.disk = b.memory
		}
		s.reachIf(b.state().Attempt.Rollback && !b.disk.state.Attempt.Rollback, crashLostRollback)
		b.memory = b.disk
	}
}

func (s *simulation) toggleRemoval() {
	channel := &s.site.Channels[0]
	switch {
	case s.site.Bundle("legacy") == nil:
	case len(channel.Removals) > 0:
		channel.Removals = nil
		s.legacy.settings.BlockedReason = ""
	default:
		channel.Removals = []desired.Bundle{removalOf(*s.legacy.settings, []string{"app"})}
		s.legacy.settings.BlockedReason = "the channel removes it"
	}
}

func (b *simBundle) setValue(value string) {
	b.settings.Variables = variables.Set{"colour": value}
	b.schedule.ResetBackoffs()
}

func (b *simBundle) setDegraded(isDegraded bool) {
	b.isDegraded = isDegraded
	b.schedule.Inspect.Shorten(HealthDebounce)
}

func (b *simBundle) receiveImages() {
	for _, revision := range b.published {
		revision.lacksImages = false
	}
}

func (s *simulation) stopFaults() {
	s.record("", "faults stop")
	s.faultPercent = 0
	s.isClusterDown = false
	for _, b := range s.bundles {
		b.setDegraded(false)
		b.receiveImages()
		b.apply(Polled{Offered: b.state().Wanted.Digest})
	}
}

// reconcileAll runs the bundles in a random order, since each has a goroutine of its own in the agent.
func (s *simulation) reconcileAll() {
	for _, i := range s.random.Perm(len(s.bundles)) {
		s.bundles[i].reconcile()
	}
	s.runRemover()
}

func (s *simulation) snapshot() Snapshot {
	return Snapshot{Site: s.site, State: s.stateOf, Clock: clock.Reading{Now: s.now}}
}

func (s *simulation) stateOf(name string) store.State {
	switch name {
	case "db":
		return s.db.memory.state
	case "app":
		return s.app.memory.state
	default:
		return s.legacy.memory.state
	}
}

func (s *simulation) instant() backoff.Instant {
	return backoff.Instant{Time: s.now, Random: s.random.Float64()}
}

func (s *simulation) chance(percent int) bool { return s.random.IntN(100) < percent }

func (s *simulation) anyBundle() *simBundle { return s.bundles[s.random.IntN(len(s.bundles))] }

// logEntry is formatted only when a run fails. It has either a text or an event.
type logEntry struct {
	at           time.Time
	bundle, text string
	event        Event
}

func (s *simulation) record(bundle, text string) {
	s.log = append(s.log, logEntry{at: s.now, bundle: bundle, text: text})
}

func (s *simulation) sequence() string {
	var out strings.Builder
	for _, entry := range s.log {
		text := entry.text
		if entry.event != nil {
			text = "    " + describeEvent(entry.event)
		}
		fmt.Fprintf(&out, "\n%s %-6s %s", entry.at.Format("Mon 15:04:05"), entry.bundle, text)
	}
	return out.String()
}

func describeEvent(event Event) string {
	verbs := map[Verb]string{Deploy: "Deploy", RollBack: "RollBack", Repair: "Repair"}
	name := func(r store.Release) string { return fmt.Sprintf("%s/%.4s", r.Digest, r.Values) }
	kind := strings.TrimPrefix(fmt.Sprintf("%T", event), "policy.")
	switch e := event.(type) {
	case CheckpointReached:
		step := []string{"Begun", "Written", "Succeeded", "Finished"}[e.Checkpoint.Step]
		return fmt.Sprint(kind, ": ", verbs[e.Action.Verb], " ", name(e.Action.Release), " ", step)
	case SyncEnded:
		return fmt.Sprint(kind, ": ", verbs[e.Action.Verb], " ", name(e.Action.Release), " ", e.Outcome)
	case RollbackBegan:
		return fmt.Sprint(kind, ": ", name(e.Release), " ", e.Outcome)
	case RollbackRequested:
		return kind + ": to " + name(e.Target)
	case RevisionAccepted:
		return kind + ": " + e.Digest
	case Inspected:
		return kind + ": " + string(e.Report.Health)
	default:
		return kind
	}
}
