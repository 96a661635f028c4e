package policy

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// In each row, app runs v2 after v1, and an hour-old action asks to roll v2 back.
func TestAdmitAction(t *testing.T) {
	const runs ActionOutcome = ""
	as := func(verb channel.Verb, change func(*testSite, *desired.Action)) func(*testSite, *desired.Action) {
		return func(s *testSite, a *desired.Action) {
			a.Verb = verb
			change(s, a)
		}
	}
	unchanged := func(*testSite, *desired.Action) {}
	inConflict := func(s *testSite, _ *desired.Action) {
		s.app.state.Check.Unrepaired = recorded(problem.OwnershipConflict)
	}
	rolledBackAtNoon := func(s *testSite, _ *desired.Action) {
		s.app.state.Rejected = store.Rejection{Release: v2, Reason: store.ByHand}
		s.app.state.Rejected.Problems = recorded(problem.RolledBack)
	}
	for name, c := range map[string]struct {
		change func(*testSite, *desired.Action)
		want   ActionOutcome
	}{
		"as it was meant":   {unchanged, runs},
		"no trusted signer": {func(_ *testSite, a *desired.Action) { a.TrustedSigners = nil }, ActionRefused},
		"too few signers": {
			func(s *testSite, _ *desired.Action) { s.channel.Source.MinSignatures = 2 }, ActionRefused,
		},
		"another channel's":  {func(_ *testSite, a *desired.Action) { a.Channel += "-beta" }, ActionRefused},
		"an unknown option":  {func(_ *testSite, a *desired.Action) { a.IsUnknown = true }, ActionRefused},
		"no bundle":          {func(_ *testSite, a *desired.Action) { a.Bundle = "" }, ActionRefused},
		"a bundle of others": {func(s *testSite, _ *desired.Action) { s.app.Delivery.Channel = "" }, ActionRefused},
		"turned off": {func(s *testSite, _ *desired.Action) {
			s.Site.Config.DisabledActions = []channel.Verb{channel.Rollback}
		}, ActionRefused},

		"older than the log": {
			func(s *testSite, _ *desired.Action) { s.channel.ActionLog.Since = noon }, ActionOutdated,
		},
		"a log that began by a clock which was ahead": {func(s *testSite, _ *desired.Action) {
			s.channel.ActionLog.Since = noon.AddDate(1, 0, 0)
		}, runs},
		"expired": {func(s *testSite, _ *desired.Action) { s.Clock.Now = noon.Add(2 * time.Hour) }, ActionOutdated},
		"expired by the channel's time, with no clock": {func(s *testSite, _ *desired.Action) {
			s.Clock.Now = time.Unix(0, 0)
			s.channel.InForce.PublishedAt = noon.Add(2 * time.Hour)
		}, ActionOutdated},

		"a later revision runs": {
			func(s *testSite, _ *desired.Action) { s.app.state.Good.Release = v3 }, ActionOutdated,
		},
		"a later revision has begun": {
			func(s *testSite, _ *desired.Action) { s.app.state.Attempt.Release = v3 }, ActionOutdated,
		},
		"a fix has come with the action": {
			func(s *testSite, _ *desired.Action) { s.app.Ref.Digest = "v3" }, ActionOutdated,
		},
		"a fix that the operator knew of": {func(s *testSite, a *desired.Action) {
			s.app.Ref.Digest = "v3"
			a.Offered = []string{"v3"}
		}, runs},
		"a fix that waits for the night": {func(s *testSite, _ *desired.Action) {
			s.app.Ref.Digest = "v3"
			s.app.Window = nightly
		}, runs},
		"nothing to go back to": {func(s *testSite, _ *desired.Action) { s.app.state.Past = nil }, ActionRefused},

		"a retry": {as(channel.Retry, unchanged), runs},
		"a retry after the channel has moved on": {
			as(channel.Retry, func(s *testSite, _ *desired.Action) { s.app.Ref.Digest = "v3" }), ActionOutdated,
		},
		"a retry that would lift a safety stop": {as(channel.Retry, inConflict), ActionRefused},
		"a retry that names the safety stop": {as(channel.Retry, func(s *testSite, a *desired.Action) {
			inConflict(s, a)
			a.Overrules = []string{problem.OwnershipConflict}
		}), runs},
		"a retry of a bundle that was removed at the site": {as(channel.Retry, func(s *testSite, _ *desired.Action) {
			s.app.state.Rejected.Reason = store.Removed
		}), ActionRefused},
		"a retry after a later rollback at the site": {as(channel.Retry, rolledBackAtNoon), ActionOutdated},
		"a retry after a rollback that came with it": {as(channel.Retry, func(s *testSite, a *desired.Action) {
			rolledBackAtNoon(s, a)
			earlier := desired.Action{Record: store.ActionRecord{ID: "1", Outcome: string(ActionSucceeded), At: noon}}
			earlier.Action = channel.Action{Verb: channel.Rollback, Bundle: "app"}
			s.channel.Actions = []desired.Action{earlier}
		}), runs},
		"a retry while the rollout that failed is halted": {as(channel.Retry, func(s *testSite, _ *desired.Action) {
			s.app.Delivery.Entry.Rollout = &channel.Rollout{URL: "oci://registry.invalid/app@v3", Halted: "it failed"}
			s.app.state.Rejected = store.Rejection{Release: v3, Reason: store.Failed}
		}), ActionRefused},
		"sync --now of another revision": {as(channel.Sync, func(s *testSite, a *desired.Action) {
			a.Now = true
			s.app.Ref.Digest = "v3"
		}), ActionOutdated},
		"a prune of another revision": {
			as(channel.Prune, func(s *testSite, _ *desired.Action) { s.app.state.Good.Release = v3 }), ActionOutdated,
		},
		"a hold that is over": {
			as(channel.Hold, func(_ *testSite, a *desired.Action) { a.Until = noon }), ActionOutdated,
		},
		"support with no recipients": {as(channel.Support, unchanged), ActionRefused},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestSite()
			s.app.Ref.Digest = "v2"
			s.app.state.Good.Release = v2
			s.app.state.Past = []store.Running{{Release: v1}}
			s.channel.ActionLog = &store.ActionLog{Since: noon.AddDate(0, 0, -1)}
			a := desired.Action{TrustedSigners: []string{"key"}}
			a.Action = channel.Action{
				Channel: channelURL, Verb: channel.Rollback, Bundle: "app", Revision: "v2",
				IssuedAt: noon.Add(-time.Hour), ExpiresAt: noon.Add(time.Hour),
			}
			c.change(s, &a)
			err := AdmitAction(s.Snapshot, s.channel, a)
			declined, _ := errors.AsType[DeclinedError](err)
			assert.Equal(t, c.want, declined.Outcome, err)
		})
	}
}

func TestARemoteRollbackLeavesTheRevision(t *testing.T) {
	withOtherValues := v2
	withOtherValues.Values = "other"
	state := store.State{Good: store.Running{Release: v2}}
	state.Past = []store.Running{{Release: withOtherValues}, {Release: v1}}
	to, err := RollbackTargetOf(channel.Action{Revision: "v2"}, state)
	require.NoError(t, err)
	assert.Equal(t, "v1", to)

	state.Attempt.Release = v3
	to, err = RollbackTargetOf(channel.Action{Revision: "v3"}, state)
	require.NoError(t, err)
	assert.Equal(t, "v2", to)
}

func TestHoldAfter(t *testing.T) {
	issued := noon.Add(-time.Hour)
	hold := channel.Action{Verb: channel.Hold, IssuedAt: issued, Until: noon.Add(time.Hour)}
	resume := channel.Action{Verb: channel.Resume, IssuedAt: issued}
	local := func(since time.Time, hours int) store.Hold {
		return NewHold(clock.Reading{Now: since}, time.Duration(hours)*time.Hour, "")
	}
	remote := local(noon, 9)
	remote.IsRemote = true
	overLocal := HoldAfter(channel.Action{Verb: channel.Hold, IssuedAt: issued, Until: noon.Add(6 * time.Hour)},
		local(noon, 3), clock.Reading{Now: noon})
	for name, c := range map[string]struct {
		action channel.Action
		before store.Hold
		now    time.Time
		want   time.Duration
	}{
		"a hold counts from when it was sent":    {hold, store.Hold{}, noon, time.Hour},
		"a clock that is behind cannot add time": {hold, store.Hold{}, time.Unix(0, 0), 2 * time.Hour},
		"a longer local hold stays":              {hold, local(noon, 9), noon, 9 * time.Hour},
		"a longer remote hold stays":             {hold, remote, noon, 9 * time.Hour},
		"resume ends an earlier local hold":      {resume, local(issued.Add(-time.Hour), 9), noon, 0},
		"resume keeps a later local hold":        {resume, local(noon, 9), noon, 9 * time.Hour},
		"resume uncovers a later local hold":     {resume, overLocal, noon, 3 * time.Hour},
		"resume ends any remote hold":            {resume, remote, noon, 0},
	} {
		after := HoldAfter(c.action, c.before, clock.Reading{Now: c.now})
		assert.Equal(t, c.want, after.Until.Sub(after.Since), name)
	}
}

func TestDeleteBasisChangesWithAnyBundle(t *testing.T) {
	for name, change := range map[string]func(*testSite){
		"another bundle's URL":       func(s *testSite) { s.db.Ref.Digest = "v2" },
		"another bundle's download":  func(s *testSite) { s.db.state.Wanted.Digest = "v2" },
		"another bundle's namespace": func(s *testSite) { s.db.Namespace = "other" },
		"an update and a rollback":   func(s *testSite) { s.app.state.Updates++ },
		"a new bundle":               func(s *testSite) { s.Site.Bundles = append(s.Site.Bundles, *newBundle("new")) },
	} {
		s := newTestSite()
		before := DeleteBasis(s.Snapshot, "app")
		s.db.state.Check.At = noon
		require.Equal(t, before, DeleteBasis(s.Snapshot, "app"))
		change(s)
		assert.NotEqual(t, before, DeleteBasis(s.Snapshot, "app"), name)
	}
}

func TestAnActionBeginsOnce(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	old, err := channel.Action{Verb: channel.Sync, Site: "shop"}.Sign([]crypto.Signer{key})
	require.NoError(t, err)
	record := store.Feed{Operations: channel.Operations{Actions: []channel.SignedAction{old}}.JSON()}
	begin := func(id string) (err error) {
		record, err = BeginAction(record, store.ActionRecord{ID: id, Outcome: store.ActionRunning})
		return err
	}
	require.ErrorIs(t, begin("new"), ErrActionBegun, "there is no log yet")
	record = OpenActionLog(record, noon)
	require.NoError(t, begin("new"))
	require.ErrorIs(t, begin("new"), ErrActionBegun)

	record = EndAction(record, store.ActionRecord{ID: "new", Outcome: string(ActionFailed)})
	record = EndAction(record, store.ActionRecord{ID: "new", Outcome: string(ActionInterrupted)})
	assert.EqualValues(t, ActionFailed, record.Actions.Record("new").Outcome)

	for i := range 2 * pastActionsKept {
		require.NoError(t, begin(fmt.Sprint(i)))
	}
	assert.Len(t, record.Actions.Records, pastActionsKept+1)
	assert.ErrorIs(t, begin(old.Open().ID), ErrActionBegun, "an action that is still in the channel keeps its record")
}
