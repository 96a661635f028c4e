package desired_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/trust/keylist"
	"github.com/tender-edge/tender/store"
)

const (
	withRoot = "rootKeys: [root.pub]\n"
	// The default addresses of the key list: beside the channel stable, and beside the config's bundle pos.
	besideStable = "oci://registry.invalid/shops:keys"
	besidePOS    = "oci://registry.invalid/pos:keys"
)

// publishKeyList stores list number 3, which has the keys that are named in listed.
func (f *fixture) publishKeyList(address, signer string, listed ...string) {
	document, err := keylist.List{Address: address, Number: 3, Keys: f.publicKeys(listed...)}.Sign(f.keys[signer])
	require.NoError(f.t, err)
	f.feeds[store.KeyList] = store.Feed{Digest: v1, Document: document}
}

func TestTheKeyListReplacesTheTopLevelKeys(t *testing.T) {
	for name, c := range map[string]struct {
		address, signer string
		listed          []string
		wantTrusted     []string
		wantBlocked     bool
	}{
		"a list that adds a key": {
			besideStable, "root", []string{"release", "other"}, []string{"release", "other"}, false,
		},
		"a list that revokes the signer": {besideStable, "root", []string{"other"}, []string{"other"}, true},
		"a list for another address":     {"oci://registry.invalid/x:keys", "root", []string{"release"}, nil, true},
		"a list that no root has signed": {besideStable, "release", []string{"release"}, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.publish(stable, withRollout(pos(v1), channel.Rollout{}))
			f.publishKeyList(c.address, c.signer, c.listed...)
			site := f.resolve(withRoot + followStable + "bundles: [{name: till, url: 'oci://registry.invalid/t:1'}]")

			trusted := f.fingerprints(c.wantTrusted...)
			require.Equal(t, trusted, site.Channel(stable).Source.Fingerprints())
			require.Equal(t, trusted, site.Bundle("pos").Fingerprints())
			require.Equal(t, trusted, site.Bundle("till").Fingerprints())
			if c.wantBlocked {
				want := outcome{From: stable, Digest: v1, IsBlocked: true, Warnings: []string{problem.KeyWithdrawn}}
				require.Equal(t, want, outcomeOf(site))
			} else {
				require.Equal(t, outcome{From: stable, Digest: v1, Staged: v2}, outcomeOf(site))
				require.Equal(t, trusted, site.Staged[0].Fingerprints())
			}
			if c.wantTrusted == nil {
				require.Equal(t, problem.Untrusted, site.KeyList.Problem.Code)
				require.Zero(t, site.KeyList.Number)
			} else {
				require.Nil(t, site.KeyList.Problem)
				require.EqualValues(t, 3, site.KeyList.Number)
				require.Equal(t, v1, site.KeyList.Digest)
			}
		})
	}
}

func TestTheTopLevelKeysHoldUntilAKeyListComes(t *testing.T) {
	f := newFixture(t)
	site := f.resolve(withRoot + ownPOS)
	require.Equal(t, f.fingerprints("release"), site.Bundle("pos").Fingerprints())
	require.Nil(t, site.KeyList.Problem)
}

func TestAKeyListLeavesOwnKeysAlone(t *testing.T) {
	f := newFixture(t)
	f.publish(stable, pos(v1))
	f.publishKeyList("oci://registry.invalid/a:keys", "root", "other")
	site := f.resolve(withRoot + "channels: [{url: '" + stable + `', keys: release.pub}]
bundles:
  - {name: rotates, url: 'oci://registry.invalid/a:1'}
  - {name: own-keys, url: 'oci://registry.invalid/a:1', keys: release.pub}
  - {name: unsigned, url: 'oci://registry.invalid/a:1', insecureSkipVerify: true}
`)
	require.Equal(t, outcome{From: stable, Digest: v1}, outcomeOf(site))
	require.Equal(t, f.fingerprints("release"), site.Bundle("pos").Fingerprints())
	require.Equal(t, f.fingerprints("release"), site.Bundle("own-keys").Fingerprints())
	require.Equal(t, f.fingerprints("other"), site.Bundle("rotates").Fingerprints())
	require.Empty(t, site.Bundle("unsigned").Fingerprints())
}

func TestANewFirstSourceDoesNotMoveTheKeyList(t *testing.T) {
	f := newFixture(t)
	require.Equal(t, besideStable, f.resolve(withRoot+followStable+ownPOS).KeyList.Ref.String())

	f.publishKeyList(besidePOS, "root", "other")
	list := f.resolve(withRoot + followStable + ownPOS).KeyList
	require.Equal(t, besidePOS, list.Ref.String())
	require.Nil(t, list.Problem)

	list = f.resolve(withRoot + followStable + ownPOS + "keyList: " + besideStable).KeyList
	require.Equal(t, problem.Untrusted, list.Problem.Code, "an address that the config names has no alternatives")
}

func TestSameKeysSeesANewKeyList(t *testing.T) {
	f := newFixture(t)
	f.publishKeyList(besidePOS, "root", "release")
	before := f.resolve(withRoot + ownPOS)
	require.True(t, f.resolve(withRoot+ownPOS).SameKeys(before, "pos"))

	f.publishKeyList(besidePOS, "root", "other")
	require.False(t, f.resolve(withRoot+ownPOS).SameKeys(before, "pos"))
}
