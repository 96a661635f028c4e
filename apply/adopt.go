package apply

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/problem"
)

// adopt decides on an object that exists without our mark.
func (r *run) adopt(ctx context.Context, it *item) {
	claimant, id := plan.Claimant(it.live), it.entry.ID()
	stance := Stranger
	if peer := r.owner.MarkedBy(it.live); peer != "" && r.Peers != nil {
		stance = r.Peers.Stance(ctx, peer, id)
	}
	switch {
	case claimant == "" && it.live.UID == it.entry.UID:
		it.intent = Repaired // somebody removed the mark
	case stance == Keeps && !r.Mode.forward():
		// It is looked after, so it must fail neither a repair nor a rollback.
		it.excuse, it.forgotten = "it has moved to "+claimant, true
		if r.Peers.Stance(ctx, r.Owner.Bundle, id) == Keeps {
			r.warn(problem.New(problem.OwnershipConflict, it.excuse).About(id).WithHint("it comes back if that bundle drops it"))
		}
	case stance == Keeps:
		it.refuse(problem.OwnershipConflict, "it belongs to "+claimant, "leave it out of one of the two; it then moves in place")
	// A repair never takes an object back: its new owner would only take it again.
	case stance == Yields, r.Policy == AdoptAll && r.Mode.forward(), r.Policy != MustMatch && claimant == "":
		it.intent = Adopted
	case claimant == "":
		it.refuse(problem.OwnershipConflict, "it exists already, and inventoryPolicy is must_match", "delete it, or set inventoryPolicy: adopt_if_no_inventory")
	default:
		it.refuse(problem.OwnershipConflict, "it belongs to "+claimant, "leave it out of one of the two; to take it over, stop its owner and set inventoryPolicy: adopt_all")
	}
}

// findLeftovers rebuilds an inventory that was lost, which shows by an object
// with our mark and no entry. What it finds is reported, and not deleted unasked.
func (r *run) findLeftovers(ctx context.Context) error {
	if len(r.Inventory) > 0 {
		return nil
	}
	unrecorded := filter(r.wanted, func(it *item) bool { return it.live != nil && it.entry.New && it.entry.Owner == "" && r.ours(it) })
	if len(unrecorded) == 0 {
		return nil
	}
	for _, it := range unrecorded {
		it.entry.New = false
	}
	known := map[string]bool{}
	for _, it := range r.all() {
		if it.live != nil {
			known[it.live.UID] = true
		}
	}
	err := inParallel(ctx, slices.Collect(maps.Keys(r.catalog.Kinds)), func(ctx context.Context, gk schema.GroupKind) error {
		if !r.catalog.Kinds[gk].Listable {
			return nil
		}
		ref := r.allOf(gk)
		err := r.client.List(ctx, ref, r.owner.Selector(), kube.MetadataOnly, func(live *kube.Live) {
			r.mu.Lock()
			defer r.mu.Unlock()
			if !known[live.UID] && plan.Marked(live, r.owner.String()) {
				known[live.UID] = true
				r.addLeftover(ref, live)
			}
		})
		if kube.Classify(err) == kube.Down {
			return unreachable(ctx, err)
		}
		return nil
	})
	slices.SortFunc(r.stale, byID)
	return err
}

func (r *run) addLeftover(ref kube.Ref, live *kube.Live) {
	it := &item{entry: Entry{
		Group: ref.Group, Kind: ref.Kind, Namespace: live.ID.Namespace, Name: live.ID.Name, Version: ref.Version, Resource: ref.Resource,
		UID: live.UID, Owner: r.owner.String(), Hook: plan.IsHook(live),
	}}
	if it.entry.Hook {
		r.spent = append(r.spent, it)
		return
	}
	it.entry.Stale, it.entry.Found = true, true
	r.stale = append(r.stale, it)
}

// allOf returns the ref that lists a served kind in every namespace.
func (r *run) allOf(gk schema.GroupKind) kube.Ref {
	kind := r.catalog.Kinds[gk]
	return kube.Ref{ID: kube.ID{Group: gk.Group, Kind: gk.Kind}, Version: kind.Versions[0], Resource: kind.Resource}
}
