package apply

import (
	"fmt"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/problem"
)

// fate is what becomes of a stale object, and what people are told.
type fate struct {
	kind   fateKind
	action Action
	reason string
	// code, if set, makes it a warning.
	code, hint string
}

type fateKind int

const (
	keep   fateKind = iota // it stays, in the cluster and in the inventory
	forget                 // it leaves the inventory, untouched
	unmark                 // it leaves the inventory, and loses our marks
	remove                 // it is deleted
)

// guards decide, with no I/O, whether a stale object may be deleted.
type guards struct {
	*run
	applied map[string]bool // UIDs of the wanted objects
	// holding has the Namespaces and CRDs that wanted objects depend on.
	holding map[kube.ID]bool
}

func (r *run) newGuards() *guards {
	g := &guards{run: r, applied: map[string]bool{}, holding: map[kube.ID]bool{}}
	for _, it := range r.wanted {
		g.applied[it.entry.UID] = true
		g.hold(it)
	}
	// What is spared must not go down with its Namespace or CRD either.
	for _, it := range r.stale {
		if it.live == nil {
			continue
		}
		if protection, _ := plan.Protect(it.live); protection != plan.Unprotected {
			g.hold(it)
		}
	}
	return g
}

func (g *guards) hold(it *item) {
	g.holding[kube.NamespaceRef(it.entry.Namespace).ID] = true
	g.holding[it.ref().DefinitionRef().ID] = true
}

func (g *guards) judge(it *item) fate {
	live := it.live
	switch {
	case troubled(it):
		return failedFate(it)
	case live == nil:
		return fate{kind: forget, action: Released, reason: "it was already gone"}
	case it.entry.UID != "" && live.UID != it.entry.UID:
		return fate{kind: forget, action: Released, reason: "somebody has made another object of that name"}
	case !g.ours(it):
		return fate{kind: forget, action: Released, reason: "it no longer bears this bundle's mark"}
	case g.applied[live.UID]:
		return fate{kind: forget, action: Released, reason: "it is wanted under another API group"}
	case live.Terminating:
		return pendingFate(live)
	case !g.Prune:
		return fate{kind: keep, action: Held, reason: "pruning is off"}
	}
	protection, why := plan.Protect(live)
	switch {
	case protection == plan.Abandon:
		return fate{kind: unmark, action: Released, reason: why}
	case g.holding[live.ID]:
		return heldFate("objects of the bundle still depend on it", "put it back in the bundle")
	case protection == plan.Never:
		return heldFate(why, "remove that label or annotation to have it deleted")
	case protection == plan.Confirm:
		return heldFate(why, "annotate it with tender/prune=enabled to have it deleted, or tender/prune=disabled to keep it")
	default:
		return fate{kind: remove}
	}
}

func heldFate(why, hint string) fate {
	return fate{kind: keep, action: Held, reason: "not deleted: " + why, code: problem.PruneHeld, hint: hint}
}

func pendingFate(live *kube.Live) fate {
	return fate{kind: keep, action: Deleting, reason: "it was deleted, and has not gone yet", code: problem.PrunePending, hint: finalizerHint(live)}
}

func failedFate(it *item) fate {
	return fate{kind: keep, action: Errored, reason: "not deleted: " + it.trouble.problem.Message, code: problem.PruneFailed}
}

// holdMassPrune holds all of doomed if they exceed MaxPrune.
func (r *run) holdMassPrune(doomed []*item) bool {
	// The share is of what ran before. Counting this sync's new objects, now or on
	// a later pass, would let a revision that renames everything through.
	among := len(r.stale) + len(filter(r.wanted, func(it *item) bool { return !it.entry.New }))
	for _, it := range doomed {
		if it.entry.HeldAmong > 0 {
			among = min(among, it.entry.HeldAmong)
		}
	}
	if !r.MaxPrune.exceeded(len(doomed), among) {
		return false
	}
	for _, it := range doomed {
		it.entry.HeldAmong = among
		r.report(it, Held, "not deleted: above maxPrune")
	}
	r.warn(problem.New(problem.PruneHeld, fmt.Sprintf("%d objects were not deleted, since that is above maxPrune (%s)", len(doomed), r.MaxPrune)).
		WithHint("if that is meant, push with --allow-mass-prune, or raise maxPrune"))
	return true
}
