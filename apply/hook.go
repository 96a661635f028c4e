package apply

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/problem"
)

// hookTurn is a hook in one of its phases.
type hookTurn struct {
	*item
	object *plan.Object
}

// surveyHooks refuses a hook whose name is taken: to run it, that object would have to go.
func (r *run) surveyHooks(ctx context.Context) error {
	hooks := filter(r.hooks, addressed)
	if err := r.look(ctx, hooks); err != nil {
		return err
	}
	for _, it := range hooks {
		r.checkHookName(ctx, it)
	}
	return nil
}

func (r *run) checkHookName(ctx context.Context, it *item) {
	if it.live == nil || r.ours(it) {
		return
	}
	if peer := r.owner.MarkedBy(it.live); peer != "" && r.Peers != nil && plan.IsHook(it.live) && r.Peers.Claim(ctx, peer, it.entry.ID()) == Unclaimed {
		return
	}
	// Helm and Argo CD leave their hooks behind, to be replaced just as we would.
	if plan.IsHook(it.live) && r.owner.MarkedBy(it.live) == "" && r.Policy == AdoptAll && !running(it) {
		return
	}
	claimant := cmp.Or(plan.Claimant(it.live), "somebody else")
	it.refuse(problem.OwnershipConflict, "a hook needs this name, and the object belongs to "+claimant,
		"rename the hook, or "+deleteHint(it.ref().ID)+
			"; inventoryPolicy: adopt_all replaces one that Helm or Argo CD left")
}

// running reports whether the item is a task that has been made and has not ended.
func running(it *item) bool {
	return it.live != nil && it.live.UID == cmp.Or(it.entry.UID, it.live.UID) && it.live.Health.Task && !it.live.Health.Ended && !it.live.Terminating
}

func (r *run) mayRunHooks() bool {
	hasTwin := func(it *item) bool { return it.object.Twin != nil }
	return r.Mode.forward() || len(r.hooks) > 0 || slices.ContainsFunc(r.wanted, hasTwin)
}

// forgetEarlierPasses has the hooks of other runs run again if their turn comes back. This run may
// undo what they did, as a rollback's hook undoes a migration.
func (r *run) forgetEarlierPasses() {
	if !r.mayRunHooks() {
		return
	}
	for _, it := range r.all() {
		if it.entry.Run != r.id && !it.entry.awaited() && !it.isHookCopy() {
			it.entry.Run, it.entry.Passed = "", 0
		}
	}
}

// awaitEarlierHooks lets a hook of an overtaken revision end, whatever its
// result: two migrations must not run side by side, nor one be killed.
func (r *run) awaitEarlierHooks(ctx context.Context) error {
	earlier := filter(r.all(), func(it *item) bool { return it.entry.awaited() && it.entry.Run != r.id })
	if len(earlier) == 0 || !r.mayRunHooks() {
		return nil
	}
	return until(ctx, r.Timeout, func() (bool, error) {
		if err := r.observe(ctx, earlier); err != nil {
			return false, err
		}
		// A hook that cannot be read may still be running.
		if err := r.stop(Transient, filter(earlier, mayPass)); err != nil {
			return false, err
		}
		err := r.examine(ctx, earlier, false)
		earlier = filter(earlier, func(it *item) bool { return running(it) && r.ours(it) && it.verdict().Cause != health.ImageMissing })
		return len(earlier) == 0, err
	})
}

// readyHooks returns the step's hooks that have yet to succeed. Those that are
// to be made have their name free, and are on record before they exist.
func (r *run) readyHooks(ctx context.Context, s *step) ([]*item, error) {
	var all []*item
	for _, turn := range s.hooks {
		turn.item.object, turn.intent = turn.object, ""
		all = append(all, turn.item)
	}
	if len(all) == 0 {
		return nil, nil
	}
	if err := r.resolveLate(ctx, all); err != nil {
		return nil, err
	}
	if err := r.observe(ctx, all); err != nil {
		return nil, err
	}
	due := filter(all, func(it *item) bool { return !r.passed(it) })
	if err := inParallel(ctx, filter(due, untroubled), r.readyHook); err != nil {
		return nil, err
	}
	return due, cmp.Or(r.stop(Failed, due), r.checkpoint(Written))
}

// passed reports a hook that succeeded in an earlier try of this run. One that
// only has to exist, such as a Job's ServiceAccount, must still do so.
func (r *run) passed(it *item) bool {
	if it.entry.Run != r.id || it.entry.Passed&it.object.Phase.Bit() == 0 || (it.live == nil && !it.entry.Done) {
		return false
	}
	r.report(it, Skipped, it.object.Phase.String()+" hook: it has run for this revision")
	return true
}

func (r *run) readyHook(ctx context.Context, it *item) error {
	e := &it.entry
	r.checkHookName(ctx, it)
	if troubled(it) {
		return nil
	}
	begun := e.Run == r.id && e.Phase == int(it.object.Phase) && it.live != nil && !it.live.Terminating && it.live.UID == cmp.Or(e.UID, it.live.UID)
	if begun && (!e.Failed || running(it)) {
		e.UID = it.live.UID
		e.Owner = r.owner.String()
		e.Failed = false
		return nil
	}
	if it.live != nil {
		isDisposable, err := r.disposable(ctx, it)
		if isDisposable {
			err = r.deleteAndWait(ctx, it)
		}
		if err := it.note(ctx, err); err != nil || troubled(it) || (isDisposable && it.stillGoing()) {
			return err
		}
	}
	if err := r.awaitOldPods(ctx, it); err != nil || troubled(it) {
		return err
	}
	passed := 0
	if e.Run == r.id {
		passed = e.Passed &^ it.object.Phase.Bit()
	}
	*e = Entry{
		Group: e.Group, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, Version: e.Version, Resource: e.Resource, HasStatus: e.HasStatus,
		Hook: true, Run: r.id, Phase: int(it.object.Phase), Passed: passed,
	}
	it.intent, it.forgotten = Created, false
	return nil
}

// disposable reports whether a live object may be deleted for a hook's sake. A
// task cannot run otherwise. What holds data, asks to be kept or was not made as
// a hook is applied in place.
func (r *run) disposable(ctx context.Context, it *item) (bool, error) {
	if it.live.Health.Task {
		return true, nil
	}
	protection, _ := plan.Protect(it.live, false)
	if !plan.IsHook(it.live) || protection != plan.Unprotected || plan.IsPrecious(it.ref().ID) {
		return false, nil
	}
	return r.losesNoData(ctx, it)
}

// awaitOldPods holds a hook back while a pod of the one that it replaces still runs.
func (r *run) awaitOldPods(ctx context.Context, it *item) error {
	if !it.entry.awaited() || it.entry.UID == "" || it.entry.Kind != "Job" {
		return nil
	}
	var left *kube.Live
	err := until(ctx, r.Timeout, func() (bool, error) {
		left = nil
		err := r.client.List(ctx, kube.Pods(it.entry.Namespace), "", kube.WithHealth, func(pod *kube.Live) {
			if pod.Controller == it.entry.UID && !pod.Health.Ended {
				left = pod
			}
		})
		return left == nil, err
	})
	if left != nil {
		it.trouble = &trouble{fault: kube.Busy, problem: problem.New(problem.ApplyFailed, "the pod "+left.ID.Name+" of the hook before it has not ended").About(it.entry.ID())}
	}
	switch kube.Classify(err) {
	case kube.None, kube.Forbidden: // a user who may not list pods has only the Job to go by
		return nil
	default:
		return it.note(ctx, err)
	}
}

// concludeHooks records how the hooks of a step ended, given how its wait did.
func (r *run) concludeHooks(hooks []*item, err error) error {
	if len(hooks) == 0 {
		return err
	}
	for _, it := range hooks {
		switch {
		case it.live != nil && (!isAwaitedHook(it) || !blocks(it)):
			it.entry.Passed |= it.object.Phase.Bit()
			it.entry.Done = it.live.Health.Task
			r.report(it, Ran, it.object.Phase.String()+" hook")
		case isVerdict(err):
			it.entry.Failed = true
		}
	}
	return cmp.Or(r.checkpoint(Written), err)
}

// runFailureHooks is best effort: the sync has failed already, for its own reason.
func (r *run) runFailureHooks(ctx context.Context) {
	for _, s := range r.steps(plan.SyncFail, plan.SyncFail) {
		if r.runStep(ctx, s, true) != nil {
			break
		}
	}
	_ = r.tidyHooks(ctx, r.hooks, false)
}

// tidyHooks carries out delete policies. Helm's fire at the end of a phase, and Argo CD's at the end of the sync.
func (r *run) tidyHooks(ctx context.Context, hooks []*item, succeeded bool) error {
	made := filter(hooks, func(it *item) bool {
		return it.entry.Run == r.id && it.live != nil && it.live.UID == it.entry.UID && it.tidiedUID != it.live.UID
	})
	return inParallel(ctx, made, func(ctx context.Context, it *item) error {
		it.tidiedUID = it.live.UID
		hook, cause := it.object.Hook, it.verdict().Cause
		// A hook that waits for its image or its node would otherwise start some day, long after its revision has gone.
		isHeldUp := cause == health.ImageMissing || cause == health.ImageWait || cause.IsNode()
		neverStarted := !succeeded && running(it) && isHeldUp
		isDisposable, err := r.disposable(ctx, it)
		switch {
		case !isDisposable:
		case hook.IsDeleted(succeeded, !it.entry.awaited()), neverStarted:
			err = r.client.Delete(ctx, it.ref(), &kube.Live{UID: it.live.UID}, metav1.DeletePropagationBackground)
			if err == nil {
				r.report(it, it.outcome.Action, it.outcome.Message+"; then deleted")
			}
		case it.object.RunOnce:
			_, _, err = r.client.Apply(ctx, it.object.Payload())
		}
		if kube.Classify(err) == kube.Down {
			return unreachable(ctx, err)
		}
		return nil
	})
}

// forgetGoneHooks keeps the inventory from growing with each revision's hooks.
func (r *run) forgetGoneHooks(ctx context.Context) error {
	if !r.Mode.forward() || r.DryRun != NoDryRun {
		return nil
	}
	err := r.observe(ctx, r.spent)
	for _, it := range r.spent {
		it.forgotten = err == nil && !troubled(it) && (it.live == nil || !r.ours(it))
	}
	return err
}

// isAwaitedHook is false for a Helm hook that is no Job or Pod, since Helm only creates those.
func isAwaitedHook(it *item) bool { return !it.object.Hook.IsHelms || it.object.IsTask() }

func hasPostSync(it *item) bool {
	return slices.ContainsFunc(it.phases, func(o *plan.Object) bool { return o.Phase == plan.PostSync })
}

// isHelmPreHook is false for a hook that has gone on to a later phase, as it may have before a restart.
func isHelmPreHook(it *item) bool {
	return it.object.Hook.IsHelms && plan.Phase(it.entry.Phase) == plan.PreSync
}
