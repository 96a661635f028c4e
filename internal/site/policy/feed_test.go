package policy

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/internal/trust/keylist"
	"github.com/tender-edge/tender/store"
)

// admitted is the code of no error.
const admitted = ""

func codeOf(err error) string {
	if err == nil {
		return admitted
	}
	return problem.From(err, "no code").Code
}

func newKey(t *testing.T) crypto.Signer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func TestAdmitKeyList(t *testing.T) {
	root := newKey(t)
	roots := []crypto.PublicKey{root.Public()}
	ref := newBundle("keys").Ref
	floorName := cosign.Fingerprints(roots...)[0] + " " + ref.String()
	sign := func(key crypto.Signer, address string, number uint64) []byte {
		envelope, err := keylist.List{Address: address, Number: number, Keys: roots}.Sign(key)
		require.NoError(t, err)
		return envelope
	}
	numbered := func(number uint64) []byte { return sign(root, ref.String(), number) }
	// The site has had the number 5. With no list in force, it has followed another address since.
	record := store.Feed{Digest: "old", Sequence: 5, Floors: map[string]uint64{floorName: 5}}
	inForce := &desired.KeyList{Ref: ref, Digest: "old", Number: 5}
	noneInForce := &desired.KeyList{Ref: ref}

	for name, c := range map[string]struct {
		inForce  *desired.KeyList
		envelope []byte
		want     string
	}{
		"a higher number":                  {inForce, numbered(6), admitted},
		"the same number":                  {inForce, numbered(5), problem.Replayed},
		"a lower number":                   {inForce, numbered(4), problem.Replayed},
		"the floor, with no list in force": {noneInForce, numbered(5), admitted},
		"below the floor":                  {noneInForce, numbered(4), problem.Replayed},
		"another address":                  {inForce, sign(root, channelURL, 6), problem.WrongAddress},
		"another root":                     {inForce, sign(newKey(t), ref.String(), 6), problem.Untrusted},
		"no list":                          {inForce, []byte("{}"), problem.InvalidArtifact},
	} {
		after, err := AdmitKeyList(c.inForce, roots, record, "new", c.envelope)
		assert.Equal(t, c.want, codeOf(err), name)
		if err != nil {
			assert.Equal(t, record, after, name)
			continue
		}
		assert.Equal(t, "new", after.Digest, name)
		assert.EqualValues(t, c.envelope, after.Document, name)
		assert.Equal(t, map[string]uint64{floorName: after.Sequence}, after.Floors, name)
	}
	assert.EqualValues(t, 5, record.Floors[floorName], "the record before has changed")

	after, err := AdmitKeyList(inForce, roots, record, "old", numbered(5))
	assert.NoError(t, err, "the list in force is no replay")
	assert.Equal(t, record, after)
}

func channelOffer(digest string, sequence uint64, entries ...channel.Entry) ChannelOffer {
	document := &channel.Document{Format: 1, Address: channelURL, Sequence: sequence, Bundles: entries}
	return ChannelOffer{Digest: digest, Document: document, Signers: []string{"k1"}}
}

// In each row, the state in force has the sequence 5, and k1 has signed it.
func TestAdmitChannel(t *testing.T) {
	record := store.Feed{Digest: "five", Sequence: 5, Floors: map[string]uint64{"k1": 5}}
	sawSeven := WithUnusableState(record, channelOffer("seven", 7))
	for name, c := range map[string]struct {
		trusted string
		record  store.Feed
		offer   ChannelOffer
		want    string
	}{
		"a later state":                     {"k1", record, channelOffer("six", 6), admitted},
		"an earlier state":                  {"k1", record, channelOffer("four", 4), problem.Replayed},
		"the state in force, signed again":  {"k1", record, channelOffer("five", 5), admitted},
		"another state of that sequence":    {"k1", record, channelOffer("fork", 5), problem.Replayed},
		"a record with no floors":           {"k1", store.Feed{Sequence: 5}, channelOffer("four", 4), problem.Replayed},
		"a state before an unusable one":    {"k1", sawSeven, channelOffer("six", 6), problem.Replayed},
		"the state in force, after that":    {"k1", sawSeven, channelOffer("five", 5), problem.Replayed},
		"the unusable state again":          {"k1", sawSeven, channelOffer("seven", 7), admitted},
		"a withdrawn key has left no floor": {"k2", sawSeven, channelOffer("one", 1), admitted},
	} {
		inForce := newChannel("channel")
		if c.trusted == "k1" {
			inForce.InForce.Signers = []string{"k1"}
		}
		got := admitted
		if refusal := AdmitChannel(&inForce, []string{c.trusted}, c.record, c.offer); refusal != nil {
			got = refusal.Code
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestABlockedChannelIsFetchedAgain(t *testing.T) {
	c := &desired.Channel{InForce: desired.ChannelState{Digest: "five"}}
	assert.True(t, IsInForce(c, "five"))
	assert.False(t, IsInForce(c, "six"))
	c.BlockedReason = "a key was withdrawn"
	assert.False(t, IsInForce(c, "five"))
}

func TestANewChannelStateKeepsWhatARemovalNeedsOfTheOldOne(t *testing.T) {
	window := map[string]json.RawMessage{"window": json.RawMessage(`"20:00-08:00 UTC"`)}
	s := newTestSite()
	s.db.Delivery.Entry = channel.Entry{Name: "db"}
	s.app.Delivery.Entry = channel.Entry{Name: "app"}
	outgoing := channelOffer("five", 5, channel.Entry{Name: "orphan", Settings: window}).Document
	outgoing.Variables = variables.Set{"dropped": "old", "stays": "old"}
	record := store.Feed{
		Document: outgoing.JSON(), Ahead: "six", Floors: map[string]uint64{"k1": 6},
		LastEntries: map[string]json.RawMessage{
			"orphan": entryJSON(channel.Entry{Name: "orphan", Selector: "last"}), "gone": entryJSON(channel.Entry{}),
		},
		Staged: map[string]store.Revision{"sha256:next": {}, "sha256:abandoned": {}},
	}
	before := mustJSON(record)
	rollout := &channel.Rollout{URL: "oci://registry.invalid/db@sha256:next"}
	offer := channelOffer("seven", 7, channel.Entry{Name: "db", Rollout: rollout})
	offer.Document.Variables = variables.Set{"stays": "new"}

	after := WithChannelState(s.Site, channelURL, []string{"orphan"}, record, offer)
	assert.Equal(t, before, mustJSON(record), "the record before has changed")
	assert.Equal(t, "seven", after.Digest)
	assert.EqualValues(t, 7, after.Sequence)
	assert.Empty(t, after.Ahead)
	assert.Equal(t, map[string]uint64{"k1": 7}, after.Floors)
	assert.Equal(t, []string{"db"}, after.KeptBundles)
	assert.Equal(t, map[string]store.Revision{"sha256:next": {}}, after.Staged)
	assert.Equal(t, []string{"app", "db", "orphan"}, slices.Sorted(maps.Keys(after.LastEntries)))

	var orphan channel.Entry
	require.NoError(t, json.Unmarshal(after.LastEntries["orphan"], &orphan))
	assert.Equal(t, "last", orphan.Selector)
	assert.Equal(t, window, orphan.Settings)
	assert.Equal(t, variables.Set{"dropped": "old"}, orphan.Variables)
}

// In each row, the poll before has deferred the state five.
func TestFeedPolled(t *testing.T) {
	for name, c := range map[string]struct {
		offered           string
		codes             []string
		refused, deferred string
	}{
		"the offer is accepted": {"six", nil, "", ""},
		"there is no answer":    {"", []string{problem.SourceUnreachable}, "five", "five"},
		"the offer is unsigned": {"six", []string{problem.Unsigned}, "six", "five"},
		"the offer is a replay": {"four", []string{problem.Replayed}, "four", "five"},
		"the disk is full":      {"six", []string{problem.StoreFailed}, "six", "six"},
		"the offer is too new":  {"six", []string{problem.UpgradeNeeded}, "six", "six"},
	} {
		poll := FeedPolled(store.Poll{Refused: "five", Deferred: "five"}, c.offered, found(c.codes...), noon)
		assert.Equal(t, c.refused, poll.Refused, name)
		assert.Equal(t, c.deferred, poll.Deferred, name)
		assert.Equal(t, c.codes, codesOf(poll.Problems), name)
		assert.Equal(t, c.offered != "", poll.LastContact.Equal(noon), name)
	}
}
