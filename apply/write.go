package apply

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/problem"
)

const (
	// settleTime is how long a new CRD, role or Namespace may take to count.
	settleTime = 5 * time.Second
	// busyTime is how long one sync keeps trying objects that the server cannot take yet.
	busyTime = 8 * time.Second
)

// write records what it may touch, applies it, and records how far it got.
func (r *run) write(ctx context.Context) error {
	pending := filter(r.wanted, needsWrite)
	for _, it := range r.wanted {
		switch {
		case needsWrite(it):
			it.expect()
		case !troubled(it):
			r.report(it, Unchanged, "")
		}
	}
	if err := r.checkpoint(Begun); err != nil {
		return err
	}
	err := r.writeAll(ctx, pending)
	if err == nil {
		err = r.stop(Failed, r.wanted)
		r.judged = r.Mode == Repair
	}
	return cmp.Or(r.checkpoint(Written), err)
}

// expect makes the entry true whether or not the write lands before a crash.
func (it *item) expect() {
	it.entry.Content = ""
	if it.live == nil || it.live.Terminating || it.live.UID != it.entry.UID {
		it.entry.UID = ""
	}
}

func (r *run) writeAll(ctx context.Context, pending []*item) error {
	if r.needsNamespace {
		if err := r.createNamespace(ctx); err != nil {
			return err
		}
	}
	coming := r.changes()
	settling := func(it *item) bool {
		fault := it.trouble.fault
		return fault == kube.Absent || fault == kube.Denied || (fault == kube.Forbidden && coming.rights) ||
			(fault == kube.Invalid && coming.kinds[it.ref().GroupKind()])
	}
	for stage := range plan.Stages {
		items := filter(pending, func(it *item) bool { return plan.StageOf(it.ref().ID) == stage })
		if err := r.sendWhile(ctx, items, settleTime, settling); err != nil {
			return err
		}
		if r.Mode != Repair && slices.ContainsFunc(items, hopeless) {
			return nil
		}
	}
	// A webhook that is down may be mended or started by the later stages.
	return r.sendWhile(ctx, filter(pending, mayPass), busyTime, mayPass)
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
	// The server accepts an apply to an object that is going, and then it goes.
	if it.live != nil && it.live.Terminating {
		if err := it.refresh(ctx, r.client); err != nil || troubled(it) || it.stillGoing() {
			return err
		}
	}
	live, warnings, err := r.client.Apply(ctx, it.ref(), it.object.Body)
	if err := it.note(ctx, err); err != nil || troubled(it) {
		return err
	}
	if it.live = live; it.stillGoing() {
		return nil
	}
	it.entry.UID, it.entry.Owner, it.entry.Content = live.UID, r.owner.String(), it.object.Content
	it.entry.Fields, it.entry.Generation = live.Fields, live.Generation
	for i, warning := range warnings {
		warnings[i] = it.object.Mask(warning)
	}
	r.report(it, it.intent, "", warnings...)
	return nil
}

func (it *item) stillGoing() bool {
	if it.live == nil || !it.live.Terminating {
		return false
	}
	it.trouble = &trouble{kube.Busy, problem.New(problem.ApplyFailed, "it is being deleted, and can be made again only when it has gone").
		About(it.entry.ID()).WithHint(finalizerHint(it.live))}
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
