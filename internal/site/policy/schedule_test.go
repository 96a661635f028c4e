package policy

import (
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

// atNoon has no jitter.
var atNoon = backoff.Instant{Time: noon, Random: 0.5}

// Each row has the first wait and the longest wait under the default settings.
func TestBackoffs(t *testing.T) {
	settings := newBundle("app")
	type step func(*Schedule)
	ended := func(verb Verb, outcome Outcome, problems, warnings []*problem.Problem) step {
		action := Action{Verb: verb, Release: v2}
		end := SyncEnded{Action: action, Outcome: outcome, Problems: problems, Warnings: warnings}
		return func(s *Schedule) { s.AfterSync(atNoon, settings, end, noon) }
	}
	failed := func(verb Verb, outcome Outcome, code string) step { return ended(verb, outcome, found(code), nil) }
	outage := func(err error) step { return func(s *Schedule) { s.AfterOutage(atNoon, settings, err) } }
	health := func(h apply.Health) step { return func(s *Schedule) { s.AfterHealthCheck(atNoon, settings, h) } }
	const (
		second = time.Second
		minute = time.Minute
		hour   = time.Hour
	)
	for name, c := range map[string]struct {
		step           step
		timer          string
		first, longest time.Duration
	}{
		"a deploy succeeds": {ended(Deploy, OutcomeSucceeded, nil, nil), "repair", 12 * hour, 12 * hour},
		"a prune fails": {
			ended(Deploy, OutcomeSucceeded, nil, found(problem.PruneFailed)), "repair", 5 * second, 5 * minute,
		},
		"a deploy fails":     {failed(Deploy, OutcomeFailed, problem.Unhealthy), "retry", 5 * second, 5 * minute},
		"a rollback fails":   {failed(RollBack, OutcomeFailed, problem.Unhealthy), "retry", 5 * second, 5 * minute},
		"a deploy stalls":    {failed(Deploy, OutcomeStalled, problem.NodeUnavailable), "retry", minute, 2 * hour},
		"a render runs away": {failed(Deploy, OutcomeRefused, problem.RenderLimit), "retry", minute, 2 * hour},
		"a repair fails":     {failed(Repair, OutcomeFailed, problem.ApplyFailed), "repair", 5 * second, 5 * minute},
		"a repair stalls": {
			failed(Repair, OutcomeStalled, problem.NodeUnavailable), "repair", 5 * second, 5 * minute,
		},
		"a repair's render runs away": {
			failed(Repair, OutcomeRefused, problem.RenderLimit), "repair", 5 * second, 5 * minute,
		},
		"a repair of drift fails": {
			func(s *Schedule) { s.AfterDriftRepair(atNoon, settings, true, false) }, "repair", 5 * second, 5 * second,
		},

		"the cluster is down": {outage(found(problem.ClusterUnreachable)[0]), "outage", second / 2, 5 * second},
		"another outage":      {outage(fs.ErrPermission), "outage", 5 * second, 5 * minute},

		"healthy":  {health(apply.Healthy), "inspect", 5 * minute, 5 * minute},
		"unknown":  {health(apply.Unknown), "inspect", 5 * minute, 5 * minute},
		"degraded": {health(apply.Degraded), "inspect", 5 * second, minute},

		"images are missing": {
			func(s *Schedule) { s.BeforePrefetch(atNoon, settings, PrefetchSet{Next: v2}) },
			"prefetch", second / 2, 30 * second,
		},
	} {
		var schedule Schedule
		c.step(&schedule)
		assert.Equal(t, map[string]time.Duration{c.timer: c.first}, waitsOf(schedule), name)
		for range 30 {
			c.step(&schedule)
		}
		assert.Equal(t, map[string]time.Duration{c.timer: c.longest}, waitsOf(schedule), name)
	}
}

// waitsOf returns the time from noon of each timer that is not due by then.
func waitsOf(s Schedule) map[string]time.Duration {
	waits := map[string]time.Duration{}
	for name, timer := range map[string]backoff.Timer{
		"outage": s.Outage, "repair": s.Repair, "inspect": s.Inspect, "prefetch": s.Prefetch, "retry": s.Retries[v2],
	} {
		if !timer.IsDue(noon) {
			waits[name] = timer.Due.Sub(noon)
		}
	}
	return waits
}

// In each row, all timers were set at noon for an hour. want has those that change, and 0 is due at once.
func TestWhatBringsTimersForward(t *testing.T) {
	settings := newBundle("app")
	type waits = map[string]time.Duration
	driftRepaired := func(s *Schedule) { s.AfterDriftRepair(atNoon, settings, false, true) }
	inventoryLags := func(s *Schedule) { s.AfterOutdatedInventory(settings) }
	for name, c := range map[string]struct {
		failures int
		step     func(*Schedule)
		want     waits
	}{
		"new inputs": {0, (*Schedule).ResetBackoffs, waits{"retry": 0, "prefetch": 0}},
		"new inputs after a failed repair": {
			1, (*Schedule).ResetBackoffs, waits{"retry": 0, "prefetch": 0, "repair": 0},
		},
		"a request": {
			0, func(s *Schedule) { s.Expedite(noon.Add(time.Second)) },
			waits{"outage": 0, "retry": 0, "prefetch": 0, "repair": 0},
		},
		"a request that the work has served": {
			0, func(s *Schedule) { s.Expedite(noon.Add(-time.Second)) }, waits{"outage": 0},
		},
		"a pause has ended": {
			1, func(s *Schedule) { s.RetrySoon(v2) }, waits{"retry": HealthDebounce},
		},
		"drift is repaired":                        {0, driftRepaired, nil},
		"drift is repaired after a failed repair":  {1, driftRepaired, waits{"repair": HealthDebounce}},
		"the inventory lags":                       {0, inventoryLags, waits{"repair": repairDebounce}},
		"the inventory lags after a failed repair": {1, inventoryLags, nil},
		"an outage": {
			0, func(s *Schedule) { s.AfterOutage(atNoon, settings, fs.ErrPermission) },
			waits{"outage": FirstRetry, "inspect": 0},
		},
		"other releases are prefetched": {
			9, func(s *Schedule) { s.BeforePrefetch(atNoon, settings, PrefetchSet{Next: v2}) },
			waits{"prefetch": FirstImageCheck},
		},
	} {
		timer := backoff.Timer{SetAt: noon, Due: noon.Add(time.Hour), Failures: c.failures}
		schedule := Schedule{
			Outage: timer, Repair: timer, Inspect: timer, Prefetch: timer,
			Retries: map[store.Release]backoff.Timer{v2: timer},
		}
		before := waitsOf(schedule)
		c.step(&schedule)
		after := waitsOf(schedule)
		for timerName, want := range before {
			if changed, isChanged := c.want[timerName]; isChanged {
				want = changed
			}
			assert.Equal(t, want, after[timerName], "%s: %s", name, timerName)
		}
	}
}

func TestARequestDuringASyncGetsASyncOfItsOwn(t *testing.T) {
	var schedule Schedule
	end := SyncEnded{Action: Action{Verb: Repair, Release: v1}, Outcome: OutcomeSucceeded}
	schedule.AfterSync(atNoon, newBundle("app"), end, noon.Add(-time.Minute))
	schedule.Expedite(noon.Add(-time.Second))
	assert.True(t, schedule.Repair.IsDue(noon))
}
