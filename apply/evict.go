package apply

import (
	"context"
	"slices"
	"strconv"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

const allocated = "already allocated"

// blockersBehind returns the outgoing objects that made the server refuse the item.
func (r *run) blockersBehind(ctx context.Context, it *item, fault kube.Fault, refusal string) []*item {
	switch {
	case fault == kube.Invalid && says(refusal, allocated) && r.validAsNew(ctx, it):
		return r.rivals(ctx, it)
	case fault == kube.Denied:
		// An Ingress controller names the other Ingress when it denies a host.
		return filter(r.rivals(ctx, it), func(rival *item) bool { return says(refusal, rival.entry.Name) })
	case fault == kube.Busy && says(refusal, "failed calling webhook"):
		return r.outgoing(ctx, plan.IsWebhook, func(_ kube.ID, data []byte) bool {
			return slices.ContainsFunc(plan.WebhookNames(data), func(name string) bool { return says(refusal, strconv.Quote(name)) })
		})
	default:
		return nil
	}
}

// rivals returns the outgoing objects that hold a port, an address or a host that the item needs.
func (r *run) rivals(ctx context.Context, it *item) []*item {
	if len(it.object.Claims) == 0 {
		return nil
	}
	return r.outgoing(ctx, plan.MayClaim, func(id kube.ID, data []byte) bool {
		return slices.ContainsFunc(plan.LiveClaims(id, data), func(claim string) bool { return slices.Contains(it.object.Claims, claim) })
	})
}

// outgoing returns the stale objects that match, and that pruning would delete anyway.
func (r *run) outgoing(ctx context.Context, byKind func(kube.ID) bool, byContent func(kube.ID, []byte) bool) []*item {
	r.evicting.Lock()
	defer r.evicting.Unlock()
	return filter(r.stale, func(old *item) bool {
		// One that an earlier sync left was held back for a reason.
		if old.forgotten || !byKind(old.ref().ID) || (old.entry.Among > 0 && !old.entry.New) {
			return false
		}
		data, _ := r.client.Read(ctx, old.ref()) // what cannot be read is not deleted
		return data != nil && byContent(old.ref().ID, data) && old.refresh(ctx, r.client) == nil && r.newGuards().judge(ctx, old).kind == remove
	})
}

// evictNewGates deletes the webhooks and policies of the sync that a rollback
// undoes. They are meant to go, and could block the way back.
func (r *run) evictNewGates(ctx context.Context) error {
	if r.Mode != Rollback {
		return nil
	}
	isNewGate := func(id kube.ID) bool {
		return plan.StageOf(id) == plan.Gates && slices.ContainsFunc(r.stale, func(it *item) bool { return it.ref().ID == id && it.entry.New })
	}
	return r.evict(ctx, r.outgoing(ctx, isNewGate, func(kube.ID, []byte) bool { return true }), "the rollback")
}

// evict deletes outgoing objects ahead of their turn. A rollback makes them again.
func (r *run) evict(ctx context.Context, blockers []*item, of string) error {
	r.evicting.Lock()
	defer r.evicting.Unlock()
	blockers = filter(blockers, func(it *item) bool { return !it.forgotten })
	for _, it := range blockers {
		if err := r.delete(ctx, it, r.newGuards()); err != nil {
			return err
		}
	}
	err := r.awaitGone(ctx, blockers, goneTime)
	for _, it := range filter(blockers, func(it *item) bool { return it.outcome.Action == Deleted }) {
		r.report(it, Deleted, "it was in the way of "+of)
	}
	return err
}
