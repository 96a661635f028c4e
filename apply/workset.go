package apply

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/plan"
)

// workset is the objects of one call, and what the call has learned about their inventory. It makes no request.
type workset struct {
	// wanted are the ordinary objects of the manifests. stale are the recorded ordinary objects that are not wanted.
	wanted, stale []*item
	// hooks are to run in this sync. oldHooks are the other hooks in the inventory.
	hooks, oldHooks []*item
	// dormantHooks are the hooks of the manifests that do not run in this sync.
	dormantHooks []*plan.Object
	// untouched has the rest of the inventory, when the call is about a few objects only.
	untouched []Entry

	// runID tells the hooks of this sync from those of other syncs. receipt is Checkpoint.Receipt.
	runID, receipt string

	// isIncomplete says that the inventory may lack entries.
	isIncomplete bool
	// isOvertaken says that the cluster has had a later release than the inventory records.
	isOvertaken bool
	// isRestored says that the cluster has lost writes that the inventory records.
	isRestored bool
	// needsNamespace says that Request.CreateNamespace has a Namespace to create.
	needsNamespace bool
	// hasVerdicts is set once the health of every wanted item is known.
	hasVerdicts bool
}

// worksetOf sorts the entries of the request's inventory as the last sync left them.
func worksetOf(c *call) *workset {
	s := &workset{isIncomplete: c.Incomplete}
	for _, entry := range c.Inventory {
		it := &item{entry: entry, hasNoSecrets: len(c.Secrets) == 0}
		switch {
		case entry.Hook:
			s.oldHooks = append(s.oldHooks, it)
		case entry.Stale:
			s.stale = append(s.stale, it)
		default:
			s.wanted = append(s.wanted, it)
		}
	}
	return s
}

func (s *workset) all() []*item { return slices.Concat(s.wanted, s.hooks, s.stale, s.oldHooks) }

func (s *workset) wantedAndHooks() []*item { return slices.Concat(s.wanted, s.hooks) }

// step is the objects that have one position in the order, and so are applied together.
type step struct {
	plan.Position
	ordinary []*item
	hooks    []hookInPhase
	// twinned are the ordinary items of a later step whose twins run in this step.
	twinned []*item
}

// hookInPhase is a hook in one of its phases.
type hookInPhase struct {
	item   *item
	object *plan.Object
}

// steps returns, in order, the steps of the hook phases from first to last.
func (s *workset) steps(first, last plan.Phase) []*step {
	byPosition := map[plan.Position]*step{}
	stepAt := func(position plan.Position) *step {
		if byPosition[position] == nil {
			byPosition[position] = &step{Position: position}
		}
		return byPosition[position]
	}
	for _, it := range s.wanted {
		at := stepAt(it.object.Position)
		at.ordinary = append(at.ordinary, it)
	}
	for _, it := range filter(s.wanted, s.hasTwinDue) {
		at := stepAt(it.object.Twin.Position)
		at.twinned = append(at.twinned, it)
	}
	for _, it := range s.hooks {
		for _, object := range it.hookPhases {
			at := stepAt(object.Position)
			at.hooks = append(at.hooks, hookInPhase{item: it, object: object})
		}
	}
	steps := slices.SortedFunc(maps.Values(byPosition), func(a, b *step) int { return a.Compare(b.Position) })
	return filter(steps, func(at *step) bool { return at.Phase >= first && at.Phase <= last })
}

// mayWait reports whether the call may wait for any object to be healthy.
func (s *workset) mayWait(c *call) bool {
	switch {
	case c.isDryRun(), c.Mode == Repair:
		return false
	case c.Mode == Rollback:
		// The objects of a failed sync can be deleted at once. Those of a good sync may be the only ones that work.
		isFromGoodSync := func(it *item) bool { return !it.entry.New && it.entry.RunningCount == 0 }
		return slices.ContainsFunc(s.hooks, hasPostSync) || (c.Wait && slices.ContainsFunc(s.stale, isFromGoodSync))
	default:
		return c.Wait || len(s.hooks) > 0 || len(s.steps(plan.PreSync, plan.Sync)) > 1
	}
}

// hasTwinDue reports whether a hook with the item's name must still run in this sync.
func (s *workset) hasTwinDue(it *item) bool {
	hasPassed := it.entry.Run == s.runID && !it.entry.isHookPending()
	return it.object.Twin != nil && !hasPassed && it.skipReason == "" && isResolved(it) && !hasError(it)
}

// crdsOf returns the bundle's existing CRDs for the kinds of some items, by kind.
func (s *workset) crdsOf(items []*item) map[schema.GroupKind]*item {
	crds := map[schema.GroupKind]*item{}
	for _, crd := range s.wantedAndHooks() {
		defines := crd.object.Defines
		isInstance := func(it *item) bool { return it.ref().GroupKind() == defines.GroupKind }
		if defines != nil && crd.live != nil && slices.ContainsFunc(items, isInstance) {
			crds[defines.GroupKind] = crd
		}
	}
	return crds
}

// withdrawUntriedWrites restores the entries whose write was announced and never tried.
func (s *workset) withdrawUntriedWrites() {
	for _, it := range s.wanted {
		it.entry = it.entryAsWritten()
	}
}

// markSucceeded clears the fields of the entries that last only until a sync has succeeded.
func (s *workset) markSucceeded(c *call) {
	// MaxPrune is a share of the objects that ran before. Counting this sync's new objects, here or in a later
	// repair, would let a revision that renames everything pass the limit.
	ranBefore := func(it *item) bool { return !it.entry.New }
	runningCount := len(filter(slices.Concat(s.wanted, s.stale), ranBefore))
	for _, it := range s.all() {
		entry := &it.entry
		entry.Unproven = false
		entry.WasUnhealthy = false
		entry.Replicas = 0
		if entry.Stale {
			entry.RunningCount = cmp.Or(entry.RunningCount, max(runningCount, 1))
			// With pruning off the object stays, and a later rollback must not delete it as a failed sync's object.
			entry.New = entry.New && (c.Prune || c.Mode == Rollback)
			continue
		}
		entry.New = false
		entry.Adopted = false
		entry.Found = false
		entry.RunningCount = 0
		entry.DroppedLocally = false
	}
}

// markAllStale makes every object of the inventory, hooks too, one to prune.
func (s *workset) markAllStale() {
	s.stale = slices.Concat(s.stale, s.wanted, s.oldHooks)
	s.wanted = nil
	s.oldHooks = nil
	for _, it := range s.stale {
		it.entry.Stale = true
		it.entry.Hook = false
	}
}
