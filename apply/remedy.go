package apply

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// goneTime bounds the wait for an object that stands in the way of its successor.
const goneTime = 30 * time.Second

// remedy is a step after which a refused apply should work.
type remedy struct {
	action Action // if it changes what the write is called
	run    func(context.Context) error
}

// The server's words for a merge with a hand edit that gave an invalid whole.
var badMerges = []string{"Duplicate value", "may not be specified when", "may not specify more than", "may not have more than", "Required value"}

func says(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// remedyFor returns what would let a refused apply work, or nil. It only reads.
func (r *run) remedyFor(ctx context.Context, it *item, refusal error) *remedy {
	fault, text := kube.Classify(refusal), refusal.Error()
	if fault != kube.Invalid && fault != kube.Denied {
		return nil
	}
	if fault == kube.Denied || says(text, "already allocated") {
		// An Ingress controller names the other Ingress when it denies a host.
		blockers := filter(r.blockers(ctx, it), func(b *item) bool { return fault == kube.Invalid || says(text, b.entry.Name) })
		if len(blockers) == 0 {
			return nil
		}
		return &remedy{run: func(ctx context.Context) error { return r.evict(ctx, it, blockers) }}
	}
	if it.live == nil || says(text, "failed to create typed patch") {
		return nil
	}
	found := r.remedyInPlace(it, text)
	// An object that is wrong in itself is not helped, and must never be deleted.
	if found == nil || !r.validAsNew(ctx, it) {
		return nil
	}
	return found
}

func (r *run) remedyInPlace(it *item, text string) *remedy {
	byHand := slices.ContainsFunc(it.live.Managers, func(m string) bool { return slices.Contains(plan.HandManagers, m) })
	switch {
	case isImmutable(text):
		if r.mayRecreate(it) {
			return &remedy{Recreated, func(ctx context.Context) error { return r.deleteAndWait(ctx, it) }}
		}
	case says(text, "trategy.rollingUpdate"):
		field, strategy := it.object.Strategy()
		if strategy != "" {
			return &remedy{run: func(ctx context.Context) error { return r.client.ClearRollingUpdate(ctx, it.ref(), field, strategy) }}
		}
	case byHand && !it.object.Merge && says(text, badMerges...):
		return &remedy{run: func(ctx context.Context) error { return r.client.TakeOver(ctx, it.ref(), plan.HandManagers) }}
	}
	return nil
}

// mayRecreate wants the object's own consent, and for data also tender/prune: enabled.
func (r *run) mayRecreate(it *item) bool {
	if it.live == nil || !r.ours(it) || (!it.object.Force && !plan.Forced(it.live)) {
		return false
	}
	protection, _ := plan.Protect(it.live, false)
	return protection == plan.Unprotected || !plan.IsPrecious(it.ref().ID)
}

func (r *run) validAsNew(ctx context.Context, it *item) bool {
	err := r.client.ProveCreate(ctx, it.payload())
	if err == nil || it.entry.Kind != "Service" || !says(err.Error(), "already allocated") {
		return err == nil
	}
	// A Service is in its own way. The server says so before it has validated all
	// of it, so a Service that would have to be deleted gets no benefit of the doubt.
	return !r.mayRecreate(it)
}

// deleteAndWait deletes the object that was seen, so that another can take its name.
func (r *run) deleteAndWait(ctx context.Context, it *item) error {
	uid := it.live.UID
	err := r.client.Delete(ctx, it.ref(), &kube.Live{UID: uid}, metav1.DeletePropagationBackground)
	if fault := kube.Classify(err); fault != kube.None && fault != kube.Absent {
		return err
	}
	return until(ctx, goneTime, func() (bool, error) {
		live, err := r.client.Get(ctx, it.ref(), kube.WithHealth)
		if err == nil {
			it.see(live)
		}
		return live == nil || live.UID != uid, err
	})
}

// blockers returns the outgoing objects that hold a port, an address or a host
// that the item needs, and that pruning would delete anyway.
func (r *run) blockers(ctx context.Context, it *item) []*item {
	r.evicting.Lock()
	defer r.evicting.Unlock()
	var found []*item
	for _, old := range r.stale {
		if len(it.object.Claims) == 0 || old.forgotten || !plan.MayClaim(old.ref().ID) {
			continue
		}
		data, _ := r.client.Read(ctx, old.ref()) // what cannot be read is not deleted
		clash := slices.ContainsFunc(plan.LiveClaims(old.ref().ID, data), func(claim string) bool { return slices.Contains(it.object.Claims, claim) })
		if clash && old.refresh(ctx, r.client) == nil && r.newGuards().judge(ctx, old).kind == remove && (old.entry.Among == 0 || old.entry.New) {
			found = append(found, old)
		}
	}
	return found
}

// evict deletes outgoing objects ahead of their turn. A rollback makes them again.
func (r *run) evict(ctx context.Context, successor *item, blockers []*item) error {
	r.evicting.Lock()
	defer r.evicting.Unlock()
	blockers = filter(blockers, func(it *item) bool { return !it.forgotten })
	g := r.newGuards()
	for _, it := range blockers {
		if err := r.delete(ctx, it, g); err != nil {
			return err
		}
	}
	err := r.awaitGone(ctx, blockers, goneTime)
	for _, it := range filter(blockers, func(it *item) bool { return it.outcome.Action == Deleted }) {
		r.report(it, Deleted, "it was in the way of "+successor.entry.ID().String())
	}
	return cmp.Or(err, ctx.Err())
}
