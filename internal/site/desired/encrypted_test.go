package desired_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
)

func TestSelectorsLearnNothingOfAnEncryptedValue(t *testing.T) {
	const values = followStable + "variables: {pw: tender-encrypted(sops.0a1b)}\n"
	publish := func(selector string) func(*fixture) {
		return func(f *fixture) { f.publish(stable, withSelector(pos(v1), selector)) }
	}
	inGroup := func(f *fixture) {
		f.publishDocument(stable, channel.Document{
			Groups:  []channel.Group{{Selector: "pw=guess", Variables: variables.Set{"a": "1"}}},
			Bundles: []channel.Entry{pos(v1)},
		})
	}
	warned := []string{problem.InvalidVariable}
	runScenarios(t, map[string]scenario{
		"whether it is set": {publish("pw"), values, outcome{From: stable, Digest: v1}},
		"equal":             {publish("pw=guess"), values, outcome{Warnings: warned}},
		"not equal":         {publish("pw!=guess"), values, outcome{Warnings: warned}},
		"a group":           {inGroup, values, outcome{From: stable, Digest: v1, IsBlocked: true, Warnings: warned}},
	})
}

// Without the group's values the bundle would render with its defaults, and prune what those leave out.
func TestAnOwnBundleWaitsIfItsOnlyValuesHangOnAnEncryptedOne(t *testing.T) {
	f := newFixture(t)
	f.publishDocument(stable, channel.Document{
		Groups: []channel.Group{{Selector: "region=north", Variables: variables.Set{"overlay": "large"}}},
	})
	site := f.resolve(followStable + ownPOS + "variables: {region: north}\n")
	require.Equal(t, "large", site.Bundle("pos").Variables["overlay"])
	require.Empty(t, site.Bundle("pos").BlockedReason)

	site = f.resolve(followStable + ownPOS + "variables: {region: tender-encrypted(sops.0a1b)}\n")
	require.NotEmpty(t, site.Bundle("pos").BlockedReason)
}
