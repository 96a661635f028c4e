package state

import (
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// Revision returns a stored revision, or the one that a preview has fetched.
func (b *Bundle) Revision(digest string) (revision store.Revision, err error) {
	b.mu.Lock()
	previewed := b.previewed
	b.mu.Unlock()
	if digest != "" && digest == previewed.Digest {
		return previewed, nil
	}
	err = b.env.Store.View(b.Name, func(tx *store.Tx) error {
		revision, err = tx.Revision(digest)
		return err
	})
	return revision, err
}

// AddPreviewed makes a revision known to a preview, without storing it.
func (b *Bundle) AddPreviewed(revision store.Revision) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.previewed = revision
}

// Revisions returns the stored revisions, the newest first.
func (b *Bundle) Revisions() (all []store.Revision, err error) {
	err = b.env.Store.View(b.Name, func(tx *store.Tx) error {
		all, err = tx.Revisions()
		return err
	})
	return all, err
}

// Blobs returns the store's blobs.
func (b *Bundle) Blobs() *store.Blobs { return b.env.Store.Blobs() }

// Inventory returns the inventory of any stored bundle.
func Inventory(db *store.Store, bundle string) (inventory []apply.Entry, err error) {
	err = db.View(bundle, func(tx *store.Tx) error {
		inventory, err = ReadInventory(tx)
		return err
	})
	return inventory, err
}

// ReadInventory returns the inventory in the engine's type.
func ReadInventory(tx *store.Tx) ([]apply.Entry, error) {
	stored, err := tx.Inventory()
	inventory := make([]apply.Entry, len(stored))
	for i, entry := range stored {
		inventory[i] = apply.Entry(entry)
	}
	return inventory, err
}

// WriteInventory returns the write that replaces a bundle's inventory.
func WriteInventory(inventory []apply.Entry) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		entries := make([]store.Entry, len(inventory))
		for i, entry := range inventory {
			entries[i] = store.Entry(entry)
		}
		return tx.SetInventory(entries)
	}
}

// CountObjects returns the number of entries that are not hooks, and of those among them that are not stale.
func CountObjects(inventory []apply.Entry) (all, wanted int) {
	for _, entry := range inventory {
		if !entry.Hook {
			all++
		}
		if !entry.Hook && !entry.Stale {
			wanted++
		}
	}
	return all, wanted
}

// ApplyStored applies an event to the stored state of a bundle that has no open Bundle, if that meets a condition.
func ApplyStored(tx *store.Tx, event policy.Event, condition func(store.State) bool) error {
	state, err := tx.State()
	if err != nil || !condition(state) {
		return err
	}
	return tx.SetState(policy.Transition(state, event, clock.Timestamp()))
}

// MarkIfCopied records in each bundle's state that the state folder is a copy, if it is one.
func MarkIfCopied(db *store.Store) error {
	if db.IsCopy() {
		names, err := db.Bundles()
		if err != nil {
			return err
		}
		if err := db.UpdateBestEffort("", func(tx *store.Tx) error { return tx.ForgetActionLogs() }); err != nil {
			return err
		}
		mark := func(tx *store.Tx) error { return ApplyStored(tx, policy.CopyDetected{}, policy.HasObjects) }
		for _, name := range names {
			if err := db.UpdateBestEffort(name, mark); err != nil {
				return err
			}
		}
	}
	if len(fault.WriteFailures(db)) == 0 {
		_ = db.MarkOriginal() // if this fails, the next start finds the copy again
	}
	return nil
}
