package apply

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// item is one object during one call. Only one goroutine uses an item at a time.
type item struct {
	entry Entry
	// object is the parsed manifest. It is nil for an item that is only in the inventory.
	// For a hook, object is the one for the current phase, and hookPhases has one for each phase.
	object     *plan.Object
	hookPhases []*plan.Object
	// twinOf is set on a hook that has the name of an ordinary item. Only the ordinary item is in the inventory.
	twinOf *item
	// cleanedUID is the UID of the hook whose delete policy has run. That hook may disappear at any moment, and
	// another apply would create it again.
	cleanedUID string
	// isUnrecorded says that the request's inventory has no entry for the item.
	isUnrecorded bool
	// isUnresolved is set while the cluster does not serve the item's kind.
	isUnresolved bool
	// hasNoSecrets is set for an item with no object, if its bundle is known to have had no decrypted value.
	hasNoSecrets bool

	// live is the object as last seen, or nil.
	live *kube.Live
	// diagnosis is what pods, nodes or a storage class add to the health of live.
	diagnosis *diagnosis

	// planned is the write that the item needs. It is empty if the item needs none.
	planned Action
	// skipReason says why the item is not written.
	skipReason string
	// isPaused marks a change that is skipped because somebody has turned off reconciling on the live object.
	isPaused bool
	// hasReportedDrift marks drift that is reported and not repaired.
	hasReportedDrift bool
	// driftManager names the field managers that caused drift.
	driftManager string

	// entryBeforeWrite is the entry as it was before a write was announced. It is nil once the write has been tried.
	entryBeforeWrite *Entry
	// entryBeforeRepair is the entry as Engine.Repair got it.
	entryBeforeRepair *Entry
	// replacedJSON is the object that was deleted to be created again, if others may have filled its blanks.
	replacedJSON []byte
	// isRemovingManualEdits is set while tender owns fields that a person added, so that an apply removes them.
	isRemovingManualEdits bool

	// err is why the last step failed for the item.
	err *itemError
	// isForgotten leaves the item out of the inventory.
	isForgotten bool
	outcome     Outcome
}

func (it *item) ref() kube.Ref { return it.entry.ref() }

// setLive also records how a Job with a time to live has ended, because that Job will delete itself.
func (it *item) setLive(live *kube.Live) {
	it.live = live
	it.diagnosis = nil
	if live != nil && it.entry.RunOnce && live.UID == it.entry.UID && live.Health.Ended {
		it.entry.Done = live.Health.State == health.Healthy
		it.entry.Failed = live.Health.State != health.Healthy
	}
}

// refresh reads the live object again. It returns an error only if the API server is down.
func (it *item) refresh(ctx context.Context, client *kube.Client) error {
	live, err := client.Get(ctx, it.ref(), kube.WithHealth)
	it.setLive(live)
	return it.setError(ctx, err)
}

// deleteAndWait deletes the live object as it was last seen, so that another object can take its name.
func (it *item) deleteAndWait(ctx context.Context, client *kube.Client) error {
	uid := it.live.UID
	err := deleteByUID(ctx, client, it.ref(), uid)
	if fault := kube.Classify(err); fault != kube.None && fault != kube.Absent {
		return err
	}
	return pollUntil(ctx, replaceTimeout, func() (bool, error) {
		live, err := client.Get(ctx, it.ref(), kube.WithHealth)
		if err == nil {
			it.setLive(live)
		}
		return live == nil || live.UID != uid, err
	})
}

// replaceTimeout bounds the wait for a deleted object that is in the way of its successor.
const replaceTimeout = 30 * time.Second

func deleteByUID(ctx context.Context, client *kube.Client, ref kube.Ref, uid string) error {
	return client.Delete(ctx, ref, &kube.Live{UID: uid}, metav1.DeletePropagationBackground)
}

// copyAddress copies into the entry where the server has the object, if the object's kind is known.
func (it *item) copyAddress() {
	if it.isUnresolved {
		return
	}
	it.entry.Namespace = it.object.Namespace
	it.entry.Version = it.object.Version
	it.entry.Resource = it.object.Resource
	it.entry.HasStatus = it.object.HasStatus
}

// recordApplied records live as the result of applying the entry's content.
func (it *item) recordApplied(live *kube.Live) {
	it.entry.UID = live.UID
	it.entry.Fields = live.Fields
	it.entry.Generation = live.Generation
	it.entry.AppliedAt = live.AppliedAt
	it.entry.ResourceVersion = live.ResourceVersion
}

// entryAsWritten returns the entry without the announcement of a write that has not been tried yet.
func (it *item) entryAsWritten() Entry {
	entry := it.entry
	if it.entryBeforeWrite != nil {
		entry.Content = it.entryBeforeWrite.Content
		entry.UID = it.entryBeforeWrite.UID
	}
	return entry
}

// payload is what to send. A hook gets its time to live only after its result has been read, because the hook could
// otherwise be gone before that.
func (it *item) payload() kube.Payload {
	switch {
	case it.object.Hook != nil && it.object.RunOnce:
		return it.object.Without("ttlSecondsAfterFinished")
	case it.object.HasReplicas && !it.sendsReplicas():
		return it.object.Without("replicas")
	default:
		return it.object.Payload()
	}
}

func (it *item) sendsReplicas() bool {
	return it.object.HasReplicas && (!it.entry.Autoscaled || it.live == nil)
}

// mayTakeOverFrom reports whether one of the managers owns fields that the manifest does not mean to share.
func (it *item) mayTakeOverFrom(managers []string) bool {
	isListed := func(manager string) bool { return slices.Contains(managers, manager) }
	return !it.object.Merge && it.live != nil && slices.ContainsFunc(it.live.Managers, isListed)
}

// takeOver moves the fields of the tools that managed the object before to tender.
func (it *item) takeOver(ctx context.Context, client *kube.Client) error {
	isFilled := it.object.KeepsFilled()
	return client.Ownership().TakeOver(ctx, it.ref(), plan.FormerManagers, func(path kube.FieldPath) bool {
		// Flux applies an empty metadata to a Job's pod template. To remove it would remove
		// the labels that the API server has put there, and those cannot change.
		isPodMetadata := slices.Equal(path, kube.FieldPath{"f:spec", "f:template", "f:metadata"})
		return isFilled(path) || (isPodMetadata && it.object.IsTask())
	})
}

// isExpiredJob reports whether the item is a Job that was created and has deleted itself.
func (it *item) isExpiredJob() bool {
	return it.entry.RunOnce && it.entry.UID != "" && (it.live == nil || it.live.Terminating)
}

// judgesRevision reports whether the item's health decides if the revision is good.
func (it *item) judgesRevision() bool { return it.entry.Unproven || it.entry.Hook }

// writtenAt is when an unfinished sync wrote the item, by the server's clock, or zero.
func (it *item) writtenAt() int64 {
	if it.live == nil || !it.judgesRevision() {
		return 0
	}
	return it.live.AppliedAt
}

// redactWarnings replaces, in place, the server's warnings that may quote a secret.
func (it *item) redactWarnings(warnings []string) []string {
	for i, warning := range warnings {
		warnings[i] = it.object.ExplainWarning(warning)
	}
	return warnings
}

func byID(a, b *item) int { return compareIDs(a.entry.ID(), b.entry.ID()) }

func isResolved(it *item) bool    { return !it.isUnresolved }
func isInInventory(it *item) bool { return !it.isForgotten }
func needsWrite(it *item) bool    { return it.planned != "" && it.err == nil }
func hasNewContent(it *item) bool { return it.planned != "" && it.planned != Repaired }
func isTask(it *item) bool        { return plan.IsTask(it.ref().ID) }
func isNamespace(it *item) bool   { return it.ref().ID == kube.NamespaceRef(it.entry.Name).ID }

// isRunning reports whether the item is a Job or a Pod that has been created and has not ended.
func isRunning(it *item) bool {
	live := it.live
	if live == nil || (it.entry.UID != "" && it.entry.UID != live.UID) {
		return false
	}
	return live.Health.Task && !live.Health.Ended && !live.Terminating
}

func isUnprotected(live *kube.Live) bool {
	protection, _ := plan.Protect(live, false)
	return protection == plan.Unprotected
}
