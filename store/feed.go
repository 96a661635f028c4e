package store

import (
	"encoding/json"
	"strings"
)

// KeyList is the name of the Feed that holds the site's list of trusted keys. A channel's Feed is named by its address.
const KeyList = "keys"

// Feed is the last numbered, signed document that the site has accepted from one address.
// The document is either a channel, which lists the bundles to run, or the list of trusted keys.
type Feed struct {
	// Digest identifies the artifact that held the document.
	Digest string `json:"digest,omitempty"`
	// Sequence is the number that the publisher gave the document.
	Sequence uint64 `json:"sequence,omitempty"`
	// Document and Signatures are opaque to the store.
	Document   json.RawMessage `json:"document,omitempty"`
	Signatures json.RawMessage `json:"signatures,omitempty"`
	// Ring is set for a channel with rings. Document is then the state that the site has.
	Ring RingRecord `json:"ring,omitzero"`
	// Operations is the part of a channel that is in no state. It is opaque to the store.
	Operations json.RawMessage `json:"operations,omitempty"`
	// Actions is nil until the site takes the channel's actions.
	Actions *ActionLog `json:"actions,omitempty"`
	// Ahead is the digest of a newer document that the site has verified, but could not use.
	Ahead string `json:"ahead,omitempty"`
	// Floors has the highest sequence that each key has signed. A lower sequence is a replay. The map's key is the
	// signing key's fingerprint. For the key list, a space and the list's address follow the fingerprint.
	Floors map[string]uint64 `json:"floors,omitempty"`
	// Site is the site's name when the document was stored. A channel is stored without the values of other sites.
	Site string `json:"site,omitempty"`
	// LastEntries has, by bundle, the channel's entry under which the bundle last ran.
	// Removing the bundle needs those settings after the channel has dropped them.
	LastEntries map[string]json.RawMessage `json:"last,omitempty"`
	// KeptBundles names the bundles that continue under their entry in LastEntries, because the new one is unusable.
	KeptBundles []string `json:"kept,omitempty"`
	// Staged has, by digest, the revisions of staged rollouts that have not reached the site yet.
	// Sweep keeps their blobs.
	Staged map[string]Revision `json:"staged,omitempty"`
	// Excluded has, by bundle, the channel's removals whose selector does not match the site.
	Excluded map[string]Exclusion `json:"spared,omitempty"`
	// Poll is the result of the last poll of the address.
	Poll Poll `json:"poll,omitzero"`
}

// RingRecord is what a site remembers of a channel's rings. A state is named by its ID.
type RingRecord struct {
	// Rings is opaque to the store. Content is the digest that it gives for the site's state.
	Rings   json.RawMessage `json:"rings"`
	Content string          `json:"content,omitempty"`
	// ChangedIn has, by bundle, the last state that has changed the bundle at this site.
	ChangedIn map[string]uint64 `json:"changedIn,omitempty"`
	// Undo is set until the site is known to have begun its state.
	Undo *Undo `json:"undo,omitempty"`
}

// Undo takes a site back if its state is halted before the site has begun to apply it.
type Undo struct {
	// Document, Content and ChangedIn are those of the last state that the site has begun, if there is one.
	Document  json.RawMessage   `json:"document,omitempty"`
	Content   string            `json:"content,omitempty"`
	ChangedIn map[string]uint64 `json:"changedIn,omitempty"`
	// Waiting has the bundles that the site's state changes.
	Waiting map[string]WaitingChange `json:"waiting,omitempty"`
}

// WaitingChange tells whether a change to a bundle has begun since the site accepted it.
type WaitingChange struct {
	// Updates is what State.Updates was then.
	Updates   uint64 `json:"updates"`
	IsRemoval bool   `json:"removal,omitempty"`
}

// Exclusion records that a removal's selector did not match the site.
// With this record, an unsigned change to the site's own values cannot start the removal.
type Exclusion struct {
	Selector string `json:"selector"`
	// Values is a fingerprint of the site's own values at that time.
	Values string `json:"values"`
}

// Feed returns the site's feed of that name, or the zero value.
func (tx siteTx) Feed(name string) (Feed, error) {
	return loadOrZero[Feed](tx.topTable(siteBucket), []byte(feedKeyPrefix+name))
}

// SetFeed replaces the site's feed of that name.
func (tx siteTx) SetFeed(name string, feed Feed) error {
	return save(tx.topTable(siteBucket), []byte(feedKeyPrefix+name), feed)
}

// stagedBlobs returns the blobs of the Staged revisions of all feeds.
func (tx siteTx) stagedBlobs() ([]string, error) {
	var blobs []string
	for key := range tx.siteRecords() {
		name, isFeed := strings.CutPrefix(key, feedKeyPrefix)
		if !isFeed {
			continue
		}
		feed, err := tx.Feed(name)
		if err != nil {
			return nil, err
		}
		for _, revision := range feed.Staged {
			blobs = append(blobs, revision.Blobs...)
		}
	}
	return blobs, nil
}
