package apply

import (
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
	created       int
}

var ruleKinds = []string{"Namespace", "ResourceQuota", "LimitRange"}

func (r *run) changes() changes {
	c := changes{kinds: map[schema.GroupKind]bool{}}
	for _, it := range r.wanted {
		if it.intent == "" {
			continue
		}
		if it.object.Defines != nil {
			c.kinds[it.object.Defines.GroupKind] = true
		}
		if it.live == nil {
			c.created++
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
		return true
	case kube.Forbidden:
		return !c.rights
	case kube.Denied:
		// Admission often asks that something else exists first.
		return !c.rules && othersCreated == 0
	default:
		return false
	}
}

// preflight dry-runs the writes of an update.
func (r *run) preflight(ctx context.Context) error {
	if r.Mode != Update {
		return nil
	}
	coming := r.changes()
	checked := filter(r.wanted, func(it *item) bool {
		return needsWrite(it) && !coming.kinds[it.ref().GroupKind()] && (it.live == nil || !it.live.Terminating)
	})
	err := inParallel(ctx, checked, func(ctx context.Context, it *item) error {
		_, _, err := r.client.DryRun(ctx, it.ref(), it.object.Body)
		if err := it.note(ctx, err); err != nil {
			return err
		}
		if troubled(it) && !coming.certain(it) {
			it.trouble = nil
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.stop(Invalid, checked)
}
