package policy

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

func freshLease(holder string) apply.Lease {
	return apply.Lease{
		Namespace: "shop", Name: "sale", Holder: holder, Duration: time.Minute,
		RenewTime: noon, WrittenAt: noon, ReadAt: noon,
	}
}

func heldBy(holder string) LeasesChecked {
	return LeasesChecked{Found: apply.LeaseList{Leases: []apply.Lease{freshLease(holder)}}}
}

func (s *testSite) checkLeases(checked LeasesChecked) {
	checked.Clock = s.Clock
	checked.Limit = s.app.MaxAppHold
	s.app.state = Transition(s.app.state, checked, s.Clock.Now)
}

func (s *testSite) pass(d time.Duration) {
	s.Clock.Now = s.Clock.Now.Add(d)
	s.Clock.Uptime += d
}

// newHeldSite returns a site at which app wants v2, and till-1 has just been found to hold it.
func newHeldSite() *testSite {
	s := newTestSite()
	s.Clock.Boot = "first"
	s.app.state.Wanted.Digest = "v2"
	s.checkLeases(heldBy("till-1"))
	return s
}

func appHoldRows() []transitionRow {
	checked := heldBy("till-1")
	checked.Clock = clock.Reading{Now: noon}
	checked.Limit = time.Hour
	held := func(s *store.State) { s.AppHold = store.AppHold{Lease: "shop/sale", Holder: "till-1", At: noon} }
	return []transitionRow{
		{"a renewed Lease holds", nil, checked, asObservation, held},
		{"no Lease leaves no record", nil, LeasesChecked{Limit: time.Hour}, asObservation, nil},
		{"an app hold ends", held, AppHoldEnded{}, asObservation, func(s *store.State) { s.AppHold = store.AppHold{} }},
	}
}

func TestABegunReleaseEndsTheAppHold(t *testing.T) {
	s := newHeldSite()
	begun := CheckpointReached{
		Action: Action{Verb: Deploy, Release: v2}, Checkpoint: apply.Checkpoint{Step: apply.Begun},
		Settings: s.app.Bundle,
	}
	require.Zero(t, Transition(s.app.state, begun, noon).AppHold)
}

func TestIsRenewed(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		// skew is how far the holder's clock is ahead, and age the time since the write.
		skew, age time.Duration
		change    func(*apply.Lease)
		want      bool
	}{
		"just renewed":                      {want: true},
		"at its end":                        {age: time.Minute, want: true},
		"expired":                           {age: 61 * time.Second},
		"a clock that is behind":            {skew: -day, age: 30 * time.Second, want: true},
		"written as expired, not renewed":   {skew: -day, age: 31 * time.Second},
		"a clock that is ahead":             {skew: day, age: time.Minute, want: true},
		"a clock that is ahead, expired":    {skew: day, age: 61 * time.Second},
		"the server's clock was set back":   {age: -day},
		"API servers that differ a little":  {age: -5 * time.Second, want: true},
		"given up":                          {change: func(l *apply.Lease) { l.Holder = "" }},
		"no duration":                       {change: func(l *apply.Lease) { l.Duration = 0 }},
		"never renewed":                     {change: func(l *apply.Lease) { l.RenewTime = time.Time{} }},
		"no record of the write":            {change: func(l *apply.Lease) { l.WrittenAt = time.Time{} }, want: true},
		"no record of the write, a day old": {age: day, change: func(l *apply.Lease) { l.WrittenAt = time.Time{} }},
	} {
		lease := freshLease("till-1")
		lease.RenewTime = noon.Add(c.skew)
		lease.ReadAt = noon.Add(c.age)
		if c.change != nil {
			c.change(&lease)
		}
		assert.Equal(t, c.want, IsRenewed(lease), name)
	}
}

func TestWaitForApp(t *testing.T) {
	const day = 24 * time.Hour
	reboot := func(s *testSite, now time.Time) {
		s.Clock = clock.Reading{Now: now, Boot: s.Clock.Boot + "+"}
		s.checkLeases(heldBy("till-1"))
	}
	pause := func(length time.Duration) func(*testSite) {
		return func(s *testSite) {
			s.pass(time.Hour)
			s.checkLeases(LeasesChecked{})
			s.pass(length)
			s.checkLeases(heldBy("till-2"))
		}
	}
	for name, c := range map[string]struct {
		change func(*testSite)
		// left is the time until maxAppHold ends the wait, or 0 for an open gate.
		left time.Duration
	}{
		"held":               {func(*testSite) {}, day},
		"sync --now":         {func(s *testSite) { s.NoWindow = true }, day},
		"given up":           {func(s *testSite) { s.checkLeases(LeasesChecked{}) }, 0},
		"urgent":             {func(s *testSite) { s.app.Delivery.Entry.Urgent = true }, 0},
		"turned off":         {func(s *testSite) { s.app.MaxAppHold = 0 }, 0},
		"a first install":    {func(s *testSite) { s.app.state.Good = store.Running{} }, 0},
		"a rebuilt cluster":  {func(s *testSite) { s.app.state.IsReinstalling = true }, 0},
		"maxAppHold is over": {func(s *testSite) { s.pass(day) }, 0},
		"the clock is set":   {func(s *testSite) { s.Clock.Now = noon.Add(100 * day) }, day},
		"a short pause":      {pause(time.Minute), 23*time.Hour - time.Minute},
		"a long pause":       {pause(appHoldGap), day},
		"a reboot":           {func(s *testSite) { reboot(s, noon.Add(time.Hour)) }, 23 * time.Hour},
		"unreadable":         {func(s *testSite) { s.checkLeases(LeasesChecked{Err: errors.New("busy")}) }, day},
		"forbidden": {func(s *testSite) {
			s.checkLeases(LeasesChecked{Found: apply.LeaseList{Forbidden: []string{"shop"}}})
		}, 0},
		"unreadable for too long": {func(s *testSite) {
			s.pass(day)
			s.checkLeases(LeasesChecked{Err: errors.New("busy")})
		}, 0},
		"another holder and another revision": {func(s *testSite) {
			s.pass(time.Minute)
			s.app.state.Wanted.Digest = "v3"
			s.checkLeases(heldBy("till-2"))
		}, day - time.Minute},
		"reboots that reset the clock": {func(s *testSite) {
			for range 3 {
				s.pass(5 * time.Hour)
				s.checkLeases(heldBy("till-1"))
				reboot(s, time.Unix(0, 0))
			}
		}, 9 * time.Hour},
	} {
		s := newHeldSite()
		c.change(s)
		var left time.Duration
		if wait := WaitForApp(s.Snapshot, s.app.Bundle); wait != nil {
			left = wait.Until.Sub(s.Clock.Now)
			assert.Equal(t, wait, WaitToStart(s.Snapshot, s.app.Bundle), name)
		}
		assert.Equal(t, c.left, left, name)
	}
}

func TestAnAppHoldIsAWaitAndNoFailure(t *testing.T) {
	s := newHeldSite()
	wanted := WantedRelease(s.app.Bundle, s.app.state)
	s.app.state.Rejected = store.Rejection{Release: wanted, Reason: store.Refused}
	checked := heldBy("till\x1b[2J\n")
	checked.Ready = wanted
	s.checkLeases(checked)
	summary := Summarize(s.Snapshot, s.app.Bundle)
	require.Equal(t, Waiting, summary.State)
	require.False(t, summary.IsOutOfSync())
	require.Empty(t, summary.Problems)
	require.Equal(t, `till\x1b[2J\n`, summary.Waiting.Holder)

	s.remove(s.app, []string{})
	phase, wait := RemovalPhase(s.Snapshot, "app")
	require.Equal(t, RemovalWaiting, phase)
	require.Equal(t, ForApp, wait.For)
}

func TestAnIgnoredAppHoldWarnsForAWeek(t *testing.T) {
	s := newHeldSite()
	s.pass(s.app.MaxAppHold)
	s.checkLeases(heldBy("till-1"))
	require.Equal(t, []string{problem.AppHoldIgnored}, codesOf(Summarize(s.Snapshot, s.app.Bundle).Problems))
	s.pass(appHoldWarningShown)
	require.Empty(t, Summarize(s.Snapshot, s.app.Bundle).Problems)
}

func TestTheSameAnswerAboutLeasesNeedsNoWrite(t *testing.T) {
	s := newHeldSite()
	before := s.app.state
	s.pass(time.Minute)
	s.checkLeases(heldBy("till-1"))
	require.False(t, DiffersInSubstance(before, s.app.state))
}

func TestLeasesAreCheckedOnlyWhileOneHolds(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*testSite)
		want   Action
	}{
		"held": {func(*testSite) {}, Action{CheckApp, unrendered("v2"), noon.Add(appHoldRecheck)}},
		"a closed window": {
			func(s *testSite) { s.app.Window = nightly }, Action{CheckApp, unrendered("v2"), noon.Add(GateRecheck)},
		},
		"nothing waits": {func(s *testSite) { s.app.state.Wanted.Digest = "v1" }, Action{Verb: CheckApp}},
		"free":          {func(s *testSite) { s.checkLeases(LeasesChecked{}) }, Action{}},
		"being removed": {func(s *testSite) { s.remove(s.app, nil) }, Action{}},
	} {
		s := newHeldSite()
		c.change(s)
		var got Action
		situation := SituationOf(s.Snapshot, s.app.Bundle, Schedule{AppCheckedAt: noon}, "")
		if actions := situation.checkApp(); actions != nil {
			got = actions[0]
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestLeaseNamespaces(t *testing.T) {
	settings := newBundle("app")
	inventory := []apply.Entry{
		{Kind: "Namespace", Name: "spare"}, {Kind: "ClusterRole", Name: "till"},
		{Kind: "Service", Namespace: "shop"}, {Kind: "Secret", Namespace: "shop"},
	}
	require.Equal(t, []string{"shop", "spare"}, LeaseNamespaces(settings, inventory))
	settings.Namespace = "pos"
	require.Equal(t, []string{"pos", "shop", "spare"}, LeaseNamespaces(settings, inventory))
}
