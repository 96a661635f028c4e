package apply

import "context"

// Repairer repairs drift while a sync waits for health, a hook or a kind.
type Repairer interface {
	// Drifted has a value when Repair may have something to do.
	Drifted() <-chan struct{}
	// Repair gets the sync's inventory, and returns it as it has saved it, or nil if it has saved nothing.
	// It must return at once if nothing has drifted. It may use the Roles of an unfinished sync.
	Repair(ctx context.Context, inventory func() []Entry) ([]Entry, error)
}

func (r *run) drifted() <-chan struct{} {
	if r.Repairer == nil {
		return nil
	}
	return r.Repairer.Drifted()
}

// repairMeanwhile lets the Repairer work, and takes in what it has changed. No write of the sync may be under way.
func (r *run) repairMeanwhile(ctx context.Context) error {
	if r.Repairer == nil {
		return nil
	}
	lent := map[ID]*item{}
	repaired, err := r.Repairer.Repair(ctx, func() (inventory []Entry) {
		for _, it := range filter(r.all(), func(it *item) bool { return !it.forgotten }) {
			lent[it.entry.ID()] = it
			inventory = append(inventory, it.asWritten())
		}
		return inventory
	})
	if err != nil || repaired == nil {
		return err
	}
	for _, entry := range repaired {
		it := lent[entry.ID()]
		if it == nil || entry == it.asWritten() {
			continue
		}
		it.entry = entry
		if err := it.refresh(ctx, r.client); err != nil {
			return err
		}
		if it.unsent != nil {
			it.trouble = nil // its write comes later, and does not depend on this read
			r.expect(it)
		}
	}
	// The Repairer may have saved an inventory in which the writes to come are not announced.
	return r.checkpoint(Written)
}

// asWritten returns the entry without the announcement of a write that has not been tried yet.
func (it *item) asWritten() Entry {
	entry := it.entry
	if it.unsent != nil {
		entry.Content, entry.UID = it.unsent.Content, it.unsent.UID
	}
	return entry
}
