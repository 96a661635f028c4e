package policy

import (
	"crypto"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/internal/trust/keylist"
	"github.com/tender-edge/tender/store"
)

// A feed is a signed document with a rising number: a channel, or the site's key list.

// AdmitKeyList returns the record with an offered list in force, or why that list is refused.
// The list that is in force already is no replay, and changes nothing.
func AdmitKeyList(
	inForce *desired.KeyList, roots []crypto.PublicKey, record store.Feed, digest string, envelope []byte,
) (store.Feed, error) {
	if digest == inForce.Digest {
		return record, nil
	}
	list, err := keylist.Open(envelope, roots)
	if err != nil {
		return record, err
	}
	if list.Address != inForce.Ref.String() {
		message := fmt.Sprintf("the key list was signed for another URL, %.200q", list.Address)
		return record, problem.New(problem.WrongAddress, message).
			WithHint("sign the key list for the URL that this site follows, or set keyList to the other URL")
	}
	var floor uint64
	for _, root := range cosign.Fingerprints(roots...) {
		floor = max(floor, record.Floors[root+" "+list.Address])
	}
	// The floor itself may come again, to a site that has followed another address since.
	if list.Number < floor || list.Number <= inForce.Number {
		message := fmt.Sprintf("the key list has the number %d, but this site has already accepted number %d",
			list.Number, max(floor, inForce.Number))
		return record, problem.New(problem.Replayed, message).
			WithHint("check whether a registry mirror is out of date; " +
				"if this key list is the right one, sign it again with a higher --number")
	}
	record.Digest = digest
	record.Sequence = list.Number
	record.Document = envelope
	return withFloors(record, list.Number, cosign.Fingerprints(list.Root)[0]+" "+list.Address), nil
}

// ChannelOffer is a verified state of a channel.
type ChannelOffer struct {
	Digest string
	// Rings is set for a channel with rings. Document is then the state for this site, or nil until that is chosen.
	Rings      *channel.Rings
	Document   *channel.Document
	Signers    []string
	Signatures json.RawMessage
	// Ring is what the site must remember if it accepts the offer.
	Ring       store.RingRecord
	Operations channel.Operations
}

// Sequence returns the channel's sequence number, or 0 if the offer could not be read that far.
func (o ChannelOffer) Sequence() uint64 {
	switch {
	case o.Rings != nil:
		return o.Rings.Sequence
	case o.Document != nil:
		return o.Document.Sequence
	default:
		return 0
	}
}

// IsInForce reports whether a channel's state is the one that the site has, and needs no new signature.
func IsInForce(c *desired.Channel, digest string) bool {
	isWhole := !c.LacksOperations && (c.Ring == nil || !c.Ring.IsMisplaced)
	return c.InForce.Digest == digest && c.BlockedReason == "" && isWhole
}

// AdmitChannel refuses a state that is older than one which the site has seen.
// keys are the fingerprints of the keys that the site trusts for the channel today.
func AdmitChannel(c *desired.Channel, keys []string, record store.Feed, offer ChannelOffer) *problem.Problem {
	// What only a withdrawn key has signed does not count, or a stolen key could end the channel with a huge number.
	var floor uint64
	if len(c.InForce.Signers) > 0 {
		floor = record.Sequence
	}
	for _, key := range keys {
		floor = max(floor, record.Floors[key])
	}
	sequence := offer.Sequence()
	isKnown := offer.Digest == record.Digest || offer.Digest == record.Ahead
	if sequence > floor || (sequence == floor && isKnown) {
		return nil
	}
	message := fmt.Sprintf("the channel has the sequence number %d, but this site has already seen number %d",
		sequence, floor)
	return problem.New(problem.Replayed, message).
		WithHint("check whether a registry mirror is out of date; " +
			"to return to an older channel file, push that file again, which gives it a new sequence number")
}

// WithUnusableState returns a channel's record after a later state that the site has verified and cannot take.
// That state has superseded the one in force all the same, so a lagging mirror must not offer the old one as news.
func WithUnusableState(record store.Feed, offer ChannelOffer) store.Feed {
	if offer.Digest != record.Digest {
		record.Ahead = offer.Digest
	}
	return withFloors(record, offer.Sequence(), offer.Signers...)
}

func withFloors(record store.Feed, sequence uint64, signers ...string) store.Feed {
	floors := map[string]uint64{}
	maps.Copy(floors, record.Floors)
	for _, signer := range signers {
		floors[signer] = max(floors[signer], sequence)
	}
	record.Floors = floors
	return record
}

// IsFinalForFeed reports whether a feed was refused for something that no added signature can fix.
func IsFinalForFeed(code string) bool {
	return code == problem.Replayed || code == problem.WrongAddress || code == problem.InvalidChannel ||
		code == problem.UpgradeNeeded
}

// FeedPolled returns what is known of a feed's address after a poll.
// offered is the digest on offer, or "", and found is why that was not accepted.
func FeedPolled(poll store.Poll, offered string, found []*problem.Problem, now time.Time) store.Poll {
	var code string
	if len(found) > 0 {
		code = found[0].Code
	}
	if offered != "" {
		poll.LastContact = now
		poll.Refused = offered
		switch code {
		case "":
			poll.Refused = ""
			poll.Deferred = ""
		case problem.StoreFailed, problem.UpgradeNeeded:
			poll.Deferred = offered
		}
	}
	if IsFinalForFeed(code) || IsRefusal(code) {
		found = refusedProblem(offered, found)
	}
	poll.Problems = MergeProblems(poll.Problems, found, now)
	return poll
}
