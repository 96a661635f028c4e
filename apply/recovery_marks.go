package apply

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/installhook"
)

// An object's mark is tender's bundle label and owner annotation. After the inventory is lost, the marks are the only
// record. So they must also be right on the objects that a sync does not apply, such as finished hooks.

// findLeftovers rebuilds the inventory from the marks, if the inventory is incomplete or if a wanted object has the
// owner's mark and no entry. The objects that it finds are reported, and are not deleted unless a person asks.
func (r *recovery) findLeftovers(ctx context.Context) error {
	isUnrecorded := func(it *item) bool { return it.live != nil && it.isUnrecorded && r.call.owns(it) }
	unrecorded := filter(r.set.wanted, isUnrecorded)
	if !r.set.isIncomplete && len(unrecorded) == 0 {
		return nil
	}
	for _, it := range unrecorded {
		it.entry.New = false
		it.entry.Found = true
	}

	// Both are needed: two API groups may serve one object, and an entry may have no UID yet.
	knownUIDs := map[string]bool{}
	knownIDs := map[kube.ID]bool{}
	namespaces := map[string]bool{r.call.Namespace: true}
	for _, it := range r.set.all() {
		knownIDs[it.ref().ID] = true
		knownUIDs[it.entry.UID] = true
		namespaces[it.entry.Namespace] = true
		if it.live != nil {
			knownUIDs[it.live.UID] = true
		}
	}
	delete(namespaces, "")

	var mu sync.Mutex
	list := func(ctx context.Context, kind kube.Ref) error {
		return r.call.client.List(ctx, kind, r.call.owner.Selector(), kube.MetadataOnly, func(live *kube.Live) {
			mu.Lock()
			defer mu.Unlock()
			ref := kind
			ref.Namespace = live.ID.Namespace
			ref.Name = live.ID.Name
			if !knownUIDs[live.UID] && !knownIDs[ref.ID] && plan.Marked(live, r.call.owner.String()) {
				knownUIDs[live.UID] = true
				r.addLeftover(ref, live)
			}
		})
	}
	isComplete, err := listAllKinds(ctx, r.reader.catalog, slices.Collect(maps.Keys(namespaces)), list)
	r.set.isIncomplete = !isComplete || len(r.reader.catalog.Silent) > 0
	slices.SortFunc(r.set.stale, byID)
	return err
}

func (r *recovery) addLeftover(ref kube.Ref, live *kube.Live) {
	it := &item{entry: entryFor(ref)}
	it.entry.UID = live.UID
	it.entry.Owner = r.call.owner.String()
	if plan.IsHook(live) {
		it.entry.Hook = true
		r.set.oldHooks = append(r.set.oldHooks, it)
		return
	}
	it.entry.Stale = true
	it.entry.Found = true
	r.set.stale = append(r.set.stale, it)
}

// findMovedHooks puts on record the hooks that do not run in this sync, and that still have the mark of a bundle
// whose objects this sync takes over, as it does after a rename.
func (r *recovery) findMovedHooks(ctx context.Context) error {
	owner := r.call.owner
	formerBundles := map[string]bool{}
	for _, it := range r.set.wanted {
		if it.planned == Adopted && owner.MarkedBy(it.live) != "" {
			formerBundles[owner.MarkedBy(it.live)] = true
		}
	}
	if len(formerBundles) == 0 || r.call.Peers == nil {
		return nil
	}
	hooks := r.unrecordedDormantHooks()
	if err := r.reader.readLive(ctx, hooks); err != nil {
		return err
	}
	for _, it := range hooks {
		if it.live == nil || !plan.IsHook(it.live) {
			continue
		}
		former := owner.MarkedBy(it.live)
		if formerBundles[former] && r.call.Peers.Claim(ctx, former, it.entry.ID()) == Unclaimed {
			it.entry.UID = it.live.UID
			it.entry.Owner = it.live.Annotations[plan.OwnerAnnotation]
			r.set.oldHooks = append(r.set.oldHooks, it)
		}
	}
	return r.recorder.fail(Transient, filter(hooks, hasRetryableError))
}

func (r *recovery) unrecordedDormantHooks() []*item {
	var hooks []*item
	for _, o := range r.set.dormantHooks {
		isSame := func(it *item) bool { return it.ref().ID == o.ID }
		if o.Name == "" || o.Resource == "" || slices.ContainsFunc(slices.Concat(r.set.all(), hooks), isSame) {
			continue
		}
		it := &item{entry: entryFor(o.Ref)}
		it.entry.Hook = true
		hooks = append(hooks, it)
	}
	return hooks
}

// updateMarks is for after a sync has succeeded. If the server refuses a write, the next sync tries again.
func (r *recovery) updateMarks(ctx context.Context) error {
	if r.call.isDryRun() {
		return nil
	}
	return inParallel(ctx, filter(r.set.all(), r.mayNeedMarks), func(ctx context.Context, it *item) error {
		return stopIfDown(ctx, r.updateMarksOf(ctx, it))
	})
}

func (r *recovery) mayNeedMarks(it *item) bool {
	if it.isForgotten || it.isUnresolved {
		return false
	}
	hasOldMark := it.entry.Owner != "" && it.entry.Owner != r.call.owner.String()
	mayHaveFailed := it.entry.Hook && isTask(it) && (!it.entry.Done || showsUnfinishedInstall(it.live))
	return hasOldMark || mayHaveFailed
}

func (r *recovery) updateMarksOf(ctx context.Context, it *item) error {
	owner := r.call.owner
	live, err := r.call.client.Get(ctx, it.ref(), kube.WithHealth)
	if live == nil || !r.call.owns(&item{entry: it.entry, live: live}) || plan.Ignored(live) {
		return err
	}
	annotations := map[string]string{}
	if !plan.Marked(live, owner.String()) {
		annotations[plan.OwnerAnnotation] = owner.String()
	}
	isReleaseInPlace := r.call.Mode.isNewRevision() || r.call.Previous != ""
	if isReleaseInPlace && showsUnfinishedInstall(live) {
		annotations[installhook.SupersededAnnotation] = "true"
	}
	if len(annotations) > 0 {
		labels := map[string]string{plan.BundleLabel: owner.Bundle}
		if err := r.call.client.Mark(ctx, it.ref(), live, labels, annotations); err != nil {
			return err
		}
	}
	it.entry.Owner = owner.String()
	if it.entry.Hook && hasSucceeded(live) {
		it.entry.Done = true // No later sync needs to read this hook again.
	}
	return nil
}
