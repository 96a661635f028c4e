package desired_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/store"
)

var (
	removePOS = channel.Entry{Name: "pos", Remove: true}

	// A bundle stays among the site's bundles until its deletion begins, and starts no new release.
	kept    = outcome{From: stable, Digest: v1, IsBlocked: true}
	removed = outcome{From: stable, Digest: v1, IsBlocked: true, IsRemoved: true}
	held    = outcome{From: stable, Digest: v1, IsBlocked: true, Warnings: []string{problem.PruneHeld}}
)

// installAndRemove has the channel stable remove its bundle pos at the sites that a selector matches.
func (f *fixture) installAndRemove(selector string) {
	f.install(pos(v1))
	f.publish(stable, withSelector(removePOS, selector))
}

// resolveAndRecord also stores the exclusions of the channel stable, as the daemon does.
func (f *fixture) resolveAndRecord(configLines string) outcome {
	site := f.resolve(configLines)
	f.editFeed(stable, func(feed *store.Feed) { feed.Excluded = site.Channel(stable).Excluded })
	return outcomeOf(site)
}

func TestAChannelRemovesOnlyWhatItHasBrought(t *testing.T) {
	broughtBy := func(url string) func(*fixture) {
		return func(f *fixture) {
			f.installAndRemove("")
			f.editState("pos", func(state *store.State) { state.Wanted.Channel = url })
		}
	}
	runScenarios(t, map[string]scenario{
		"its own bundle":                    {broughtBy(stable), followStable, removed},
		"a bundle from another channel":     {broughtBy(pilot), followBoth, outcome{}},
		"a bundle that has left the config": {broughtBy(""), followStable, outcome{}},
		"a bundle that the site never had": {
			func(f *fixture) { f.publish(stable, removePOS) }, followStable, outcome{},
		},
		"a bundle that the config has taken over": {
			broughtBy(stable), followStable + ownPOS,
			outcome{From: fromConfig, Warnings: []string{problem.Overridden}},
		},
	})
}

func TestAnEntryThatIsDroppedRemovesNothing(t *testing.T) {
	f := newFixture(t)
	f.install(pos(v1))
	f.publish(stable)
	require.Equal(t, outcome{}, outcomeOf(f.resolve(followStable)))
}

func TestTheSelectorOfARemoval(t *testing.T) {
	removeAt := func(selector string) func(*fixture) {
		return func(f *fixture) { f.installAndRemove(selector) }
	}
	runScenarios(t, map[string]scenario{
		"matches":        {removeAt("region=north"), followStable + inNorth, removed},
		"does not match": {removeAt("region=south"), followStable + inNorth, kept},
		"does not match, and the config has the bundle": {
			removeAt("region=south"), followStable + ownPOS, outcome{From: fromConfig},
		},
		"has an unknown form": {
			removeAt("region ~ n"), followStable,
			outcome{From: stable, Digest: v1, IsBlocked: true, Refusal: problem.UpgradeNeeded},
		},
	})
}

func TestARemovalWhoseSelectorMatchesOnlyLater(t *testing.T) {
	const keepsPOS = followStable + "variables: {keep: pos}"
	for name, c := range map[string]struct {
		change func(f *fixture)
		config string
		want   outcome
	}{
		"nothing changes":                {func(*fixture) {}, keepsPOS, kept},
		"another local value changes":    {func(*fixture) {}, followStable + "variables: {keep: pos, a: b}", kept},
		"the local value is lost":        {func(*fixture) {}, followStable, held},
		"the channel is pushed again":    {func(f *fixture) { f.installAndRemove("!keep") }, followStable, held},
		"the channel's selector changes": {func(f *fixture) { f.installAndRemove("") }, followStable, removed},
		"a person confirms the removal": {
			func(f *fixture) {
				f.editState("pos", func(state *store.State) { state.Rejected.Reason = store.Removed })
			},
			followStable, removed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.installAndRemove("!keep")
			require.Equal(t, kept, f.resolveAndRecord(keepsPOS))
			c.change(f)
			require.Equal(t, c.want, f.resolveAndRecord(c.config))
			require.Equal(t, c.want, f.resolveAndRecord(c.config), "what was recorded must not change the answer")
		})
	}
}

func TestAChannelsOwnValueMayMakeARemovalMatch(t *testing.T) {
	f := newFixture(t)
	f.installAndRemove("closed")
	require.Equal(t, kept, f.resolveAndRecord(followStable))
	f.publishDocument(stable, channel.Document{
		Sites:   map[string]variables.Set{siteName: {"closed": "yes"}},
		Bundles: []channel.Entry{withSelector(removePOS, "closed")},
	})
	require.Equal(t, removed, f.resolveAndRecord(followStable))
}

func TestABundleThatMovesToAnotherChannel(t *testing.T) {
	moveTo := func(entry channel.Entry) func(*fixture) {
		return func(f *fixture) {
			f.installAndRemove("")
			f.publish(pilot, entry)
		}
	}
	overridden := []string{problem.Overridden}
	runScenarios(t, map[string]scenario{
		"follows that channel": {moveTo(pos(v2)), followBoth, outcome{From: pilot, Digest: v2, Warnings: overridden}},
		"waits for that channel's rollout": {
			moveTo(withRollout(channel.Entry{Name: "pos"}, channel.Rollout{})), followBoth,
			outcome{From: stable, Digest: v1, IsBlocked: true, IsPending: true, Staged: v2},
		},
		"is not removed if that channel's entry is refused": {
			moveTo(channel.Entry{Name: "pos", URL: "oci://registry.invalid/pos:unpinned"}), followBoth,
			outcome{Refusal: problem.InvalidChannel, Warnings: overridden},
		},
		"is removed where that channel does not select the site": {
			moveTo(withSelector(pos(v2), "pilot")), followBoth, removed,
		},
	})
}

func TestARefusedRemovalKeepsTheBundle(t *testing.T) {
	f := newFixture(t)
	f.install(pos(v1))
	f.publish(stable, f.withUnknownField(removePOS))
	want := outcome{From: stable, Digest: v1, IsBlocked: true, Refusal: problem.UpgradeNeeded}
	require.Equal(t, want, outcomeOf(f.resolve(followStable)))
}

func TestTheSettingsOfARemoval(t *testing.T) {
	f := newFixture(t)
	last := f.withSettings(pos(v1), `{
		"namespace": "${{ site.team }}", "pruneTimeout": "1m", "dryRun": "server", "dependsOn": "till"
	}`)
	last.Variables = variables.Set{"team": "sales"}
	f.install(last)
	f.publish(stable, f.withSettings(removePOS, `{"pruneTimeout": "7m"}`))

	site := f.resolve(followStable)
	require.Equal(t, []string{"pos"}, site.RemovalNames())
	removal := site.Removal("pos")
	require.Equal(t, "sales", removal.Namespace, "the last entry's settings and variables still hold")
	require.Equal(t, 7*time.Minute, removal.PruneTimeout, "the removal's own settings win")
	require.False(t, removal.IsDryRun(), "the last entry's dryRun was meant for releases")
	require.Empty(t, removal.DependsOn)
	require.Empty(t, removal.BlockedReason)
	require.True(t, f.resolve(followStable+"defaults: {dryRun: server}").Removal("pos").IsDryRun())
}

func TestAWithdrawnKeyBlocksARemoval(t *testing.T) {
	f := newFixture(t)
	f.installAndRemove("")
	f.sign(stable, "other")
	require.NotEmpty(t, f.resolve(followStable).Removal("pos").BlockedReason)
}
