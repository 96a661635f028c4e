package apply

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/apply/internal/prune"
	"github.com/tender-edge/tender/internal/base/problem"
)

// deleteTries bounds the race with a controller that keeps updating an object.
const deleteTries = 5

// prune deletes the stale objects that every guard lets through.
func (r *run) prune(ctx context.Context) error {
	// MaxPrune's share is of what ran before. Counting this sync's new objects, now
	// or on a later pass, would let a revision that renames everything through.
	among := len(filter(slices.Concat(r.wanted, r.stale), func(it *item) bool { return !it.entry.New }))
	for _, it := range r.all() {
		e := &it.entry
		e.Unproven, e.WasUnhealthy, e.Replicas = false, false, 0
		if e.Stale {
			e.RunningCount = cmp.Or(e.RunningCount, max(among, 1))
			// With pruning off it is here to stay, and no later rollback may take it for its own.
			e.New = e.New && (r.Prune || r.Mode == Rollback)
		} else {
			e.New, e.Adopted, e.Found = false, false, false
			e.RunningCount, e.DroppedLocally = 0, false
		}
	}
	if err := r.checkpoint(Succeeded); err != nil {
		return err
	}
	err := r.pruneStale(ctx)
	if err == nil {
		for _, it := range r.stale {
			it.entry.New = false
		}
		err = r.forgetGoneHooks(ctx)
	}
	if err == nil {
		err = r.updateMarks(ctx)
	}
	return cmp.Or(r.checkpoint(Finished), err)
}

func (r *run) pruneStale(ctx context.Context) error {
	// Some may have been deleted to make way.
	remaining := filter(r.stale, func(it *item) bool { return !it.forgotten })
	if len(remaining) == 0 {
		return nil
	}
	if err := r.lookAtStale(ctx, remaining); err != nil {
		return err
	}
	g := newGuard(r)
	g.addBundle()
	if err := g.investigate(ctx, remaining); err != nil {
		return err
	}
	// Deletes that wait for an answer count too, or a mass delete could pass in two halves.
	g.overLimit = r.exceedsLimit(filter(remaining, func(it *item) bool { return g.mightDelete(ctx, it) }))

	// Namespaces and CRDs come last, because each object that stays holds its own back.
	isParent := func(it *item) bool { return plan.StageOf(it.ref().ID) == plan.Definitions }
	children := filter(remaining, func(it *item) bool { return !isParent(it) })
	var toDelete []*item
	for _, it := range slices.Concat(children, filter(remaining, isParent)) {
		decision := g.decide(ctx, it)
		if decision.Action == prune.Delete {
			toDelete = append(toDelete, it)
			continue
		}
		if decision.Action != prune.Await && (it.live != nil || troubled(it)) {
			g.keep(it)
		}
		if err := r.spare(ctx, it, decision); err != nil {
			return err
		}
	}
	return r.deleteInOrder(ctx, toDelete, g)
}

// checkLocalDrops refuses a sync that would replace running objects only because of an unsigned change.
// To create their successors and hold their deletes would leave both running.
func (r *run) checkLocalDrops(ctx context.Context) error {
	dropped := filter(r.stale, func(it *item) bool { return it.entry.DroppedLocally && it.entry.RunningCount == 0 })
	if !r.StopForLocalDrops || len(dropped) == 0 {
		return nil
	}
	if err := r.lookAtStale(ctx, dropped); err != nil {
		return err
	}
	if err := r.stop(Transient, dropped); err != nil {
		return err
	}
	g := newGuard(r)
	g.addBundle()
	var problems []*Problem
	for _, it := range dropped {
		if decision := g.decide(ctx, it); decision.ForLocalChange {
			r.report(it, Held, decision.Reason)
			problems = append(problems, problem.New(decision.Code, decision.Reason).About(it.entry.ID()).
				WithHint(decision.Hint))
		}
	}
	return failure(Invalid, problems)
}

// exceedsLimit reports whether deleting the items would be above MaxPrune, and warns if so.
// What a failed sync created was never running, and is not counted.
func (r *run) exceedsLimit(items []*item) bool {
	counted := filter(items, func(it *item) bool { return !it.entry.New })
	among := math.MaxInt32
	for _, it := range counted {
		among = min(among, it.entry.RunningCount)
	}
	if r.removal != nil || !r.MaxPrune.exceeded(len(counted), among) {
		return false
	}
	message := fmt.Sprintf("%d objects were not deleted, since that is above maxPrune (%s)", len(counted), r.MaxPrune)
	r.warn(problem.New(problem.PruneHeld, message).
		WithHint("if that is meant, run `tender prune " + r.Owner.Bundle + "`, or push with --allow-mass-prune"))
	return true
}

// deleteOrder is the order of applying, backwards.
func deleteOrder(a, b *item) int {
	last := func(it *item) int {
		// A Namespace or a CRD goes after all that is in it, whatever their waves.
		if plan.StageOf(it.ref().ID) == plan.Definitions {
			return 2
		} else if plan.PrunedLast(it.live) {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(last(a), last(b)), cmp.Compare(b.entry.Wave, a.entry.Wave), cmp.Compare(b.entry.Level, a.entry.Level),
		cmp.Compare(plan.StageOf(b.ref().ID), plan.StageOf(a.ref().ID)))
}

func (r *run) deleteInOrder(ctx context.Context, doomed []*item, g *guard) error {
	slices.SortStableFunc(doomed, deleteOrder)
	if r.DryRun != NoDryRun {
		for _, it := range doomed {
			r.report(it, Deleted, r.collateral(ctx, it, g))
		}
		return nil
	}
	for deadline := time.Now().Add(r.PruneTimeout); len(doomed) > 0; {
		together := filter(doomed, func(it *item) bool { return deleteOrder(doomed[0], it) == 0 })
		doomed = doomed[len(together):]
		if err := inParallel(ctx, together, func(ctx context.Context, it *item) error { return r.delete(ctx, it, g) }); err != nil {
			return err
		}
		if err := r.awaitGone(ctx, together, time.Until(deadline)); err != nil {
			return err
		}
		// One that was spared at the last moment must not go with its Namespace.
		remains := func(it *item) bool { return it.intent != Deleted && (it.live != nil || troubled(it)) }
		for _, it := range filter(together, remains) {
			g.keep(it)
		}
	}
	return nil
}

// lookAtStale observes the stale items. An absent one leaves the inventory for
// good, so a 404 counts only where the kind is served, or surely no longer exists.
func (r *run) lookAtStale(ctx context.Context, stale []*item) error {
	// The sync may have changed the versions that a CRD serves.
	if err := r.discover(ctx); err != nil {
		return err
	}
	var served []*item
	for _, it := range stale {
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
	if err := r.observe(ctx, served); err != nil {
		return err
	}
	r.followRecreated(served)
	if !slices.ContainsFunc(stale, func(it *item) bool { return it.live == nil && !troubled(it) && it.entry.UID != "" }) {
		return nil
	}
	// A server that has restarted meanwhile says 404 until it is ready.
	if err := r.engine.ready(ctx); err != nil {
		return unreachable(ctx, err)
	}
	return nil
}

func (r *run) confirmKindGone(ctx context.Context, it *item) error {
	definition, err := r.root.Get(ctx, it.ref().DefinitionRef(), kube.MetadataOnly)
	if kube.Classify(err) == kube.Down {
		return unreachable(ctx, err)
	}
	if definition != nil || kube.Classify(err) == kube.Busy || r.catalog.Silent[it.entry.Group] {
		it.trouble = &trouble{fault: kube.Busy, problem: problem.New(problem.PruneFailed, "the API of its kind does not answer")}
	}
	return nil
}

var pruneActions = map[prune.Action]Action{
	prune.Hold: Held, prune.Retry: Errored, prune.Await: Deleting, prune.Forget: Released, prune.Unmark: Released,
}

// spare carries out any decision except Delete.
func (r *run) spare(ctx context.Context, it *item, decision prune.Decision) error {
	if decision.Action == prune.Unmark && r.DryRun == NoDryRun {
		err := r.client.Unmark(ctx, it.ref(), it.live, plan.BundleLabel, plan.OwnerAnnotation)
		if err := it.note(ctx, err); err != nil {
			return err
		}
		if troubled(it) {
			decision = prune.Failed(it.trouble.problem.Message)
		}
	}
	it.forgotten = decision.Action == prune.Forget || decision.Action == prune.Unmark
	r.report(it, pruneActions[decision.Action], decision.Reason)
	if decision.Code != "" {
		r.warn(problem.New(decision.Code, decision.Reason).About(it.entry.ID()).WithHint(decision.Hint))
	}
	return nil
}

// delete deletes the object as it was last seen. If the object has changed since, it decides again.
func (r *run) delete(ctx context.Context, it *item, g *guard) error {
	for try := 1; ; try++ {
		if decision := g.decide(ctx, it); decision.Action != prune.Delete {
			return r.spare(ctx, it, decision)
		}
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
		if err := r.observe(ctx, going); err != nil {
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
	if i := slices.IndexFunc(items, func(it *item) bool { return it.outcome.Action == Deleted }); i >= 0 {
		r.engine.noteDeletion(r.client, items[i].entry)
	}
	for _, it := range going {
		if err == nil {
			err = r.spare(ctx, it, prune.Pending(finalizersOf(it.live)))
		}
	}
	return err
}

func finalizersOf(live *kube.Live) []string {
	if live == nil {
		return nil
	}
	return live.Finalizers
}
