package apply

import (
	"cmp"
	"context"
	"slices"
)

// Repair is a Sync in Repair mode for only some objects of req.Inventory, and req.Manifests needs only their
// manifests. It tries each object once, and prunes nothing. The Result has no Health; Inspect tells that.
func (e *Engine) Repair(ctx context.Context, req Request, objects []ID) (Result, error) {
	req.Mode = Repair
	// An object that an unfinished sync has not written yet has not drifted, whatever role the caller gives.
	if req.Role == OnlyRelease && slices.ContainsFunc(req.Inventory, func(e Entry) bool { return e.Unproven }) {
		req.Role = IncomingRelease
	}
	c, err := newCall(e.conn, req)
	if err != nil {
		return Result{}, err
	}
	p := newPhases(c, &workset{isIncomplete: c.Incomplete})
	p.reader.isPartial = true
	err = inSequence(ctx,
		func(context.Context) error { return p.loader.loadForRepair(objects) },
		func(ctx context.Context) error { return p.reader.readLive(ctx, p.set.wanted) },
		func(ctx context.Context) error { return p.planner.planAll(ctx, p.set.wanted) },
		p.confirmDrift,
		p.writeRepairs,
	)
	return p.recorder.result(), err
}

func (p *phases) writeRepairs(ctx context.Context) error {
	wanted := p.set.wanted
	for _, it := range wanted {
		// An unfinished sync may have written this object, so it is only created if it is missing.
		if p.call.Role != OnlyRelease && it.entryBeforeRepair.Content == "" && it.live != nil {
			it.planned = ""
		}
	}
	if p.call.isDryRun() {
		return p.recorder.reportDryRun()
	}
	p.recorder.announcePlan()
	if !slices.ContainsFunc(wanted, isWorthSaving) {
		return p.recorder.fail(Failed, wanted)
	}
	err := p.recorder.checkpoint(Begun)
	if err == nil {
		err = p.applier.writeOnce(ctx, wanted)
	}
	p.set.withdrawUntriedWrites()
	err = p.recorder.checkpointAfter(Finished, err)
	itemsErr := p.recorder.fail(Failed, wanted)
	return cmp.Or(err, itemsErr)
}

// isWorthSaving ignores a new generation, so that a repair does not write to disk each time that an autoscaler acts.
func isWorthSaving(it *item) bool {
	entry := it.entry
	entry.Generation = it.entryBeforeRepair.Generation
	entry.ResourceVersion = it.entryBeforeRepair.ResourceVersion
	return it.isForgotten || needsWrite(it) || entry != *it.entryBeforeRepair
}

// Role says which release the manifests of a Repair belong to.
type Role int

// The roles. While a sync is unfinished, each object is repaired to the release that last applied it.
const (
	// OnlyRelease is the release that runs, with no sync under way.
	OnlyRelease Role = iota
	// IncomingRelease is the release of an unfinished sync.
	IncomingRelease
	// OutgoingRelease is the release that an unfinished sync replaces.
	OutgoingRelease
)

// covers reports whether the entry's object should be in the cluster, and may be repaired in this role.
func (role Role) covers(e Entry) bool {
	switch {
	case e.Hook:
		return false
	case e.Stale:
		// A stale object runs until the sync that drops it has succeeded.
		return role == OutgoingRelease && e.RunningCount == 0 && !e.New && !e.Found && e.Content != ""
	case e.Content == "" && role != OnlyRelease:
		// An old Job must not run again.
		return role == OutgoingRelease && !e.New && e.Owner != "" && e.Kind != "Job"
	default:
		return true
	}
}

// repairs reports whether a manifest with the given content hash is the right one to repair the entry's object.
func (role Role) repairs(e Entry, content string) bool {
	return role.covers(e) && (role == OnlyRelease || e.Content == "" || e.Content == content)
}
