package apply

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/problem"
)

// deleteTries bounds the race with a controller that keeps updating an object.
const deleteTries = 5

// prune deletes the stale objects that every guard lets through.
func (r *run) prune(ctx context.Context) error {
	if err := r.checkpoint(Succeeded); err != nil {
		return err
	}
	err := r.pruneStale(ctx)
	if err == nil {
		for _, it := range slices.Concat(r.wanted, r.stale) {
			it.entry.New = false
		}
	}
	return cmp.Or(r.checkpoint(Finished), err)
}

func (r *run) pruneStale(ctx context.Context) error {
	if len(r.stale) == 0 {
		return nil
	}
	if err := r.lookAtStale(ctx); err != nil {
		return err
	}
	g := r.newGuards()
	var doomed []*item
	for _, it := range r.stale {
		deletable, err := r.settle(ctx, it, g.judge(it))
		if err != nil {
			return err
		}
		if deletable {
			doomed = append(doomed, it)
		}
	}
	if r.holdMassPrune(doomed) {
		return nil
	}
	deadline := time.Now().Add(r.PruneTimeout)
	for stage := plan.Stages - 1; stage >= 0; stage-- {
		items := filter(doomed, func(it *item) bool { return plan.StageOf(it.ref().ID) == stage })
		if err := inParallel(ctx, items, func(ctx context.Context, it *item) error { return r.delete(ctx, it, g) }); err != nil {
			return err
		}
		if err := r.awaitGone(ctx, items, time.Until(deadline)); err != nil {
			return err
		}
	}
	return nil
}

// lookAtStale observes the stale items. An absent one leaves the inventory for
// good, so a 404 counts only where the kind is served, or surely no longer exists.
func (r *run) lookAtStale(ctx context.Context) error {
	if err := r.client.Ready(ctx); err != nil {
		return unreachable(ctx, err)
	}
	var err error
	// The sync may have changed the versions that a CRD serves.
	if r.catalog, err = r.client.Discover(ctx); err != nil {
		return unreachable(ctx, err)
	}
	var served []*item
	for _, it := range r.stale {
		kind, known := r.catalog.Kinds[it.ref().GroupKind()]
		if !known {
			if err := r.confirmKindGone(ctx, it); err != nil {
				return err
			}
			continue
		}
		if !slices.Contains(kind.Versions, it.entry.Version) {
			it.entry.Version = kind.Versions[0]
		}
		served = append(served, it)
	}
	return observe(ctx, r.client, r.owner.Selector(), served)
}

func (r *run) confirmKindGone(ctx context.Context, it *item) error {
	definition, err := r.client.Get(ctx, it.ref().DefinitionRef(), kube.MetadataOnly)
	if kube.Classify(err) == kube.Down {
		return unreachable(ctx, err)
	}
	if definition != nil || kube.Classify(err) == kube.Busy || r.catalog.Silent[it.entry.Group] {
		it.trouble = &trouble{kube.Busy, problem.New(problem.PruneFailed, "the API of its kind does not answer")}
	}
	return nil
}

// settle carries out any fate but deletion, and reports whether that is the fate.
func (r *run) settle(ctx context.Context, it *item, f fate) (deletable bool, err error) {
	switch f.kind {
	case remove:
		return true, nil
	case unmark:
		if err := it.note(ctx, r.client.Unmark(ctx, it.ref(), it.live, plan.BundleLabel, plan.OwnerAnnotation)); err != nil {
			return false, err
		}
		if troubled(it) {
			return r.settle(ctx, it, failedFate(it))
		}
		it.forgotten = true
	case forget:
		it.forgotten = true
	case keep:
	}
	r.report(it, f.action, f.reason)
	if f.code != "" {
		r.warn(problem.New(f.code, f.reason).About(it.entry.ID()).WithHint(f.hint))
	}
	return false, nil
}

// delete deletes the object as it was judged, or judges it again.
func (r *run) delete(ctx context.Context, it *item, g *guards) error {
	for try := 1; ; try++ {
		if err := it.note(ctx, r.client.Delete(ctx, it.ref(), it.live, r.PrunePropagation)); err != nil {
			return err
		}
		if !troubled(it) {
			r.report(it, Deleting, "")
			it.intent = Deleted
			return nil
		}
		if fault := it.trouble.fault; try < deleteTries && (fault == kube.Conflict || fault == kube.Absent) {
			if err := it.refresh(ctx, r.client); err != nil {
				return err
			}
		}
		if deletable, err := r.settle(ctx, it, g.judge(it)); !deletable {
			return err
		}
	}
}

// awaitGone forgets each deleted object when it is seen to be gone. It never
// touches a finalizer.
func (r *run) awaitGone(ctx context.Context, items []*item, budget time.Duration) error {
	going := filter(items, func(it *item) bool { return it.intent == Deleted })
	for _, it := range going {
		it.entry.UID = it.live.UID
	}
	err := until(ctx, budget, func() (bool, error) {
		if err := observe(ctx, r.client, r.owner.Selector(), going); err != nil {
			return false, err
		}
		for _, it := range going {
			if it.forgotten = !troubled(it) && (it.live == nil || it.live.UID != it.entry.UID); it.forgotten {
				r.report(it, Deleted, "")
			}
		}
		going = filter(going, func(it *item) bool { return !it.forgotten })
		return len(going) == 0, nil
	})
	for _, it := range going {
		if err == nil {
			_, err = r.settle(ctx, it, pendingFate(it.live))
		}
	}
	return err
}

func finalizerHint(live *kube.Live) string {
	if live == nil || len(live.Finalizers) == 0 {
		return ""
	}
	return "it waits for the finalizers " + strings.Join(live.Finalizers, ", ") + "; check the controllers that own them"
}
