package desired_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

func TestResolveFailsIfARecordCannotBeRead(t *testing.T) {
	for _, unreadable := range []string{store.KeyList, stable, "pos", "retired"} {
		f := newFixture(t)
		f.publish(stable, pos(v1), channel.Entry{Name: "retired", Remove: true})
		f.unreadable = unreadable
		cfg := f.config(withRoot + followStable)
		site, err := desired.Resolve(cfg, cfg.ReadKeys(), f.records)
		require.ErrorIs(t, err, os.ErrPermission, unreadable)
		require.Nil(t, site)
	}
}

func TestResolveLeavesTheConfigAsItIs(t *testing.T) {
	const lines = withRoot + followStable + inNorth + "bundles: [{name: till, url: 'oci://registry.invalid/pos:1'}]"
	f := newFixture(t)
	f.publishKeyList(besidePOS, "root", "release")
	f.publishDocument(stable, channel.Document{Variables: variables.Set{"a": "b"}, Bundles: []channel.Entry{pos(v1)}})
	cfg := f.config(lines)
	_, err := desired.Resolve(cfg, cfg.ReadKeys(), f.records)
	require.NoError(t, err)
	require.Equal(t, f.config(lines), cfg)
}

func TestWithFeedsReplacesOnlyTheGivenFeeds(t *testing.T) {
	f := newFixture(t)
	f.publish(stable, pos(v2))
	next := f.feeds[stable]
	f.publish(stable, pos(v1))
	f.publish(pilot, channel.Entry{Name: "kiosk", URL: revisionURL(v1)})

	cfg := f.config(followBoth)
	site, err := desired.Resolve(cfg, cfg.ReadKeys(), desired.WithFeeds(f.records, map[string]store.Feed{stable: next}))
	require.NoError(t, err)
	require.Equal(t, outcome{From: stable, Digest: v2}, outcomeOf(site))
	require.Equal(t, []string{"pos", "kiosk"}, site.BundleNames())
}

func TestClustersInUse(t *testing.T) {
	const withDeck = "clusters: {deck: {context: c}}\n"
	const posOnDeck = "bundles: [{name: pos, url: 'oci://registry.invalid/pos:1', cluster: deck}]\n"
	own := config.Cluster{Choice: kubeconfig.Choice{Path: "/all"}}
	deck := config.Cluster{Name: "deck", Choice: kubeconfig.Choice{Path: "/all", Context: "c"}}
	for name, c := range map[string]struct {
		config string
		want   []config.Cluster
	}{
		"no bundle and no other cluster":        {"", []config.Cluster{own}},
		"a bundle on the own cluster":           {withDeck + ownPOS, []config.Cluster{own, deck}},
		"every bundle on another cluster":       {withDeck + posOnDeck, []config.Cluster{deck}},
		"a channel's bundle on the own cluster": {withDeck + posOnDeck + followStable, []config.Cluster{own, deck}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.publish(stable, channel.Entry{Name: "kiosk", URL: revisionURL(v1)})
			require.Equal(t, c.want, f.resolve("kubeconfig: /all\n"+c.config).ClustersInUse())
		})
	}
}
