package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/store"
)

func TestNext(t *testing.T) {
	var (
		soon = backoff.Timer{Due: noon.Add(time.Second)}
		late = backoff.Timer{Due: noon.Add(time.Hour)}
		// quiet has nothing due for an hour.
		quiet  = Schedule{Repair: late, Inspect: late}
		closed = &Wait{Until: late.Due}

		running   = store.State{Good: store.Running{Release: v1}}
		midway    = store.State{Good: running.Good, Attempt: store.Attempt{Release: v2}}
		goingBack = store.Attempt{Release: v1, Rollback: true}
		withV2    = PrefetchSet{Next: v2, Good: v1}

		inspect  = Action{Verb: Inspect}
		prefetch = Action{Verb: Prefetch}
		repair   = Action{Verb: Repair, Release: v1}
		rollBack = Action{Verb: RollBack, Release: v1}
		recheck  = Action{WakeAt: noon.Add(GateRecheck)}
	)
	deploy := func(release store.Release) Action { return Action{Verb: Deploy, Release: release} }
	sleep := func(timer backoff.Timer) Action { return Action{WakeAt: timer.Due} }
	retrySoon := func(release store.Release) map[store.Release]backoff.Timer {
		return map[store.Release]backoff.Timer{release: soon}
	}
	rejectedV2 := func(reason store.Reason, attempt store.Attempt) store.State {
		return store.State{Good: running.Good, Rejected: store.Rejection{Release: v2, Reason: reason}, Attempt: attempt}
	}

	for name, c := range map[string]struct {
		situation Situation
		want      Action
	}{
		"nothing has been fetched":     {Situation{}, Action{}},
		"the first revision":           {Situation{Wanted: v1}, deploy(v1)},
		"a restart repairs":            {Situation{State: running, Wanted: v1}, repair},
		"a new source gives no answer": {Situation{State: running}, repair},
		"an update goes first":         {Situation{State: running, Wanted: v2}, deploy(v2)},
		"the earliest timer wakes": {
			Situation{State: running, Wanted: v1, Schedule: Schedule{Repair: late, Inspect: soon}}, sleep(soon),
		},
		"an inspection is due": {Situation{State: running, Wanted: v1, Schedule: Schedule{Repair: late}}, inspect},
		"repairs go on while a refused release backs off": {
			Situation{State: running, Wanted: v2, Schedule: Schedule{Retries: retrySoon(v2)}}, repair,
		},
		"an outage holds everything": {
			Situation{State: running, Wanted: v2, Prefetch: withV2, Schedule: Schedule{Outage: soon}}, sleep(soon),
		},

		"an attempt resumes": {Situation{State: midway, Wanted: v2}, deploy(v2)},
		"no repair runs during an attempt": {
			Situation{State: midway, Wanted: v2, Schedule: Schedule{Retries: retrySoon(v2), Inspect: late}},
			sleep(soon),
		},
		"a newer release supersedes an attempt": {Situation{State: midway, Wanted: v3}, deploy(v3)},
		"an attempt resumes while a newer release backs off": {
			Situation{State: midway, Wanted: v3, Schedule: Schedule{Retries: retrySoon(v3)}}, deploy(v2),
		},
		"the tag moves back during an attempt": {Situation{State: midway, Wanted: v1}, deploy(v1)},

		"a rollback resumes": {Situation{State: rejectedV2(store.Stalled, goingBack), Wanted: v2}, rollBack},
		"a failed release is not tried again": {
			Situation{State: rejectedV2(store.Failed, store.Attempt{}), Wanted: v2, Schedule: quiet}, sleep(late),
		},
		"a release that a person rolled back is not tried again": {
			Situation{State: rejectedV2(store.ByHand, store.Attempt{}), Wanted: v2, Schedule: quiet}, sleep(late),
		},
		"a newer release supersedes a rollback": {
			Situation{State: rejectedV2(store.Failed, goingBack), Wanted: v3}, deploy(v3),
		},
		"a stalled release is tried again": {
			Situation{State: rejectedV2(store.Stalled, store.Attempt{}), Wanted: v2}, deploy(v2),
		},

		"a gate holds a new release": {Situation{State: running, Wanted: v2, Gate: closed, Schedule: quiet}, recheck},
		"a gate with no end is checked again": {
			Situation{State: running, Wanted: v2, Gate: &Wait{}, Schedule: quiet}, recheck,
		},
		"a gate opens on time": {
			Situation{State: running, Wanted: v2, Gate: &Wait{Until: soon.Due}, Schedule: quiet}, sleep(soon),
		},
		"a gate holds no repair":  {Situation{State: running, Wanted: v2, Gate: closed}, repair},
		"a gate holds no attempt": {Situation{State: midway, Wanted: v2, Gate: closed}, deploy(v2)},
		"a gate holds no rollback": {
			Situation{State: rejectedV2(store.Failed, goingBack), Wanted: v3, Gate: closed}, rollBack,
		},

		"a dry run resumes no attempt": {
			Situation{State: midway, Wanted: v2, IsDryRun: true, Prefetch: withV2},
			Action{Verb: DryRunDeploy, Release: v2},
		},
		"a dry run repairs nothing": {Situation{State: running, IsDryRun: true}, Action{}},
		"a dry run that passed is repeated with the resync": {
			Situation{State: store.State{DryRunPassed: v2}, Wanted: v2, IsDryRun: true, Schedule: quiet}, sleep(late),
		},
		"a dry run that failed backs off": {
			Situation{Wanted: v2, IsDryRun: true, Schedule: Schedule{Retries: retrySoon(v2)}}, sleep(soon),
		},

		"other releases are prefetched at once": {
			Situation{State: running, Wanted: v2, Prefetch: withV2, Schedule: Schedule{Prefetch: late}}, prefetch,
		},
		"missing images are checked again": {
			Situation{State: running, Wanted: v2, Prefetch: withV2, Schedule: Schedule{Prefetched: withV2}}, prefetch,
		},
		"a prefetch that is not due holds nothing": {
			Situation{
				State: running, Wanted: v2, Prefetch: withV2, Schedule: Schedule{Prefetched: withV2, Prefetch: soon},
			},
			deploy(v2),
		},
		"DaemonSets are cleaned up once prefetching is turned off": {
			Situation{State: store.State{Images: store.Images{DaemonSets: []string{"default/images"}}}}, prefetch,
		},

		"a reinstall that awaits a dependency holds everything": {
			Situation{State: midway, Wanted: v3, Prefetch: withV2, AwaitsReinstall: true}, recheck,
		},
	} {
		assert.Equal(t, c.want, Next(c.situation, noon), name)
	}
}

func TestASituationHasAGateOnlyForANewRelease(t *testing.T) {
	s := newTestSite()
	s.app.state.Hold = holdForAnHour()
	assert.Nil(t, SituationOf(s.Snapshot, s.app.Bundle, Schedule{}, "uid-1").Gate)

	s.app.state.Wanted.Digest = "v2"
	situation := SituationOf(s.Snapshot, s.app.Bundle, Schedule{}, "uid-1")
	assert.Equal(t, unrendered("v2"), situation.Wanted)
	assert.Equal(t, ForHold, situation.Gate.For)
}

func TestAReinstallWaitsForTheFirstTryOfEachDependency(t *testing.T) {
	reinstall := func(b *testBundle) { b.state = Transition(b.state, ClusterRebuilt{UID: "uid-2"}, noon) }
	for name, c := range map[string]struct {
		change func(db *testBundle)
		waits  bool
	}{
		"db has not noticed the new cluster": {func(*testBundle) {}, true},
		"db is being installed":              {reinstall, true},
		"db is in place":                     {func(db *testBundle) { db.state.Cluster = "uid-2" }, false},
		"db was never installed":             {func(db *testBundle) { db.state = store.State{} }, false},
		"db is in another cluster":           {func(db *testBundle) { db.Cluster.Name = "other" }, false},
		"db is a dry run":                    {func(db *testBundle) { db.DryRun = apply.ClientDryRun }, false},
		"db has failed": {func(db *testBundle) {
			reinstall(db)
			db.state.Attempt.Failed = true
		}, false},
	} {
		s := newTestSite()
		reinstall(s.app)
		c.change(s.db)
		assert.Equal(t, c.waits, SituationOf(s.Snapshot, s.app.Bundle, Schedule{}, "uid-2").AwaitsReinstall, name)
		rebuiltAgain := SituationOf(s.Snapshot, s.app.Bundle, Schedule{}, "uid-3")
		assert.False(t, rebuiltAgain.AwaitsReinstall, "%s, and the cluster is rebuilt again", name)
	}
}
