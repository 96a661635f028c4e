package feed

import (
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// Change returns a feed's record with a new state in force, or why that state is refused.
type Change func(store.Feed) (store.Feed, error)

// Offer is a verified state of a feed, from its registry or from a file.
type Offer struct {
	// Feed is a channel's URL, or store.KeyList.
	Feed string
	// Judge returns the change that puts the state in force at a site, or nil if the site has it or does not follow it.
	Judge func(*desired.Site) (Change, error)
}

// KeyListOffer returns the offer of a signed key list.
func KeyListOffer(digest string, envelope []byte) Offer {
	return Offer{Feed: store.KeyList, Judge: func(site *desired.Site) (Change, error) {
		roots, err := site.Config.KeyList.Roots()
		if err != nil || site.KeyList == nil || site.KeyList.Digest == digest {
			return nil, err
		}
		return func(record store.Feed) (store.Feed, error) {
			return policy.AdmitKeyList(site.KeyList, roots, record, digest, envelope)
		}, nil
	}}
}

// Preview returns a record as it would be with an offer in force. isNews is false if the site has that state.
func (o Offer) Preview(site *desired.Site, record store.Feed) (_ store.Feed, isNews bool, _ error) {
	change, err := o.Judge(site)
	if change == nil {
		return record, false, err
	}
	record, err = change(record)
	record.Poll = store.Poll{} // what the registry was refused for is about the state before
	return record, err == nil, err
}

// update changes a feed's record, through the store's Update or its UpdateBestEffort.
func update(transact func(string, func(*store.Tx) error) error, name string, change Change) error {
	return transact("", func(tx *store.Tx) error {
		record, err := tx.Feed(name)
		if err == nil {
			record, err = change(record)
		}
		if err != nil {
			return err
		}
		return tx.SetFeed(name, record)
	})
}

// Update changes a feed's record, and fails unless the change has reached the disk.
func Update(db *store.Store, name string, change Change) error {
	return update(db.Update, name, change)
}

// Edit changes a part of a feed's record that a restart can do without.
func Edit(db *store.Store, name string, edit func(*store.Feed)) error {
	return update(db.UpdateBestEffort, name, func(record store.Feed) (store.Feed, error) {
		edit(&record)
		return record, nil
	})
}

// Stage keeps the revision of a rollout that has not reached the site with its channel's record.
func Stage(db *store.Store, url string, revision store.Revision) error {
	return Edit(db, url, func(record *store.Feed) {
		if record.Staged == nil {
			record.Staged = map[string]store.Revision{}
		}
		record.Staged[revision.Digest] = revision
	})
}
