package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/tender-edge/tender/apply/internal/plan"
)

// Repair is a Sync in Repair mode for some objects of req.Inventory alone. Of
// req.Manifests it needs only theirs. It tries each once, and prunes nothing.
// The Result has no Health; Inspect tells that.
func (e *Engine) Repair(ctx context.Context, req Request, objects []ID) (Result, error) {
	req.Mode = Repair
	r, err := e.newRun(req)
	if err != nil {
		return Result{}, err
	}
	r.partial = true
	err = r.do(ctx, func(context.Context) error { return r.pick(objects) },
		func(ctx context.Context) error { return r.observe(ctx, r.wanted) },
		func(ctx context.Context) error { return inParallel(ctx, filter(r.wanted, untroubled), r.decide) },
		r.findAutoscalers, r.noticeRestore, r.weighDrift, r.keepOnlyKnown, r.mend)
	return r.result(), err
}

// Role is what the manifests of a Repair are to the cluster.
type Role int

// The roles. While a sync is unfinished, each object is repaired to the release that last applied it.
const (
	// OnlyRelease is the release that runs, with no sync under way.
	OnlyRelease Role = iota
	// IncomingRelease is that of an unfinished sync.
	IncomingRelease
	// OutgoingRelease is the one that an unfinished sync replaces.
	OutgoingRelease
)

// covers reports whether an entry is for an object that should be in the cluster now.
func (role Role) covers(e Entry) bool {
	switch {
	case e.Hook:
		return false
	case e.Stale:
		// It runs until the sync that drops it has succeeded.
		return role == OutgoingRelease && e.RunningCount == 0 && !e.New && !e.Found && e.Content != ""
	case e.Content == "" && role != OnlyRelease:
		// An old Job must not run again.
		return role == OutgoingRelease && !e.New && e.Owner != "" && e.Kind != "Job"
	default:
		return true
	}
}

// repairs reports whether a manifest with that content is the one to repair the entry's object by.
func (role Role) repairs(e Entry, content string) bool {
	return role.covers(e) && (role == OnlyRelease || e.Content == "" || e.Content == content)
}

// keepOnlyKnown leaves an object alone if an unfinished sync may have written it. Only a missing one is created.
func (r *run) keepOnlyKnown(context.Context) error {
	for _, it := range r.wanted {
		if r.Role != OnlyRelease && it.picked.Content == "" && it.live != nil {
			it.intent = ""
		}
	}
	return nil
}

// pick makes items of the chosen entries. Their addresses are on record, so it needs no discovery.
func (r *run) pick(chosen []ID) error {
	objects, _, err := parse(r.Manifests, plan.ParseOptions{Owner: r.owner, Secrets: r.Secrets})
	if err != nil && len(r.Manifests) > 0 {
		return err
	}
	byID := map[ID]*plan.Object{}
	for _, o := range filter(objects, isOrdinary) {
		id := ID(o.ID)
		for _, id.Namespace = range []string{cmp.Or(o.Namespace, r.Namespace), ""} {
			byID[id] = o
		}
	}
	wanted := map[ID]bool{}
	for _, id := range chosen {
		wanted[id] = true
	}
	// What an unfinished sync has yet to write is not drift, whatever the caller says.
	if r.Role == OnlyRelease && slices.ContainsFunc(r.Inventory, func(e Entry) bool { return e.Unproven }) {
		r.Role = IncomingRelease
	}
	for _, entry := range r.Inventory {
		o := byID[entry.ID()]
		if o == nil || !wanted[entry.ID()] || !r.Role.repairs(entry, o.Content) {
			r.others = append(r.others, entry)
			continue
		}
		o.Namespace, o.Resource = entry.Namespace, entry.Resource
		r.wanted = append(r.wanted, &item{entry: entry, picked: &entry, object: o})
	}
	return nil
}

func (r *run) mend(ctx context.Context) error {
	if r.DryRun != NoDryRun {
		return r.rehearse()
	}
	r.announce()
	if !r.worthSaving() {
		return r.stop(Failed, r.wanted)
	}
	err := r.checkpoint(Begun)
	for stage := range plan.Stages {
		if err == nil {
			err = inParallel(ctx, filter(r.wanted, func(it *item) bool { return needsWrite(it) && plan.StageOf(it.ref().ID) == stage }), r.send)
		}
	}
	r.restoreUnsent()
	return cmp.Or(r.checkpoint(Finished), err, r.stop(Failed, r.wanted))
}

// worthSaving spares the disk a write each time that an autoscaler moves a generation.
func (r *run) worthSaving() bool {
	return slices.ContainsFunc(r.wanted, func(it *item) bool {
		entry := it.entry
		entry.Generation = it.picked.Generation
		entry.ResourceVersion = it.picked.ResourceVersion
		return it.forgotten || needsWrite(it) || entry != *it.picked
	})
}
