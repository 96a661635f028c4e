package apply

import (
	"context"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/apply/internal/prune"
	"github.com/tender-edge/tender/internal/base/problem"
)

const (
	// settleTime is how long a new CRD, role or Namespace may take to count.
	settleTime = 5 * time.Second
	// busyTime is how long one step keeps trying objects that the server cannot take yet.
	busyTime = 8 * time.Second
	// maxRemedies is for an object that needs several, one after the other.
	maxRemedies = 2
	// conflictTries bounds the race with a controller that keeps updating an object.
	conflictTries = 5
)

// writeStep sends the items of one step, stage by stage.
func (r *run) writeStep(ctx context.Context, items []*item, coming changes) error {
	settling := func(it *item) bool {
		fault := it.trouble.fault
		return fault == kube.Absent || fault == kube.Denied || (fault == kube.Forbidden && coming.rights) ||
			(fault == kube.Invalid && (coming.kinds[it.ref().GroupKind()] || coming.mayFreePort(it)))
	}
	for stage := range plan.Stages {
		staged := filter(items, func(it *item) bool { return plan.StageOf(it.ref().ID) == stage })
		served, err := r.awaitDefinitions(ctx, staged)
		if err == nil {
			err = r.sendWhile(ctx, served, settleTime, settling)
		}
		if err != nil {
			return err
		}
		if r.Mode.forward() && slices.ContainsFunc(staged, hopeless) {
			return nil
		}
	}
	// A webhook that is down may be mended or started by the later stages.
	err := r.sendWhile(ctx, filter(items, mayPass), busyTime, mayPass)
	r.excuseUnserved(items)
	return err
}

// mayPass includes denials, since a later stage may create what admission asks
// for, or change its rules.
func mayPass(it *item) bool {
	return troubled(it) && (it.trouble.passing() || it.trouble.fault == kube.Denied)
}

func hopeless(it *item) bool { return troubled(it) && !mayPass(it) }

// sendWhile sends items, then again those in trouble for which again holds.
func (r *run) sendWhile(ctx context.Context, items []*item, budget time.Duration, again func(*item) bool) error {
	return until(ctx, budget, func() (bool, error) {
		err := inParallel(ctx, items, r.send)
		items = filter(items, func(it *item) bool { return troubled(it) && again(it) })
		return len(items) == 0, err
	})
}

func (r *run) send(ctx context.Context, it *item) error {
	it.unsent = nil
	// The server accepts an apply to an object that is going, and then it goes.
	if it.live != nil && it.live.Terminating {
		if err := it.refresh(ctx, r.client); err != nil || troubled(it) || it.stillGoing() {
			return err
		}
	}
	live, warnings, err := r.applyOverHand(ctx, it)
	if r.Mode == Rollback && kube.Classify(err) == kube.Invalid && it.live != nil && plan.IsPrecious(it.ref().ID) {
		return r.leaveAsItIs(ctx, it)
	}
	if err := it.note(ctx, err); err != nil || troubled(it) {
		return err
	}
	r.engine.cache.RecordWrite(r.client, r.owner.Site, it.ref(), live)
	var story string
	if it.intent == Repaired && it.live != nil && it.live.ResourceVersion == live.ResourceVersion {
		it.intent = Unchanged // it only looked like drift
	} else if it.intent == Repaired {
		it.blame(live)
		story = it.story()
	}
	if live.UID != it.entry.UID {
		it.entry.Done, it.entry.Failed = false, false
	}
	it.see(live)
	if it.stillGoing() {
		return nil
	}
	it.replaced = nil
	r.recordWrite(it, live)
	r.report(it, it.intent, story, append(warnings, it.masked(it.object.Warnings)...)...)
	return nil
}

// recordWrite puts in the item's entry what has just been applied.
func (r *run) recordWrite(it *item, live *kube.Live) {
	e := &it.entry
	e.Owner = r.owner.String()
	e.Content = it.object.Content
	e.Blanks = it.object.ListBlanks
	e.Pinned = false
	if it.intent != Repaired && it.intent != Unchanged {
		e.Recreated = it.intent == Recreated
	}
	if it.object.Hook == nil && it.object.Twin == nil && r.Mode != Repair {
		e.Run, e.Phase, e.Passed = "", 0, 0 // the record of an earlier revision's twin
	}
	it.record(live)
}

// leaveAsItIs gives up rolling back an object that holds data. A claim that has grown cannot shrink,
// and must not make the server refuse each later revision that still has the old size.
func (r *run) leaveAsItIs(ctx context.Context, it *item) error {
	if it.entry.Kind == "PersistentVolumeClaim" {
		err := r.client.HandOverSize(ctx, it.ref())
		if err := unanswered(ctx, "keep the size of "+it.entry.ID().String(), err); err != nil {
			return err
		}
	}
	r.pin(it)
	r.report(it, Skipped, notRolledBack(it))
	return nil
}

// record notes live as what an apply of the entry's content gives.
func (it *item) record(live *kube.Live) {
	it.entry.UID = live.UID
	it.entry.Fields = live.Fields
	it.entry.Generation = live.Generation
	it.entry.AppliedAt = live.AppliedAt
	it.entry.ResourceVersion = live.ResourceVersion
}

func (it *item) masked(warnings []string) []string {
	for i, warning := range warnings {
		warnings[i] = it.object.ExplainWarning(warning)
	}
	return warnings
}

func (r *run) applyWithRemedies(ctx context.Context, it *item) (*kube.Live, []string, error) {
	if err := r.prepare(ctx, it); err != nil {
		return nil, nil, err
	}
	for remedies := 0; ; remedies++ {
		live, warnings, err := r.applyTailored(ctx, it)
		if err == nil && it.intent == Adopted && it.mayTakeOver(plan.Creators) {
			// A field that both own would stay when a later revision drops it.
			if err = r.client.TakeOverShared(ctx, it.ref(), plan.Creators); err == nil {
				return r.applyTailored(ctx, it)
			}
		}
		if err == nil || remedies == maxRemedies {
			return live, warnings, err
		}
		fix, err := r.remedyFor(ctx, it, err)
		if err != nil {
			return nil, nil, err
		}
		if err := fix.run(ctx); err != nil {
			return nil, nil, err
		}
		if fix.action != "" {
			it.intent = fix.action
		}
	}
}

// applyTailored tries again when somebody has written between its read and its write.
func (r *run) applyTailored(ctx context.Context, it *item) (*kube.Live, []string, error) {
	if it.live == nil && it.replaced != nil {
		return r.createSuccessor(ctx, it)
	}
	for try := 1; ; try++ {
		payload, err := r.tailored(ctx, it, true)
		if err != nil {
			return nil, nil, err
		}
		live, warnings, err := r.client.Apply(ctx, payload)
		if kube.Classify(err) != kube.Conflict || try == conflictTries {
			return live, warnings, err
		}
	}
}

// prepare does what must come before an apply, for it to mean what the manifest means.
func (r *run) prepare(ctx context.Context, it *item) error {
	if err := r.clearHookCopy(ctx, it); err != nil {
		return err
	}
	if it.intent == Adopted && it.mayTakeOver(plan.FormerManagers) {
		if err := r.client.TakeOver(ctx, it.ref(), plan.FormerManagers, it.object.KeepsFilled()); err != nil {
			return err
		}
		live, err := r.client.Get(ctx, it.ref(), kube.WithHealth)
		if err != nil {
			return err
		}
		it.see(live)
	}
	if it.object.ClaimsHostPort() && it.object.Hook == nil {
		inTheWay, err := r.findBlockers(ctx, sharingClaims(it, func(*item) bool { return true }))
		if err != nil {
			return err
		}
		if err := r.evict(ctx, inTheWay, it.entry.ID().String()); err != nil {
			return err
		}
	}
	return r.handOverReplicas(ctx, it)
}

func (it *item) stillGoing() bool {
	if it.live == nil || !it.live.Terminating {
		return false
	}
	it.trouble = &trouble{fault: kube.Busy, problem: problem.New(problem.ApplyFailed, "it is being deleted, and can be made again only when it has gone").
		About(it.entry.ID()).WithHint(prune.FinalizerHint(it.live.Finalizers))}
	return true
}

func (r *run) createNamespace(ctx context.Context) error {
	it := &item{entry: Entry{Kind: "Namespace", Name: r.Namespace}}
	if err := it.note(ctx, r.client.CreateNamespace(ctx, r.Namespace)); err != nil || !troubled(it) {
		return err
	}
	if it.trouble.passing() {
		return failure(Transient, []*Problem{it.trouble.problem})
	}
	return failure(Failed, []*Problem{it.trouble.problem})
}
