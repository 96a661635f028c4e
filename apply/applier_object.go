package apply

import (
	"cmp"
	"context"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

const (
	// maxRemedies is for an object that needs several remedies, one after the other.
	maxRemedies = 2
	// maxConflictTries bounds the race with a controller that keeps updating an object.
	maxConflictTries = 5
	// handBackTimeout bounds a write that gives fields back to their managers, which must not be cancelled.
	handBackTimeout = 5 * time.Second
)

// write applies one item, and records and reports the result. It returns an error only if the whole call must stop.
func (a *applier) write(ctx context.Context, it *item) error {
	it.entryBeforeWrite = nil
	// The server accepts an apply to a terminating object, and then deletes the object all the same.
	if it.live != nil && it.live.Terminating {
		if err := it.refresh(ctx, a.call.client); err != nil {
			return err
		}
		if hasError(it) || it.failIfTerminating() {
			return nil
		}
	}
	live, warnings, err := a.applyOverManualEdits(ctx, it)
	isRefusedRollback := a.call.Mode == Rollback && kube.Classify(err) == kube.Invalid
	if isRefusedRollback && it.live != nil && plan.IsPrecious(it.ref().ID) {
		return a.skipRollback(ctx, it)
	}
	if err := it.setError(ctx, err); err != nil || hasError(it) {
		return err
	}
	a.finishWrite(it, live, warnings)
	return nil
}

// finishWrite takes in the server's answer to the item's apply.
func (a *applier) finishWrite(it *item, live *kube.Live, warnings []string) {
	a.call.conn.cache.RecordWrite(a.call.client, a.call.owner.Site, it.ref(), live)
	var message string
	if it.planned == Repaired && it.live != nil && it.live.ResourceVersion == live.ResourceVersion {
		it.planned = Unchanged // The apply changed nothing, so there was no drift.
	} else if it.planned == Repaired {
		setDriftManager(it, live)
		message = driftMessage(it)
	}
	if live.UID != it.entry.UID {
		it.entry.Done = false
		it.entry.Failed = false
	}
	it.setLive(live)
	if it.failIfTerminating() {
		return
	}
	it.replacedJSON = nil
	a.recordWrite(it, live)
	warnings = append(warnings, it.redactWarnings(it.object.Warnings)...)
	a.recorder.report(it, it.planned, message, warnings...)
}

// recordWrite puts in the item's entry what has just been applied.
func (a *applier) recordWrite(it *item, live *kube.Live) {
	entry := &it.entry
	entry.Owner = a.call.owner.String()
	entry.Content = it.object.Content
	entry.Blanks = it.object.ListBlanks
	entry.Pinned = false
	if it.planned != Repaired && it.planned != Unchanged {
		entry.Recreated = it.planned == Recreated
	}
	if it.object.Hook == nil && it.object.Twin == nil && a.call.Mode != Repair {
		entry.clearHookRun() // The twin of an earlier revision may have left a record.
	}
	it.recordApplied(live)
}

// skipRollback gives up rolling back an object that holds data. A claim that has grown cannot shrink, and must not
// make the server refuse each later revision that still has the old size.
func (a *applier) skipRollback(ctx context.Context, it *item) error {
	if it.entry.Kind == "PersistentVolumeClaim" {
		err := a.call.client.Ownership().HandOverSize(ctx, it.ref())
		if err := stopIfUnanswered(ctx, "keep the size of "+it.entry.ID().String(), err); err != nil {
			return err
		}
	}
	reason := a.recorder.pin(it)
	a.recorder.report(it, Skipped, reason)
	return nil
}

// applyOverManualEdits is applyWithRemedies that also removes the fields that a person added.
// If the server refuses to remove them, they go back to their manager and are tolerated from then on.
func (a *applier) applyOverManualEdits(ctx context.Context, it *item) (*kube.Live, []string, error) {
	c := a.call
	// The fields that an object had before it was adopted, or before the inventory was lost, are not drift.
	isInherited := it.planned == Adopted || it.entry.Owner == ""
	mayRemoveEdits := it.live != nil && !isInherited && c.Drift == RepairDrift && it.object.Hook == nil
	removesEdits := mayRemoveEdits && c.hasManualEdits(it, it.live)
	var handBack func(context.Context) error
	if removesEdits {
		var err error
		handBack, err = c.client.Ownership().TakeOverManual(ctx, it.ref(), it.live, c.manualEdits(it).Keeps)
		if err != nil {
			return nil, nil, err
		}
	}

	it.isRemovingManualEdits = handBack != nil
	live, warnings, err := a.applyWithRemedies(ctx, it)
	it.isRemovingManualEdits = false
	warnings = it.redactWarnings(warnings)
	if err != nil && handBack != nil {
		live, warnings, err = a.applyKeepingManualEdits(ctx, it, handBack, err)
	}
	if err == nil && (removesEdits || isInherited || len(live.ManualFields) == 0) {
		it.entry.ManualFields = c.manualEdits(it).Tolerate(live)
	}
	return live, warnings, err
}

// applyKeepingManualEdits follows an apply that was to remove manual edits, and has failed with applyErr.
func (a *applier) applyKeepingManualEdits(
	ctx context.Context, it *item, handBack func(context.Context) error, applyErr error,
) (*kube.Live, []string, error) {
	// While tender owns the fields, every apply would try to remove them. So they go back even if ctx has ended.
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), handBackTimeout)
	defer cancel()
	if err := handBack(detached); err != nil {
		return nil, nil, applyErr
	}
	if fault := kube.Classify(applyErr); fault != kube.Invalid && fault != kube.Denied {
		return nil, nil, applyErr
	}
	const editsStay = "manually added fields were kept, because the API server refuses to remove them"
	live, warnings, err := a.applyWithRemedies(ctx, it)
	return live, append(it.redactWarnings(warnings), editsStay), err
}

func (a *applier) applyWithRemedies(ctx context.Context, it *item) (*kube.Live, []string, error) {
	if err := a.prepare(ctx, it); err != nil {
		return nil, nil, err
	}
	for remedies := 0; ; remedies++ {
		live, warnings, err := a.applyFitted(ctx, it)
		if err == nil && it.planned == Adopted && it.mayTakeOverFrom(plan.Creators) {
			// A field that tender shares with the object's creator would stay when a later revision drops it.
			err = a.call.client.Ownership().TakeOverShared(ctx, it.ref(), plan.Creators)
			if err == nil {
				return a.applyFitted(ctx, it)
			}
		}
		if err == nil || remedies == maxRemedies {
			return live, warnings, err
		}
		fix, err := a.remedies.find(ctx, it, err)
		if err != nil {
			return nil, nil, err
		}
		if err := fix.run(ctx); err != nil {
			return nil, nil, err
		}
		it.planned = cmp.Or(fix.action, it.planned)
	}
}

// applyFitted tries again when somebody has written between its read and its write.
func (a *applier) applyFitted(ctx context.Context, it *item) (*kube.Live, []string, error) {
	if it.live == nil && it.replacedJSON != nil {
		return a.createReplacement(ctx, it)
	}
	for try := 1; ; try++ {
		payload, err := a.call.fitPayload(ctx, it, true)
		if err != nil {
			return nil, nil, err
		}
		live, warnings, err := a.call.client.Apply(ctx, payload)
		if kube.Classify(err) != kube.Conflict || try == maxConflictTries {
			return live, warnings, err
		}
	}
}

// createReplacement creates an object again with the values that others had put in its blanks. They go in the first
// write, since they may be immutable. Then those fields go back to their managers, or the next apply would blank them.
func (a *applier) createReplacement(ctx context.Context, it *item) (*kube.Live, []string, error) {
	client := a.call.client
	payload, carried := it.object.Carry(it.payload(), it.replacedJSON, lastListBlanks(it))
	live, warnings, err := client.Apply(ctx, payload)
	if err != nil || len(carried) == 0 {
		return live, warnings, err
	}
	// A sync that is cancelled must not stop between the two writes.
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), handBackTimeout)
	defer cancel()
	if err := client.Ownership().HandBack(detached, it.ref(), it.replacedJSON, carried); err != nil {
		return nil, nil, err
	}
	current, err := client.Get(ctx, it.ref(), kube.WithHealth)
	return cmp.Or(current, live), warnings, err
}

// prepare makes the writes that must come before the item's apply, for the apply to do what the manifest means.
func (a *applier) prepare(ctx context.Context, it *item) error {
	client := a.call.client
	// An ordinary Job or Pod cannot run while the one that its twin has left exists.
	if isLeftByTwin(it) && it.object.IsTask() && a.call.owns(it) {
		if err := it.deleteAndWait(ctx, client); err != nil {
			return err
		}
	}
	if it.planned == Adopted && it.mayTakeOverFrom(plan.FormerManagers) {
		if err := it.takeOver(ctx, client); err != nil {
			return err
		}
		live, err := client.Get(ctx, it.ref(), kube.WithHealth)
		if err != nil {
			return err
		}
		it.setLive(live)
	}
	if it.object.ClaimsHostPort() && it.object.Hook == nil {
		if err := a.evictor.evictHostPortUsers(ctx, it); err != nil {
			return err
		}
	}
	return a.handOverReplicas(ctx, it)
}

// handOverReplicas keeps a workload at its size when tender stops sending replicas.
// A rollback gives the workload the size that it had before.
func (a *applier) handOverReplicas(ctx context.Context, it *item) error {
	live := it.live
	if live == nil || !live.OwnsReplicas || live.Replicas == nil || it.sendsReplicas() {
		return nil
	}
	if a.call.Mode == Rollback && it.entry.Replicas > 0 {
		return a.call.client.Ownership().HandOverReplicas(ctx, it.ref(), it.entry.Replicas, true)
	}
	return a.call.client.Ownership().HandOverReplicas(ctx, it.ref(), *live.Replicas, false)
}
