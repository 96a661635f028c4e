package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// In each row the channel removes app in favour of db, which is in place and healthy until the row changes that.
func TestRemovalPhase(t *testing.T) {
	type result struct {
		phase    Phase
		waitsFor Cause
	}
	var (
		deleting        = result{phase: Deleting}
		awaitsChannel   = result{RemovalWaiting, ForChannel}
		awaitsSuccessor = result{HandingOver, ForDependency}
	)
	removal := func(s *testSite) *desired.Bundle { return s.Site.Removal("app") }
	setHealth := func(s *testSite, health apply.Health) { s.db.state.Check.Health = string(health) }
	setSuccessors := func(s *testSite, names []string) { removal(s).Delivery.Entry.ReplacedBy = names }

	for name, c := range map[string]struct {
		change func(*testSite)
		want   result
	}{
		"the successor runs well":   {func(*testSite) {}, deleting},
		"the removal is taken back": {func(s *testSite) { s.channel.Removals = nil }, result{phase: RemovalDone}},

		"a hold":   {func(s *testSite) { s.app.state.Hold = holdForAnHour() }, result{RemovalWaiting, ForHold}},
		"a window": {func(s *testSite) { removal(s).Window = nightly }, result{RemovalWaiting, ForWindow}},
		"dryRun":   {func(s *testSite) { removal(s).DryRun = apply.ClientDryRun }, awaitsChannel},

		"a release has begun": {func(s *testSite) { s.app.state.Attempt.Release = v2 }, awaitsChannel},
		"a release has failed": {
			func(s *testSite) { s.app.state.Attempt = store.Attempt{Release: v2, Failed: true} }, deleting,
		},
		"an urgent removal waits for no release": {func(s *testSite) {
			s.app.state.Attempt.Release = v2
			removal(s).Delivery.Entry.Urgent = true
		}, deleting},

		"the channel has a newer state": {func(s *testSite) { s.channel.IsOutdated = true }, awaitsChannel},
		"the channel gives no answer":   {func(s *testSite) { s.channel.PollFailed = true }, deleting},
		"another channel is blocked": {
			func(s *testSite) { s.Site.Channels[1].BlockedReason = "a key was withdrawn" }, awaitsChannel,
		},
		"another channel has no state yet": {
			func(s *testSite) { s.Site.Channels[1].InForce.Sequence = 0 }, awaitsChannel,
		},
		"another channel gives no answer": {
			func(s *testSite) { s.Site.Channels[1].PollFailed = true }, result{HandingOver, ForChannel},
		},

		"the site lacks a successor": {
			func(s *testSite) { setSuccessors(s, []string{"db", "cache"}) }, awaitsSuccessor,
		},
		"the successor is the config's own":  {func(s *testSite) { s.db.Delivery.Channel = "" }, awaitsSuccessor},
		"the successor is removed too":       {func(s *testSite) { s.remove(s.db, nil) }, awaitsSuccessor},
		"the successor is a dry run":         {func(s *testSite) { s.db.DryRun = apply.ClientDryRun }, awaitsSuccessor},
		"the successor has a newer revision": {func(s *testSite) { s.db.state.Wanted.Digest = "v2" }, awaitsSuccessor},
		"the successor has an attempt":       {func(s *testSite) { s.db.state.Attempt.Release = v1 }, awaitsSuccessor},
		"the successor's rollout has not reached the site": {
			func(s *testSite) { s.db.Delivery.Entry.Rollout = &channel.Rollout{} }, awaitsSuccessor,
		},
		"the successor's new entry is refused": {
			func(s *testSite) { s.Site.Refusals = []desired.Refusal{{Name: "db"}} }, awaitsSuccessor,
		},
		"the successor's cluster is down": {
			func(s *testSite) { s.db.state.Check.Outage = recorded(problem.ClusterUnreachable) }, awaitsSuccessor,
		},
		"the successor cannot be repaired": {
			func(s *testSite) { s.db.state.Check.Unrepaired = recorded(problem.ApplyFailed) }, awaitsSuccessor,
		},

		"the successor is degraded":       {func(s *testSite) { setHealth(s, apply.Degraded) }, awaitsSuccessor},
		"the successor is progressing":    {func(s *testSite) { setHealth(s, apply.Progressing) }, awaitsSuccessor},
		"the successor was never checked": {func(s *testSite) { setHealth(s, "") }, awaitsSuccessor},
		"the successor is progressing, with wait: false": {func(s *testSite) {
			setHealth(s, apply.Progressing)
			s.db.Wait = false
		}, deleting},
		"the successor's objects report no status": {func(s *testSite) {
			setHealth(s, apply.Unknown)
			s.db.state.Check.Unhealthy = []store.Problem{{Reason: problem.ReasonNoStatus}}
		}, deleting},
		"the successor's health is unknown for another reason too": {func(s *testSite) {
			setHealth(s, apply.Unknown)
			s.db.state.Check.Unhealthy = []store.Problem{{Reason: problem.ReasonNoStatus}, {}}
		}, awaitsSuccessor},

		"with an empty list, no bundle needs to be in place": {func(s *testSite) {
			setSuccessors(s, []string{})
			s.db.state.Wanted.Digest = "v2"
		}, deleting},
		"a download may want the objects": {func(s *testSite) {
			setSuccessors(s, []string{})
			s.db.state.Poll.Fetching = []string{"v2"}
		}, awaitsSuccessor},
		"a bundle with no revision may want the objects": {func(s *testSite) {
			setSuccessors(s, []string{})
			s.db.Delivery.Channel = ""
			s.db.state = store.State{}
		}, awaitsSuccessor},

		"with no list, and all in place": {func(s *testSite) { setSuccessors(s, nil) }, deleting},
		"with no list, any bundle may be the successor": {func(s *testSite) {
			setSuccessors(s, nil)
			s.db.state.Wanted.Digest = "v2"
		}, awaitsSuccessor},
		"with no list, a refused entry may be the successor": {func(s *testSite) {
			setSuccessors(s, nil)
			s.Site.Refusals = []desired.Refusal{{Name: "cache"}}
		}, awaitsSuccessor},
		"with no list, a pending bundle may be the successor": {func(s *testSite) {
			setSuccessors(s, nil)
			s.channel.PendingBundles = []string{"cache"}
		}, awaitsSuccessor},
	} {
		s := newTestSite()
		s.remove(s.app, []string{"db"})
		c.change(s)
		phase, wait := RemovalPhase(s.Snapshot, "app")
		got := result{phase: phase}
		if wait != nil {
			got.waitsFor = wait.For
		}
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, phase == HandingOver || phase == Deleting, MayHandOver(s.Snapshot, "app"), name)
	}
}

func TestARemovalDeletesOnlyTheBundlesOwnObjects(t *testing.T) {
	own := apply.Entry{Name: "own"}
	others := []apply.Entry{{Name: "inherited", Found: true}, {Name: "dropped", DroppedLocally: true}}
	assert.Equal(t, []apply.ID{own.ID()}, OwnObjects(append(others, own)))
	assert.Equal(t, []apply.ID{}, OwnObjects(others), "nil would mean all objects")
}
