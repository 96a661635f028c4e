package apply

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// changes is what a sync is about to alter that can alter the server's answers.
type changes struct {
	kinds map[schema.GroupKind]bool // by their CRDs
	// rights and rules say that RBAC, or admission and quotas, are changing.
	rights, rules bool
	// created counts new objects, and services the existing Services that change.
	created, services int
}

var ruleKinds = []string{"Namespace", "ResourceQuota", "LimitRange"}

func (r *run) changes() changes {
	c := changes{kinds: map[schema.GroupKind]bool{}}
	for _, it := range slices.Concat(r.wanted, r.hooks) {
		if it.intent == "" && it.object.Hook == nil {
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
		c.rights = c.rights || it.entry.Group == "rbac.authorization.k8s.io"
		c.rules = c.rules || it.entry.Group == "admissionregistration.k8s.io" || slices.Contains(ruleKinds, it.ref().GroupKind().String())
	}
	return c
}

// certain reports whether a failed dry run would still fail once the rest of the
// sync is in. Only that refuses a revision; "cannot tell yet" goes on.
func (c changes) certain(it *item) bool {
	othersCreated := c.created
	if it.live == nil {
		othersCreated--
	}
	switch it.trouble.fault {
	case kube.Invalid:
		return !c.mayFreePort(it)
	case kube.Forbidden:
		return !c.rights
	case kube.Denied:
		// Admission often asks that something else exists first.
		return !c.rules && othersCreated == 0
	default:
		return false
	}
}

// mayFreePort reports whether the item wants a port that another Service may be giving up.
func (c changes) mayFreePort(it *item) bool {
	others := c.services
	if it.live != nil {
		others--
	}
	return others > 0 && it.trouble.isPortTaken
}

// preflight dry-runs the writes of an update.
func (r *run) preflight(ctx context.Context) error {
	if r.DryRun == ClientDryRun || (r.Mode != Update && r.DryRun != ServerDryRun) {
		return nil
	}
	coming := r.changes()
	checked := filter(slices.Concat(filter(r.wanted, needsWrite), r.hooks), func(it *item) bool {
		return addressed(it) && !coming.kinds[it.ref().GroupKind()] && (it.live == nil || !it.live.Terminating)
	})
	err := inParallel(ctx, checked, func(ctx context.Context, it *item) error {
		objection := r.tryOut(ctx, it)
		if err := it.note(ctx, objection); err != nil {
			return err
		}
		// An update that would have to wait halfway waits before its first write.
		if troubled(it) && !coming.certain(it) && !kube.IsTryLater(objection) {
			it.trouble = nil
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.stop(Invalid, checked)
}

// tryOut returns what the server has against the item's write, unless that has a remedy.
func (r *run) tryOut(ctx context.Context, it *item) error {
	if r.hasTwinDue(it) {
		twin := it.object.Twin.Unclaimed(it.object.Twin.Claims)
		if err := r.client.ProveCreate(ctx, twin); err != nil {
			return err
		}
	}
	isTwinnedTask := it.object.IsTask() && (r.hasTwinDue(it) || it.isHookCopy())
	if (it.object.Hook != nil || isTwinnedTask) && it.live != nil {
		return r.client.ProveCreate(ctx, it.payload()) // the one before it is deleted first
	}
	var warnings []string
	payload, err := r.tailored(ctx, it, false)
	if err == nil {
		_, warnings, err = r.client.DryRun(ctx, payload)
	}
	if r.DryRun != NoDryRun {
		it.outcome.Warnings = it.masked(warnings)
	}
	if err == nil {
		return nil
	}
	fix, err := r.remedyFor(ctx, it, err)
	if err != nil {
		return err
	}
	if r.DryRun != NoDryRun {
		it.intent = cmp.Or(fix.action, it.intent)
	}
	return nil
}
