package agent

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/config"
	"github.com/tender-edge/tender/internal/problem"
	"github.com/tender-edge/tender/internal/status"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

func TestDecide(t *testing.T) {
	now := time.Now()
	soon, late := now.Add(time.Second), now.Add(time.Hour)
	v1, v2, v3 := store.Release{Digest: "1"}, store.Release{Digest: "2"}, store.Release{Digest: "3"}
	running := store.State{Good: store.Running{Release: v1}}
	midway := store.State{Good: running.Good, Attempt: store.Attempt{Release: v2}}
	after := func(reason store.Reason, attempt store.Attempt) store.State {
		return store.State{Good: running.Good, Rejected: store.Rejection{Release: v2, Reason: reason}, Attempt: attempt}
	}
	goingBack, closed := store.Attempt{Release: v1, Rollback: true}, &status.Wait{Until: late}
	quiet := func(s situation) situation {
		s.repairAt, s.inspectAt = late, late
		return s
	}
	type times = map[store.Release]time.Time
	for name, c := range map[string]struct {
		situation
		want action
	}{
		"nothing fetched":             {situation{}, action{}},
		"first revision":              {situation{wanted: v1}, action{verb: roll, release: v1}},
		"after a restart":             {situation{state: running, wanted: v1}, action{verb: repair, release: v1}},
		"a new source is silent":      {situation{state: running}, action{verb: repair, release: v1}},
		"steady":                      {situation{state: running, wanted: v1, repairAt: late, inspectAt: soon}, action{wake: soon}},
		"time to look":                {situation{state: running, wanted: v1, repairAt: late}, action{verb: inspect}},
		"an update goes first":        {situation{state: running, wanted: v2}, action{verb: roll, release: v2}},
		"repair beside a refusal":     {situation{state: running, wanted: v2, retryAt: times{v2: soon}}, action{verb: repair, release: v1}},
		"an attempt resumes":          {situation{state: midway, wanted: v2}, action{verb: roll, release: v2}},
		"no repair over an attempt":   {situation{state: midway, wanted: v2, retryAt: times{v2: soon}, inspectAt: late}, action{wake: soon}},
		"newer overtakes an attempt":  {situation{state: midway, wanted: v3}, action{verb: roll, release: v3}},
		"unless it cannot start":      {situation{state: midway, wanted: v3, retryAt: times{v3: soon}}, action{verb: roll, release: v2}},
		"the tag moves back":          {situation{state: midway, wanted: v1}, action{verb: roll, release: v1}},
		"an outage holds all of them": {situation{state: running, wanted: v2, outageEnds: soon}, action{wake: soon}},

		"a rollback resumes":            {situation{state: after(store.Stalled, goingBack), wanted: v2}, action{verb: rollBack, release: v1}},
		"a failure is remembered":       {quiet(situation{state: after(store.Failed, store.Attempt{}), wanted: v2}), action{wake: late}},
		"until a newer revision":        {situation{state: after(store.Failed, goingBack), wanted: v3}, action{verb: roll, release: v3}},
		"a stall is tried again":        {situation{state: after(store.Stalled, store.Attempt{}), wanted: v2}, action{verb: roll, release: v2}},
		"a gate holds a new revision":   {quiet(situation{state: running, wanted: v2, gate: closed}), action{wake: now.Add(gateRecheck)}},
		"and opens on time":             {quiet(situation{state: running, wanted: v2, gate: &status.Wait{Until: soon}}), action{wake: soon}},
		"but holds no repair":           {situation{state: running, wanted: v2, gate: closed}, action{verb: repair, release: v1}},
		"nor a rollback":                {situation{state: after(store.Failed, goingBack), wanted: v3, gate: closed}, action{verb: rollBack, release: v1}},
		"nor what has begun":            {situation{state: midway, wanted: v2, gate: closed}, action{verb: roll, release: v2}},
		"a dry run only ever rehearses": {situation{state: midway, wanted: v2, dryRun: true}, action{verb: rehearse, release: v2}},
	} {
		require.Equal(t, c.want, decide(c.situation, now), name)
	}
}

func TestGoingBack(t *testing.T) {
	at := func(day int) time.Time { return time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC) }
	running := store.Revision{Digest: "a", Tag: "1.5.0", Version: "1.5.0", Created: at(5)}
	older := store.Revision{Digest: "b", Tag: "1.4.0", Version: "1.4.0", Created: at(4)}
	retagged := store.Revision{Digest: "b", Tag: "1.9.0", Version: "1.4.0"}
	strict := config.Bundle{AllowDowngrade: new(false)}
	for name, c := range map[string]struct {
		settings config.Bundle
		offered  store.Revision
		retyped  bool
		taken    bool
	}{
		"a tag is followed":            {config.Bundle{}, older, false, true},
		"but not back when strict":     {strict, older, false, false},
		"nor to no time":               {strict, store.Revision{Digest: "b"}, false, false},
		"forward when strict":          {strict, store.Revision{Digest: "b", Created: at(6)}, false, true},
		"a typed version":              {strict, older, true, true},
		"a typed digest":               {config.Bundle{AllowDowngrade: new(false), Ref: source.Ref{Digest: "b"}}, older, false, true},
		"a range never goes lower":     {config.Bundle{Semver: "1.x"}, older, false, false},
		"nor under a higher tag":       {config.Bundle{Semver: "1.x"}, retagged, false, false},
		"unless it excludes what runs": {config.Bundle{Semver: "~1.4"}, older, false, true},
		"or that is allowed":           {config.Bundle{Semver: "1.x", AllowDowngrade: new(true)}, older, false, true},
	} {
		err := checkTag(&c.settings, running, c.offered.Tag)
		if err == nil {
			err = checkGoingBack(&c.settings, running, c.offered, c.retyped)
		}
		require.Equal(t, c.taken, err == nil, name)
		require.Equal(t, !c.taken, problem.Is(err, problem.Downgrade), name)
	}
}
