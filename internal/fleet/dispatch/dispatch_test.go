package dispatch

import (
	"crypto"
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

const channelURL = "oci://registry.invalid/shops:stable"

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func digestOf(n int) string { return "sha256:" + strings.Repeat(fmt.Sprint(n), 64) }

func urlOf(n int) string { return fmt.Sprintf("oci://registry.invalid/pos:%d.0.0@%s", n, digestOf(n)) }

// siteRunning returns a site that is offered revision 2 of the bundle pos.
func siteRunning(name string, n int, state policy.State) *overview.Site {
	running := &status.Revision{Digest: digestOf(n), Version: fmt.Sprint(n, ".0.0")}
	return &overview.Site{ReportedAt: noon, Site: status.Site{
		Site:     name,
		Channels: []status.Channel{{URL: channelURL, Sequence: 1, Actions: []status.Action{}}},
		Bundles:  []status.Bundle{{Name: "pos", Channel: channelURL, URL: urlOf(2), State: state, Running: running}},
	}}
}

func newFleet(sites ...*overview.Site) Fleet {
	document := &channel.Document{Address: channelURL, Bundles: []channel.Entry{{Name: "pos", URL: urlOf(2)}}}
	return Fleet{Document: document, Sites: sites}
}

func TestTheRevisionOfAnAction(t *testing.T) {
	const ambiguous = 0
	fleet := newFleet(siteRunning("synced", 2, policy.Synced), siteRunning("back", 1, policy.RolledBack),
		siteRunning("waiting", 1, policy.Waiting), siteRunning("failed", 1, policy.Failed))
	for name, c := range map[string]struct {
		action channel.Action
		want   int
	}{
		"a retry":                       {channel.Action{Verb: channel.Retry, Site: "back"}, 2},
		"a rollback":                    {channel.Action{Verb: channel.Rollback, Site: "synced"}, 2},
		"a rollback of a failed sync":   {channel.Action{Verb: channel.Rollback, Site: "failed"}, 2},
		"a rollback after a rollback":   {channel.Action{Verb: channel.Rollback, Site: "back"}, ambiguous},
		"a rollback before the update":  {channel.Action{Verb: channel.Rollback, Site: "waiting"}, ambiguous},
		"a version":                     {channel.Action{Verb: channel.Rollback, Site: "back", Revision: "1.0.0"}, 1},
		"the start of a digest":         {channel.Action{Verb: channel.Rollback, Site: "back", Revision: "111111"}, 1},
		"a whole digest":                {channel.Action{Verb: channel.Retry, Site: "back", Revision: digestOf(7)}, 7},
		"an unknown version":            {channel.Action{Verb: channel.Retry, Site: "back", Revision: "7"}, ambiguous},
		"a selector":                    {channel.Action{Verb: channel.Retry, Selector: "a=b"}, 2},
		"a version that only sites run": {channel.Action{Verb: channel.Rollback, Selector: "a", Revision: "1.0.0"}, 1},
	} {
		c.action.Bundle = "pos"
		prepared, err := fleet.Prepare(Request{Action: c.action}, noon)
		if c.want == ambiguous {
			assert.True(t, problem.IsUsage(err), name)
		} else if assert.NoError(t, err, name) {
			assert.Equal(t, digestOf(c.want), prepared.Revision, name)
		}
	}

	fleet.Document.Bundles[0].Rollout = &channel.Rollout{URL: urlOf(3)}
	_, err := fleet.Prepare(Request{Action: channel.Action{Verb: channel.Rollback, Selector: "a", Bundle: "pos"}}, noon)
	assert.True(t, problem.IsUsage(err), "a selector during a rollout")
}

// send adds an action as sequence 2, and returns its ID.
func send(t *testing.T, fleet Fleet, key crypto.Signer, action channel.Action) (string, error) {
	action.ExpiresAt = noon.Add(time.Hour)
	signed, err := action.Sign([]crypto.Signer{key})
	require.NoError(t, err)
	signed.Sequence = 2
	all, err := fleet.Add(signed, noon)
	if err == nil {
		fleet.Document.Operations.Actions = all
	}
	return signed.Open().ID, err
}

func TestProgressOfASelector(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	matching := siteRunning("matching", 2, policy.Synced)
	other := siteRunning("other", 2, policy.Synced)
	ship := siteRunning("ship", 2, policy.Synced)
	ship.Silent = true
	fleet := newFleet(matching, other, ship)
	id, err := send(t, fleet, key, channel.Action{Verb: channel.Sync, Selector: "a=b"})
	require.NoError(t, err)
	progress := func() Progress { return fleet.Progress([]crypto.PublicKey{public}, noon)[0] }
	assert.True(t, progress().Verified)
	assert.False(t, fleet.Progress(nil, noon)[0].Verified)
	assert.Equal(t, []string{"matching", "other"}, progress().Awaited)

	other.Channels[0].Sequence = 2
	matching.Channels[0].Sequence = 2
	matching.Channels[0].Actions = []status.Action{{ID: id, Outcome: policy.ActionRunning}}
	assert.False(t, progress().IsSettled())
	matching.Channels[0].Actions[0].Outcome = policy.ActionSucceeded
	assert.True(t, progress().IsSettled() && progress().HasSucceeded())
	assert.Equal(t, Pending, progress().State, "the ship may match")
	assert.Equal(t, Expired, fleet.Progress(nil, noon.Add(2*time.Hour))[0].State)
	ship.Channels[0].Sequence = 2
	assert.Equal(t, Done, progress().State)

	ship.Channels[0].Actions = nil
	assert.Equal(t, []string{"ship"}, progress().Ignored)
	assert.False(t, progress().HasSucceeded())
}

func TestAChannelKeepsEveryPendingAction(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	shop := siteRunning("shop", 2, policy.Synced)
	fleet := newFleet(shop)
	forShip, err := send(t, fleet, key, channel.Action{Verb: channel.Sync, Site: "ship"})
	require.NoError(t, err)
	for i := range 2 * pastKept {
		id, err := send(t, fleet, key, channel.Action{Verb: channel.Sync, Site: "shop", Reason: fmt.Sprint(i)})
		require.NoError(t, err)
		shop.Channels[0].Actions = append(shop.Channels[0].Actions, status.Action{ID: id, Outcome: policy.ActionFailed})
	}
	all := fleet.Progress(nil, noon)
	assert.Equal(t, forShip, all[0].ID)
	assert.Len(t, all, pastKept+2)

	for i := 1; i < maxPending; i++ {
		_, err = send(t, fleet, key, channel.Action{Verb: channel.Sync, Site: fmt.Sprint("ship", i)})
		require.NoError(t, err)
	}
	_, err = send(t, fleet, key, channel.Action{Verb: channel.Sync, Site: "one-more"})
	assert.Error(t, err)
}

func TestASelectorThatMayHaveATypo(t *testing.T) {
	fleet := newFleet(siteRunning("shop", 2, policy.Synced))
	fleet.Document.Bundles[0].Selector = "country"
	for selector, isRefused := range map[string]bool{
		"country!=se": false, "name!=shop": false, "contry=se": false, "contry!=se": true, "country=se,!pilot": true,
	} {
		request := Request{Action: channel.Action{Verb: channel.Sync, Selector: selector}}
		_, err := fleet.Prepare(request, noon)
		assert.Equal(t, isRefused, problem.IsUsage(err), selector)
		request.IsConfirmed = true
		_, err = fleet.Prepare(request, noon)
		assert.NoError(t, err)
	}
}

func TestAWaitLeavesOutTheSitesThatTheNameExcludes(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	fleet := newFleet(siteRunning("a", 2, policy.Synced), siteRunning("b", 2, policy.Synced))
	for _, action := range []channel.Action{{Selector: "name=b,x=y"}, {Site: "retired"}} {
		_, err := send(t, fleet, key, action)
		require.NoError(t, err)
	}
	all := fleet.Progress(nil, noon)
	assert.Equal(t, []string{"b"}, all[0].Awaited)
	assert.Equal(t, Unreported, all[1].State)
}

func TestARetryAfterAHaltMeansTheRollout(t *testing.T) {
	site := siteRunning("shop", 2, policy.Synced)
	site.Bundles[0].Problems = []status.Problem{{Code: problem.RolloutHalted}}
	fleet := newFleet(site)
	rollout := &channel.Rollout{URL: urlOf(3), Halted: "it failed"}
	fleet.Document.Bundles[0].Rollout = rollout
	retry := Request{Action: channel.Action{Verb: channel.Retry, Site: "shop", Bundle: "pos"}}
	_, err := fleet.Prepare(retry, noon)
	require.Error(t, err)
	rollout.Halted = ""
	prepared, err := fleet.Prepare(retry, noon)
	require.NoError(t, err)
	assert.Equal(t, digestOf(3), prepared.Revision)
}
