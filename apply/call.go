package apply

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/fieldpath"
)

// call is the options and the clients of one call to the Engine. It does not change after newCall, and it knows
// neither the call's items nor its phases. Its methods say what the options mean for one item.
type call struct {
	Request
	owner plan.Owner
	conn  *connection
	// client acts as the request's user, and root as the Engine's own user.
	client, root *kube.Client
}

func newCall(conn *connection, req Request) (*call, error) {
	if err := req.validate(); err != nil {
		return nil, err
	}
	client := *conn.client
	client.User = req.As
	for _, check := range req.HealthChecks {
		client.Rules = append(client.Rules, health.Rule(check))
	}
	return &call{
		Request: req.withDefaults(),
		owner:   plan.Owner(req.Owner),
		conn:    conn,
		client:  &client,
		root:    conn.client,
	}, nil
}

func (c *call) isDryRun() bool { return c.DryRun != NoDryRun }

// cascades reports whether a prune deletes an object's dependents too.
func (c *call) cascades() bool { return c.PrunePropagation != metav1.DeletePropagationOrphan }

// owns reports whether the item's live object, which must exist, has the owner's mark. The mark in the entry counts
// too if the UID is the same, because the site may have been renamed since the last apply.
func (c *call) owns(it *item) bool {
	if plan.Marked(it.live, c.owner.String()) {
		return true
	}
	return it.live.UID == it.entry.UID && plan.Marked(it.live, it.entry.Owner)
}

// ignoredFields returns the item's fields that IgnoreFields leaves to other managers.
func (c *call) ignoredFields(it *item) plan.IgnoredFields {
	var ignored plan.IgnoredFields
	for _, rule := range c.IgnoreFields {
		if !rule.matches(it.entry.ID()) {
			continue
		}
		for _, text := range rule.Paths {
			path, _ := fieldpath.Parse(text) // newCall has validated the paths.
			if plan.IsSecret(it.ref().ID) && path[0].Key == "stringData" {
				path[0].Key = "data" // A Secret's stringData is sent as data.
			}
			ignored = append(ignored, path)
		}
	}
	return ignored
}

// manualEdits returns the rule for which of the fields that a person added to the item may stay.
func (c *call) manualEdits(it *item) plan.ManualEdits {
	return plan.ManualEdits{Object: it.ref().ID, Ignored: c.ignoredFields(it), Tolerated: it.entry.ManualFields}
}

// hasManualEdits reports whether live has fields that a person added, and that should be removed.
func (c *call) hasManualEdits(it *item, live *kube.Live) bool {
	merges := plan.Merges(live) || (it.object != nil && it.object.Merge)
	return len(live.ManualFields) > 0 && !merges && len(c.manualEdits(it).Unwanted(live)) > 0
}

// matchesEntry reports whether live is as the last apply left it, with no sign of drift.
func (c *call) matchesEntry(it *item, live *kube.Live) bool {
	entry := it.entry
	if live == nil || live.Terminating || entry.Content == "" {
		return false
	}
	return live.UID == entry.UID &&
		live.Fields == entry.Fields &&
		live.Generation == entry.Generation &&
		plan.Marked(live, entry.Owner) &&
		!c.hasManualEdits(it, live) &&
		(!live.HidesChanges() || live.ResourceVersion == entry.ResourceVersion)
}

// mayRecreate reports whether the item may be deleted to be created again. That needs the force annotation, and an
// object that holds data also needs tender/prune: enabled.
func (c *call) mayRecreate(it *item) bool {
	if it.live == nil || !c.owns(it) {
		return false
	}
	if !it.object.Force && !plan.Forced(it.live) {
		return mayRecreateForTwin(it)
	}
	return isUnprotected(it.live) || !plan.IsPrecious(it.ref().ID)
}

// hasHealth reports whether a wait must watch the item. That includes a Service with no address yet, so that the
// warning about the address is current when the wait ends.
func (c *call) hasHealth(it *item) bool {
	lacksAddress := it.live != nil && it.live.Health.Cause == health.NoAddress
	return isResolved(it) && (lacksAddress || c.client.Rules.CanBlock(it.ref().GroupKind()))
}

// mayTurnUnhealthy reports whether the item is new or changed, and could become unhealthy soon.
func (c *call) mayTurnUnhealthy(it *item) bool {
	return it.entry.Unproven &&
		c.client.Rules.CanRelapse(it.ref().GroupKind()) &&
		it.live != nil &&
		!hasNoController(it) &&
		!plan.IgnoresHealth(it.live)
}

// fitPayload returns what to send for the item, fitted to the live object. It refuses a change that the server would
// accept without making it. With isGuarded, the apply conflicts if the object changes after it was read here.
func (c *call) fitPayload(ctx context.Context, it *item, isGuarded bool) (kube.Payload, error) {
	needsLive := it.object.MayBeFilled() ||
		len(c.ignoredFields(it)) > 0 ||
		(hasNewContent(it) && it.object.HasDerivedDefaults())
	if it.live == nil || !needsLive || (it.object.Hook != nil && it.object.IsTask()) {
		it.entry.GrownTo = ""
		return it.payload(), nil
	}
	current, err := c.client.Read(ctx, it.ref())
	if current == nil {
		return it.payload(), err
	}
	fitted := c.fitPayloadTo(it, current, isGuarded)
	// Manifests that have run before must apply again, even if an earlier version of tender has left a field stuck.
	isFromLostInventory := it.isUnrecorded && c.owns(it)
	isFirstApply := c.Mode.isNewRevision() && !isFromLostInventory
	if fitted.StuckField != "" && (isFirstApply || it.entry.Recreated) {
		return fitted.Payload, kube.StuckField(fitted.StuckField)
	}
	return fitted.Payload, nil
}

// fitPayloadTo is fitPayload for a caller that has read the live object. current is nil if there is none.
func (c *call) fitPayloadTo(it *item, current []byte, isGuarded bool) plan.Fitted {
	options := plan.FitOptions{
		Current:    current,
		ListBlanks: lastListBlanks(it),
		IsNew:      hasNewContent(it),
		IsGuarded:  isGuarded,
	}
	if it.object.Hook == nil || it.twinOf != nil {
		options.Ignored = c.ignoredFields(it)
	}
	fitted := it.object.Fit(it.payload(), options)
	it.entry.GrownTo = fitted.Size
	return fitted
}

// lastListBlanks returns the list blanks of the manifest that was applied last.
func lastListBlanks(it *item) string {
	if it.entry.Owner == "" {
		return it.object.ListBlanks // With no record, keeping a value is safer than erasing it.
	}
	return it.entry.Blanks
}
