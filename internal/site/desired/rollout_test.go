package desired_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/store"
)

// withRollout adds a rollout of v2 to an entry.
func withRollout(entry channel.Entry, rollout channel.Rollout) channel.Entry {
	rollout.URL = revisionURL(v2)
	entry.Rollout = &rollout
	return entry
}

func TestRollouts(t *testing.T) {
	reached := outcome{From: stable, Digest: v2, InRollout: true}
	waiting := outcome{From: stable, Digest: v1, Staged: v2}
	publish := func(entry channel.Entry, rollout channel.Rollout) func(*fixture) {
		return func(f *fixture) { f.publish(stable, withRollout(entry, rollout)) }
	}
	newBundle := channel.Entry{Name: "pos"}
	runScenarios(t, map[string]scenario{
		"for all sites":   {publish(pos(v1), channel.Rollout{Percent: 100}), followStable, reached},
		"for this site":   {publish(pos(v1), channel.Rollout{Sites: []string{siteName}}), followStable, reached},
		"for other sites": {publish(pos(v1), channel.Rollout{Sites: []string{"shop-8"}}), followStable, waiting},
		"of a new bundle": {publish(newBundle, channel.Rollout{Percent: 100}), followStable, reached},
		"of a new bundle, for other sites": {
			publish(newBundle, channel.Rollout{}), followStable, outcome{IsPending: true, Staged: v2},
		},
		"a dry run stages nothing": {
			store:  publish(pos(v1), channel.Rollout{}),
			config: followStable + "defaults: {dryRun: server}",
			want:   outcome{From: stable, Digest: v1},
		},
		"a blocked channel stages nothing": {
			store: func(f *fixture) {
				f.publish(stable, withRollout(pos(v1), channel.Rollout{}))
				f.sign(stable, "other")
			},
			config: followStable,
			want:   outcome{From: stable, Digest: v1, IsBlocked: true, Warnings: []string{problem.KeyWithdrawn}},
		},
	})
}

func TestAHaltedRolloutStaysOnlyWhereItHasBegun(t *testing.T) {
	onV1 := store.Running{Release: store.Release{Digest: v1}}
	onV2 := store.Running{Release: store.Release{Digest: v2}}
	rollback := store.Attempt{Release: onV1.Release, Rollback: true}
	for name, c := range map[string]struct {
		state store.State
		want  string
	}{
		"not begun":         {store.State{Good: onV1}, v1},
		"being applied":     {store.State{Good: onV1, Attempt: store.Attempt{Release: onV2.Release}}, v2},
		"running":           {store.State{Good: onV2}, v2},
		"being rolled back": {store.State{Good: onV2, Attempt: rollback}, v1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.states["pos"] = c.state
			f.publish(stable, withRollout(pos(v1), channel.Rollout{Percent: 100, Halted: "by hand"}))
			require.Equal(t, c.want, outcomeOf(f.resolve(followStable)).Digest)
		})
	}
}

func TestAnUrgentRolloutIsUrgentOnlyAtItsSites(t *testing.T) {
	for percent, want := range map[float64]bool{0: false, 100: true} {
		f := newFixture(t)
		f.publish(stable, withRollout(pos(v1), channel.Rollout{Percent: percent, Urgent: true}))
		require.Equal(t, want, f.resolve(followStable).Bundle("pos").Delivery.IsUrgent(), percent)
	}
}
