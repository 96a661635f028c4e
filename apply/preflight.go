package apply

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// preflight dry-runs the writes of an update, so that a revision that the server would refuse writes nothing.
type preflight struct {
	call     *call
	set      *workset
	recorder *recorder
	remedies *remedyFinder
}

func (p *preflight) run(ctx context.Context) error {
	if p.call.DryRun == ClientDryRun || (p.call.Mode != Update && p.call.DryRun != ServerDryRun) {
		return nil
	}
	pending := pendingChangesOf(p.set)
	canBeChecked := func(it *item) bool {
		return isResolved(it) && !pending.kinds[it.ref().GroupKind()] && (it.live == nil || !it.live.Terminating)
	}
	items := filter(slices.Concat(filter(p.set.wanted, needsWrite), p.set.hooks), canBeChecked)
	err := inParallel(ctx, items, func(ctx context.Context, it *item) error {
		refusal := p.dryRun(ctx, it)
		if err := it.setError(ctx, refusal); err != nil {
			return err
		}
		// A try-later error stays, so that an update that would have to wait halfway waits before its first write.
		if hasError(it) && !pending.cannotFix(it) && !kube.IsTryLater(refusal) {
			it.err = nil
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.recorder.fail(Invalid, items)
}

// dryRun returns the server's refusal of the item's write, unless that refusal has a remedy.
func (p *preflight) dryRun(ctx context.Context, it *item) error {
	client := p.call.client
	hasTwinDue := p.set.hasTwinDue(it)
	if hasTwinDue {
		twin := it.object.Twin.Unclaimed(it.object.Twin.Claims)
		if err := client.ProveCreate(ctx, twin); err != nil {
			return err
		}
	}
	isTwinnedTask := it.object.IsTask() && (hasTwinDue || isLeftByTwin(it))
	if (it.object.Hook != nil || isTwinnedTask) && it.live != nil {
		return client.ProveCreate(ctx, it.payload()) // The live object is deleted before this write.
	}

	var warnings []string
	payload, refusal := p.call.fitPayload(ctx, it, false)
	if refusal == nil {
		_, warnings, refusal = client.DryRun(ctx, payload)
	}
	if p.call.isDryRun() {
		it.outcome.Warnings = it.redactWarnings(warnings)
	}
	if refusal == nil {
		return nil
	}
	fix, err := p.remedies.find(ctx, it, refusal)
	if err != nil {
		return err
	}
	if p.call.isDryRun() {
		it.planned = cmp.Or(fix.action, it.planned)
	}
	return nil
}

// pendingChanges is the changes of a sync that can alter the server's answers to the sync's other writes.
type pendingChanges struct {
	// kinds has the kinds whose CRDs change.
	kinds map[schema.GroupKind]bool
	// changesRBAC is for roles and bindings, and changesAdmission for webhooks, policies, quotas and Namespaces.
	changesRBAC, changesAdmission bool
	// created counts the new objects, and services the existing Services that change.
	created, services int
}

// admissionKinds are the core kinds that admission reads.
var admissionKinds = []string{"Namespace", "ResourceQuota", "LimitRange"}

func pendingChangesOf(set *workset) pendingChanges {
	c := pendingChanges{kinds: map[schema.GroupKind]bool{}}
	for _, it := range set.wantedAndHooks() {
		if it.planned == "" && it.object.Hook == nil {
			continue
		}
		if it.object.Defines != nil {
			c.kinds[it.object.Defines.GroupKind] = true
		}
		if it.live == nil {
			c.created++
		} else if it.entry.Kind == "Service" {
			c.services++
		}
		kind := it.ref().GroupKind()
		if kind.Group == rbacGroup {
			c.changesRBAC = true
		}
		if kind.Group == "admissionregistration.k8s.io" || slices.Contains(admissionKinds, kind.String()) {
			c.changesAdmission = true
		}
	}
	return c
}

// cannotFix reports whether the item's failed dry run would still fail after the rest of the sync.
// Only such a failure refuses a revision.
func (c pendingChanges) cannotFix(it *item) bool {
	othersCreated := c.created
	if it.live == nil {
		othersCreated--
	}
	switch it.err.fault {
	case kube.Invalid:
		return !c.mayFreePort(it)
	case kube.Forbidden:
		return !c.changesRBAC
	case kube.Denied:
		// Admission often requires that another object exists first.
		return !c.changesAdmission && othersCreated == 0
	default:
		return false
	}
}

// mayFixSoon reports whether the item's write may have failed only because another write has not taken effect yet.
func (c pendingChanges) mayFixSoon(it *item) bool {
	switch it.err.fault {
	case kube.Absent, kube.Denied:
		return true
	case kube.Forbidden:
		return c.changesRBAC
	case kube.Invalid:
		return c.kinds[it.ref().GroupKind()] || c.mayFreePort(it)
	default:
		return false
	}
}

// mayFreePort reports whether the item wants a port that another Service may be giving up.
func (c pendingChanges) mayFreePort(it *item) bool {
	otherServices := c.services
	if it.live != nil {
		otherServices--
	}
	return otherServices > 0 && it.err.isPortTaken
}
