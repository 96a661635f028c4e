package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

// In each row, db is synced at v1 until the row changes that.
func TestSummarize(t *testing.T) {
	type verdict struct {
		state                  State
		waitsFor               Cause
		isStalled, isOutOfSync bool
	}
	var (
		synced     = verdict{state: Synced}
		inTrouble  = func(state State) verdict { return verdict{state: state, isOutOfSync: true} }
		stalled    = func(state State) verdict { return verdict{state: state, isStalled: true, isOutOfSync: true} }
		waitingFor = func(cause Cause) verdict { return verdict{state: Waiting, waitsFor: cause} }
	)
	reject := func(s *testSite, reason store.Reason, codes ...string) {
		s.db.state.Wanted.Digest = "v2"
		s.db.state.Rejected = store.Rejection{Release: v2, Reason: reason, Problems: recorded(codes...)}
	}
	attempt := func(s *testSite, hasFailed bool, codes ...string) {
		s.db.state.Wanted.Digest = "v2"
		s.db.state.Attempt = store.Attempt{Release: v2, Failed: hasFailed, Problems: recorded(codes...)}
	}
	conflictWithApp := func(s *testSite) {
		reject(s, store.Refused, problem.OwnershipConflict)
		s.db.state.Rejected.Problems[0].Owner = "app"
	}

	for name, c := range map[string]struct {
		change func(*testSite)
		want   verdict
	}{
		"in place":                   {func(*testSite) {}, synced},
		"nothing has been fetched":   {func(s *testSite) { s.db.state = store.State{} }, inTrouble(Pending)},
		"a new url has not answered": {func(s *testSite) { s.db.Ref.Tag = "beta" }, inTrouble(Pending)},
		"a release about to start":   {func(s *testSite) { s.db.state.Wanted.Digest = "v2" }, inTrouble(Syncing)},
		"a new path":                 {func(s *testSite) { s.db.Path = "overlay" }, inTrouble(Syncing)},
		"an attempt":                 {func(s *testSite) { attempt(s, false) }, inTrouble(Syncing)},
		"an attempt of the good release": {
			func(s *testSite) { s.db.state.Attempt.Release = v1 }, inTrouble(Syncing),
		},

		"degraded": {func(s *testSite) { s.db.state.Check.Health = string(apply.Degraded) }, inTrouble(Synced)},
		"the cluster is down": {
			func(s *testSite) { s.db.state.Check.Outage = recorded(problem.ClusterUnreachable) }, inTrouble(Synced),
		},
		"the source is down": {
			func(s *testSite) { s.db.state.Poll.Problems = recorded(problem.SourceUnreachable) }, synced,
		},
		"a repair could not apply an object": {
			func(s *testSite) { s.db.state.Check.Unrepaired = recorded(problem.ApplyFailed) }, inTrouble(Synced),
		},
		"a repair was refused": {
			func(s *testSite) { s.db.state.Check.Unrepaired = recorded(problem.OwnershipConflict) }, inTrouble(Failed),
		},

		"a refused offer":   {func(s *testSite) { s.db.state.Poll.Refused = "v2" }, inTrouble(Refused)},
		"a refused release": {func(s *testSite) { reject(s, store.Refused) }, inTrouble(Refused)},
		"the rejection of another release": {
			func(s *testSite) { s.db.state.Rejected = store.Rejection{Release: v2, Reason: store.Failed} }, synced,
		},

		"rolled back for a crash":  {func(s *testSite) { reject(s, store.Failed) }, inTrouble(RolledBack)},
		"rolled back by hand":      {func(s *testSite) { reject(s, store.ByHand) }, inTrouble(RolledBack)},
		"rolled back for an image": {func(s *testSite) { reject(s, store.Stalled) }, stalled(RolledBack)},
		"rolled back, and its key was withdrawn since": {func(s *testSite) {
			reject(s, store.Failed)
			s.db.state.Poll.Refused = "v2"
		}, inTrouble(RolledBack)},
		"a release with no way back crashes": {
			func(s *testSite) { attempt(s, true, problem.Unhealthy) }, inTrouble(Failed),
		},
		"a release with no way back lacks its node": {
			func(s *testSite) { attempt(s, true, problem.NodeUnavailable) }, stalled(Failed),
		},
		"a release still waits for its node": {
			func(s *testSite) { attempt(s, false, problem.NodeUnavailable) }, inTrouble(Syncing),
		},
		"the way back from a crash has stalled": {func(s *testSite) {
			reject(s, store.Failed)
			s.db.state.Attempt = store.Attempt{
				Release: v1, Rollback: true, Failed: true, Problems: recorded(problem.ImageUnavailable),
			}
		}, inTrouble(Failed)},

		"a window": {func(s *testSite) {
			s.db.state.Wanted.Digest = "v2"
			s.db.Window = nightly
		}, waitingFor(ForWindow)},
		"a blocked channel": {func(s *testSite) {
			s.db.state.Wanted.Digest = "v2"
			s.db.BlockedReason = "a key was withdrawn"
		}, verdict{state: Waiting, waitsFor: ForChannel, isOutOfSync: true}},
		"a full disk": {
			func(s *testSite) { reject(s, "", problem.StoreFailed) },
			verdict{state: Waiting, waitsFor: ForDisk, isOutOfSync: true},
		},
		"a deferred download": {func(s *testSite) { s.db.state.Poll.Deferred = "v2" }, waitingFor(ForDownload)},
		"a paused object":     {func(s *testSite) { attempt(s, false, problem.Paused) }, waitingFor(ForPause)},
		"deletes to confirm": {
			func(s *testSite) { reject(s, store.Refused, problem.PruneHeld) }, waitingFor(ForConfirmation),
		},
		"removed by hand": {func(s *testSite) {
			s.db.state = Transition(s.db.state, UninstallBegan{Settings: s.db.Bundle}, noon)
		}, waitingFor(ForRevision)},

		"a dry run to come": {func(s *testSite) { s.db.DryRun = apply.ClientDryRun }, inTrouble(Syncing)},
		"a dry run that passed": {func(s *testSite) {
			s.db.DryRun = apply.ClientDryRun
			s.db.state.DryRunPassed = v1
		}, verdict{state: DryRun}},

		"a removal": {func(s *testSite) { s.remove(s.db, []string{"cache"}) }, waitingFor(ForDependency)},
		"a removal hides no fault": {func(s *testSite) {
			reject(s, store.Failed)
			s.remove(s.db, []string{"cache"})
		}, verdict{state: RolledBack, waitsFor: ForDependency, isOutOfSync: true}},
		"a removal that cannot end keeps a release out": {func(s *testSite) {
			s.db.state.Wanted.Digest = "v2"
			s.remove(s.db, []string{"cache"})
		}, verdict{state: Waiting, waitsFor: ForDependency, isOutOfSync: true}},

		"a conflict with a bundle that stays": {conflictWithApp, inTrouble(Refused)},
		"a conflict with a bundle that the channel removes": {func(s *testSite) {
			conflictWithApp(s)
			s.remove(s.app, nil)
		}, waitingFor(ForDependency)},
	} {
		s := newTestSite()
		c.change(s)
		summary := Summarize(s.Snapshot, s.db.Bundle)
		got := verdict{state: summary.State, isStalled: summary.IsStalled, isOutOfSync: summary.IsOutOfSync()}
		if summary.Waiting != nil {
			got.waitsFor = summary.Waiting.For
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestABundleThatWasNeverCheckedIsNotHealthy(t *testing.T) {
	s := newTestSite()
	s.db.state.Check = store.Check{}
	assert.Equal(t, apply.Unknown, Summarize(s.Snapshot, s.db.Bundle).Health)
}

func TestASummaryListsFaultsBeforeWarningsAndEachObjectOnce(t *testing.T) {
	about := func(object, code string) store.Problem { return store.Problem{Code: code, Object: object} }
	s := newTestSite()
	s.db.state.Check = store.Check{
		Warnings: []store.Problem{about("a", problem.Paused), about("d", problem.Paused)},
		Unhealthy: []store.Problem{
			about("a", problem.Unhealthy), about("b", problem.Unhealthy), about("c", problem.NotReady),
		},
		Unrepaired: []store.Problem{about("a", problem.ApplyFailed)},
	}
	summary := Summarize(s.Snapshot, s.db.Bundle)
	want := []store.Problem{about("a", problem.ApplyFailed), about("b", problem.Unhealthy), about("d", problem.Paused)}
	assert.Equal(t, want, summary.Problems)
	assert.Equal(t, []store.Problem{about("c", problem.NotReady)}, summary.NotReady)
}
