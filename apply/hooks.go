package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/problem"
)

// hookRunner prepares hooks for their write, records how they ended, and carries out their delete policies.
// The applier writes a hook and the waiter waits for it, as for any other object.
type hookRunner struct {
	call      *call
	set       *workset
	recorder  *recorder
	reader    *reader
	diagnoser *diagnoser
}

// checkNames refuses each hook whose name is taken, since to run the hook, the other object would have to be deleted.
func (h *hookRunner) checkNames(ctx context.Context) error {
	hooks := filter(h.set.hooks, isResolved)
	if err := h.reader.readForPlanning(ctx, hooks); err != nil {
		return err
	}
	for _, it := range hooks {
		h.checkName(ctx, it)
	}
	return nil
}

func (h *hookRunner) checkName(ctx context.Context, it *item) {
	if it.live == nil || h.call.owns(it) || h.mayReplaceForeignHook(ctx, it) {
		return
	}
	claimant := cmp.Or(plan.Claimant(it.live), "someone else")
	it.refuse(problem.OwnershipConflict, "a hook has the same name as an existing object that belongs to "+claimant,
		"rename the hook, or "+deleteHint(it.ref().ID)+
			"; to replace a hook that Helm or Argo CD left behind, set inventoryPolicy: adopt_all")
}

// mayReplaceForeignHook reports whether the item's live object is a hook that its owner has no more use for.
func (h *hookRunner) mayReplaceForeignHook(ctx context.Context, it *item) bool {
	if !plan.IsHook(it.live) {
		return false
	}
	if peer := h.call.owner.MarkedBy(it.live); peer != "" {
		return h.call.Peers != nil && h.call.Peers.Claim(ctx, peer, it.entry.ID()) == Unclaimed
	}
	// Helm and Argo CD leave their hooks behind, and replace them at the next run, as tender does.
	return h.call.Policy == AdoptAll && !isRunning(it)
}

func (h *hookRunner) mayRunHooks() bool {
	hasTwin := func(it *item) bool { return it.object.Twin != nil }
	return h.call.Mode.isNewRevision() || len(h.set.hooks) > 0 || slices.ContainsFunc(h.set.wanted, hasTwin)
}

// forgetEarlierRuns forgets that the hooks of other runs have passed, so that they run again if their revision comes
// back. This run may undo their work, as a rollback's hook undoes a migration.
func (h *hookRunner) forgetEarlierRuns() {
	if !h.mayRunHooks() {
		return
	}
	for _, it := range h.set.all() {
		if it.entry.Run != h.set.runID && !it.entry.isHookPending() && !isLeftByTwin(it) {
			it.entry.Run = ""
			it.entry.Passed = 0
		}
	}
}

// awaitEarlierRuns lets the hooks of a superseded revision end, whatever their result.
// Two migrations must not run side by side, and a migration must not be killed.
func (h *hookRunner) awaitEarlierRuns(ctx context.Context) error {
	isOfEarlierRun := func(it *item) bool { return it.entry.isHookPending() && it.entry.Run != h.set.runID }
	earlier := filter(h.set.all(), isOfEarlierRun)
	if len(earlier) == 0 || !h.mayRunHooks() {
		return nil
	}
	return pollUntil(ctx, h.call.Timeout, func() (bool, error) {
		if err := h.reader.readLive(ctx, earlier); err != nil {
			return false, err
		}
		// A hook that cannot be read may still be running.
		if err := h.recorder.fail(Transient, filter(earlier, hasRetryableError)); err != nil {
			return false, err
		}
		err := h.diagnoser.diagnose(ctx, earlier)
		earlier = filter(earlier, func(it *item) bool {
			return isRunning(it) && h.call.owns(it) && it.verdict().Cause != health.ImageMissing
		})
		return len(earlier) == 0, err
	})
}

// prepare returns the hooks that have not succeeded yet. For each hook that must be created, it frees the name, and
// saves an entry before the hook exists.
func (h *hookRunner) prepare(ctx context.Context, hooks []*item) ([]*item, error) {
	if err := h.reader.readLive(ctx, hooks); err != nil {
		return nil, err
	}
	var due []*item
	for _, it := range hooks {
		if h.hasPassed(it) {
			h.recorder.report(it, Skipped, it.object.Phase.String()+" hook: already ran for this revision")
		} else {
			due = append(due, it)
		}
	}
	if err := inParallel(ctx, filter(due, hasNoError), h.prepareHook); err != nil {
		return nil, err
	}
	return due, h.recorder.failAndCheckpoint(due)
}

// hasPassed reports whether the hook succeeded in an earlier try of this run.
// A hook that only has to exist, such as a Job's ServiceAccount, must still exist.
func (h *hookRunner) hasPassed(it *item) bool {
	passedInThisRun := it.entry.Run == h.set.runID && it.entry.Passed&it.object.Phase.Bit() != 0
	return passedInThisRun && (it.live != nil || it.entry.Done)
}

func (h *hookRunner) prepareHook(ctx context.Context, it *item) error {
	h.checkName(ctx, it)
	if hasError(it) {
		return nil
	}
	if h.canResume(it) {
		it.entry.UID = it.live.UID
		it.entry.Owner = h.call.owner.String()
		it.entry.Failed = false
		return nil
	}
	if err := h.deletePredecessor(ctx, it); err != nil || hasError(it) {
		return err
	}
	if err := h.awaitOldPods(ctx, it); err != nil || hasError(it) {
		return err
	}

	entry := entryFor(it.ref())
	entry.HasStatus = it.entry.HasStatus
	entry.Hook = true
	entry.Run = h.set.runID
	entry.Phase = int(it.object.Phase)
	if it.entry.Run == h.set.runID {
		entry.Passed = it.entry.Passed &^ it.object.Phase.Bit()
	}
	it.entry = entry
	it.planned = Created
	it.isForgotten = false
	return nil
}

// canResume reports whether an earlier try of this run has created the hook, and the hook can still succeed.
func (h *hookRunner) canResume(it *item) bool {
	entry := it.entry
	if entry.Run != h.set.runID || entry.Phase != int(it.object.Phase) || it.live == nil || it.live.Terminating {
		return false
	}
	isSameObject := entry.UID == "" || entry.UID == it.live.UID
	return isSameObject && (!entry.Failed || isRunning(it))
}

// deletePredecessor deletes the live object that has the hook's name, if that object is disposable.
// It leaves an error on the item if the hook cannot be written yet.
func (h *hookRunner) deletePredecessor(ctx context.Context, it *item) error {
	if it.live == nil {
		return nil
	}
	isAdopted, err := h.adopt(ctx, it)
	if isAdopted || err != nil {
		return it.setError(ctx, err)
	}
	isDisposable, err := h.isDisposable(ctx, it)
	if isDisposable {
		err = it.deleteAndWait(ctx, h.call.client)
	}
	if err != nil {
		return it.setError(ctx, err)
	}
	if isDisposable {
		it.failIfTerminating()
	}
	return nil
}

// adopt prepares a hook that another tool has left to be applied in place, so that a takeover deletes nothing that it
// does not have to. It reports false for a kind that runs something, and if an immutable field differs.
func (h *hookRunner) adopt(ctx context.Context, it *item) (bool, error) {
	runsNothing := slices.Contains([]plan.Stage{plan.Settings, plan.Bindings, plan.Gates}, plan.StageOf(it.ref().ID))
	if !runsNothing || it.live.Terminating || h.call.owner.MarkedBy(it.live) != "" || h.call.owns(it) {
		return false, nil
	}
	_, _, err := h.call.client.DryRun(ctx, it.object.Payload())
	if kube.Classify(err) == kube.Invalid {
		return false, nil
	}
	// The other tool would have replaced the hook, so the fields that only that tool has set must go.
	if err == nil && it.mayTakeOverFrom(plan.FormerManagers) {
		err = it.takeOver(ctx, h.call.client)
	}
	return err == nil, err
}

// isDisposable reports whether a live object may be deleted for a hook's sake. A Job or a Pod cannot run again
// otherwise. An object that holds data, asks to be kept or was not created as a hook is applied in place.
func (h *hookRunner) isDisposable(ctx context.Context, it *item) (bool, error) {
	if it.live.Health.Task {
		return true, nil
	}
	if !plan.IsHook(it.live) || !isUnprotected(it.live) || plan.IsPrecious(it.ref().ID) {
		return false, nil
	}
	return losesNoData(ctx, h.reader, it)
}

// awaitOldPods holds a hook back while a pod of the Job that it replaces still runs.
func (h *hookRunner) awaitOldPods(ctx context.Context, it *item) error {
	if !it.entry.isHookPending() || it.entry.UID == "" || it.entry.Kind != "Job" {
		return nil
	}
	var running *kube.Live
	err := pollUntil(ctx, h.call.Timeout, func() (bool, error) {
		running = nil
		err := h.call.client.List(ctx, kube.Pods(it.entry.Namespace), "", kube.WithHealth, func(pod *kube.Live) {
			if pod.Controller == it.entry.UID && !pod.Health.Ended {
				running = pod
			}
		})
		return running == nil, err
	})
	if running != nil {
		message := "cannot start the hook yet: pod " + running.ID.Name + " from its previous run has not finished"
		it.setProblem(kube.Busy, problem.New(problem.ApplyFailed, message))
	}
	switch kube.Classify(err) {
	case kube.None, kube.Forbidden: // For a user who may not list pods, the deleted Job is the only evidence.
		return nil
	default:
		return it.setError(ctx, err)
	}
}

// recordResults saves how the hooks of a step have ended. waitErr is the result of the wait for that step.
func (h *hookRunner) recordResults(hooks []*item, waitErr error) error {
	if len(hooks) == 0 {
		return waitErr
	}
	for _, it := range hooks {
		switch {
		case it.live != nil && (!isAwaitedHook(it) || !blocksWait(it)):
			it.entry.Passed |= it.object.Phase.Bit()
			it.entry.Done = it.live.Health.Task
			h.recorder.report(it, Ran, it.object.Phase.String()+" hook")
		case blamesRevision(waitErr):
			it.entry.Failed = true
		}
	}
	return h.recorder.checkpointAfter(Written, waitErr)
}

// cleanUp carries out delete policies. Helm's apply at the end of a hook phase, and Argo CD's at the end of the sync.
func (h *hookRunner) cleanUp(ctx context.Context, hooks []*item, hasSucceeded bool) error {
	created := filter(hooks, func(it *item) bool {
		exists := it.live != nil && it.live.UID == it.entry.UID
		return exists && it.entry.Run == h.set.runID && it.cleanedUID != it.live.UID
	})
	return inParallel(ctx, created, func(ctx context.Context, it *item) error {
		return stopIfDown(ctx, h.cleanUpHook(ctx, it, hasSucceeded))
	})
}

func (h *hookRunner) cleanUpHook(ctx context.Context, it *item, hasSucceeded bool) error {
	it.cleanedUID = it.live.UID
	// A hook that waits for its image or its node is deleted, or it could start long after its revision has gone.
	cause := it.verdict().Cause
	cannotStart := cause == health.ImageMissing || cause == health.ImageWait || cause.IsNode()
	neverStarted := !hasSucceeded && isRunning(it) && cannotStart

	isDisposable, err := h.isDisposable(ctx, it)
	switch {
	case !isDisposable:
	case it.object.Hook.IsDeleted(hasSucceeded, !it.entry.isHookPending()), neverStarted:
		err = deleteByUID(ctx, h.call.client, it.ref(), it.live.UID)
		if err == nil {
			h.recorder.report(it, it.outcome.Action, it.outcome.Message+"; then deleted")
		}
	case it.object.RunOnce:
		// The hook was created without its time to live, and can have it now that its result has been read.
		_, _, err = h.call.client.Apply(ctx, it.object.Payload())
	}
	return err
}

// forgetDeleted keeps the inventory from growing with each revision's hooks.
func (h *hookRunner) forgetDeleted(ctx context.Context) error {
	if !h.call.Mode.isNewRevision() || h.call.isDryRun() {
		return nil
	}
	err := h.reader.readLive(ctx, h.set.oldHooks)
	for _, it := range h.set.oldHooks {
		it.isForgotten = err == nil && !hasError(it) && (it.live == nil || !h.call.owns(it))
	}
	return err
}

// isAwaitedHook is false for a Helm hook that is not a Job or a Pod, since Helm creates those without waiting.
func isAwaitedHook(it *item) bool { return !it.object.Hook.IsHelms || it.object.IsTask() }

func hasPostSync(it *item) bool {
	return slices.ContainsFunc(it.hookPhases, func(o *plan.Object) bool { return o.Phase == plan.PostSync })
}

// isHelmPreHook is false for a hook that an earlier try of the sync has already run in a later phase.
func isHelmPreHook(it *item) bool {
	return it.object.Hook.IsHelms && plan.Phase(it.entry.Phase) == plan.PreSync
}
