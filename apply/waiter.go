package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/watchdog"
)

const (
	// firstReportTimeout is how long a controller that is known to report a status gets to do so.
	// Half of the request's timeout is used if that is less.
	firstReportTimeout = 30 * time.Second
	// minCheckInterval lets one check handle a burst of events.
	minCheckInterval = 50 * time.Millisecond
	// pollInterval is the time between checks while the watches cannot be trusted, as for a user who may not watch.
	pollInterval = time.Second
)

// waiter waits for items to be healthy, and lets the request's Repairer work meanwhile.
type waiter struct {
	call      *call
	set       *workset
	recorder  *recorder
	diagnoser *diagnoser
	monitor   *monitor
	evidence  *evidenceKeeper
}

// await returns nil once all of the items have been healthy together for the time of healthyFor.
func (w *waiter) await(ctx context.Context, items []*item, healthyFor time.Duration) error {
	needsWait := func(it *item) bool { return blocksWait(it) || w.call.mayTurnUnhealthy(it) }
	if healthyFor == 0 && !slices.ContainsFunc(items, needsWait) {
		return nil
	}
	w.diagnoser.cacheImageAnswers()
	if err := w.monitor.watch(ctx, items); err != nil {
		return err
	}
	state := newWaitState(items, healthyFor, w.call.Timeout)
	for {
		began := time.Now()
		if err := w.runRepairer(ctx); err != nil {
			return err
		}
		isWatched, err := w.updateVerdicts(ctx, state)
		if err != nil {
			return err
		}
		nextCheck, isOver, err := w.evaluate(ctx, state, began)
		if isOver {
			return err
		}
		w.evidence.onCheck(ctx, items)
		if !isWatched {
			nextCheck = began.Add(min(pollInterval, nextCheck.Sub(began)))
		}
		if err := w.awaitEvent(ctx, nextCheck, max(minCheckInterval, 2*time.Since(began))); err != nil {
			return err
		}
	}
}

// evaluate says whether the wait is over, and with which error. If it is not, evaluate returns the latest time for
// the next check. began is when the check that gave the current verdicts began.
func (w *waiter) evaluate(ctx context.Context, s *waitState, began time.Time) (next time.Time, isOver bool, _ error) {
	waiting := filter(s.items, blocksWait)
	failed := failedForGood(waiting)
	isHealthy := len(waiting) == 0
	switch {
	case isHealthy && began.Before(s.firstReportsDue) && slices.ContainsFunc(s.items, awaitsFirstReport):
		return s.firstReportsDue, false, nil
	case isHealthy && time.Since(s.healthySince) >= s.healthyFor:
		return time.Time{}, true, nil
	case isHealthy && (s.healthySince.Before(s.deadline) || s.lastUnhealthy == nil):
		// The items became healthy before the deadline, so they get the whole of healthyFor.
		return s.healthySince.Add(s.healthyFor), false, nil
	case len(failed) > 0:
		// An API server that is starting says that objects are missing.
		if err := w.call.root.Ready(ctx); err != nil {
			return time.Time{}, true, unreachable(ctx, err)
		}
		return time.Time{}, true, w.fail(ctx, failed, "", nil)
	case !began.Before(s.deadline):
		return time.Time{}, true, w.timeoutError(ctx, s, waiting)
	default:
		return s.deadline, false, nil
	}
}

// awaitEvent returns at the deadline, or the time of delay after an event.
func (w *waiter) awaitEvent(ctx context.Context, deadline time.Time, delay time.Duration) error {
	defer watchdog.Pause(ctx)()
	var drifted <-chan struct{}
	if w.call.Repairer != nil {
		drifted = w.call.Repairer.Drifted()
	}
	select {
	case <-time.After(time.Until(deadline)):
		return nil
	case <-w.monitor.changed:
	case <-drifted:
	case <-ctx.Done():
	}
	return sleep(ctx, delay)
}

// updateVerdicts brings the health of the items up to date, and reports whether the watches will tell of each change.
func (w *waiter) updateVerdicts(ctx context.Context, s *waitState) (isWatched bool, err error) {
	hadGap, mustPoll := w.monitor.deliver(slices.Concat(w.set.all(), s.items), s.onChange)
	if hadGap || !s.isInSync || slices.ContainsFunc(s.items, isUnreadable) {
		s.isInSync, err = w.monitor.catchUp(ctx, s.items)
		if err != nil {
			return false, err
		}
	}
	isWatched = s.isInSync && !mustPoll && !slices.ContainsFunc(s.items, isUnreadable)

	checksStability := s.healthyFor > 0
	for _, it := range s.items {
		if it.live != nil && it.live.Health.HasPods && (blocksWait(it) || (checksStability && it.entry.Unproven)) {
			w.monitor.watchPods(ctx, it.entry.Namespace)
		}
	}
	if err := w.diagnoser.diagnoseAll(ctx, s.items, checksStability); err != nil {
		return false, err
	}
	if err := s.outages.update(ctx, newSnapshot(w.call), s.items); err != nil {
		return false, err
	}
	s.updateHealthySince()
	return isWatched && !slices.ContainsFunc(s.items, awaitsForeignJob), nil
}

// awaitsForeignJob reports whether the item waits for a Job that is not tender's, and so is not watched.
func awaitsForeignJob(it *item) bool {
	return it.live != nil && it.live.Health.Job != "" && blocksWait(it)
}

// awaitsFirstReport reports whether the item was written, and its controller can be expected to report soon.
func awaitsFirstReport(it *item) bool { return it.entry.Unproven && it.verdict().Expected }

// timeoutError returns the error of a wait that has reached its deadline.
func (w *waiter) timeoutError(ctx context.Context, s *waitState, waiting []*item) error {
	cluster, err := newSnapshot(w.call).listNodes(ctx)
	if err != nil {
		return err
	}
	if len(waiting) == 0 {
		it := s.lastUnhealthy
		it.diagnosis = &diagnosis{verdict: new(s.lastVerdict.AsDegraded())}
		if s.outages.isOver(it, cluster) {
			it.diagnosis.verdict = s.outages.lostTimeVerdict(it)
		}
		return w.fail(ctx, []*item{it}, fmt.Sprintf("did not stay healthy for %s: ", s.healthyFor), nil)
	}
	// A lasting refusal to read is rolled back, since the release may have taken the right away.
	isBrieflyUnreadable := func(it *item) bool { return isUnreadable(it) && it.err.isTransient() }
	if len(filter(waiting, isBrieflyUnreadable)) == len(waiting) {
		return w.recorder.fail(Transient, waiting)
	}
	if len(cluster.Nodes) > 0 && !slices.ContainsFunc(cluster.Nodes, health.Node.IsReady) {
		p := problem.New(problem.ClusterUnreachable, "no node is ready, so tender cannot check the revision's health")
		return newError(Transient, p.WithHint("run `kubectl get nodes`, and check that the kubelet is running"))
	}
	w.diagnoser.addPodEvents(ctx, waiting)
	return w.fail(ctx, waiting, fmt.Sprintf("not healthy after %s: ", w.call.Timeout), suspectNode(cluster, waiting))
}

// fail reports the items that ended a wait, and returns their error. downNode, if set, may be the cause.
//
// A Failed error has only the release's own faults, and a Stalled error starts with a problem that is not the
// release's fault. The daemon's status tells the two apart by that.
func (w *waiter) fail(ctx context.Context, items []*item, prefix string, downNode *health.Node) error {
	explainer := newExplainer(w.call, w.set.wanted)
	var causes []health.Cause
	var own, external []*Problem
	for _, it := range worstFirst(items) {
		causes = append(causes, it.verdict().Cause)
		p := explainer.waitProblem(it, prefix)
		w.evidence.addHint(it, p)
		if problem.IsStall(p.Code) || p.Code == problem.RolloutPaused {
			external = append(external, p)
		} else {
			own = append(own, p)
		}
		w.recorder.report(it, Errored, p.Message)
	}
	class := classOf(causes, downNode != nil)
	if class != Transient {
		// This cannot wait for the sync's end, because a delete policy may remove a failed hook before that.
		w.evidence.onFailure(ctx, worstFirst(items))
	}
	if class == Failed {
		return newError(class, own...)
	}
	if class == Stalled && downNode != nil {
		suspicion := problem.New(problem.NodeUnavailable,
			downNode.Reason()+", which may be why objects are not healthy")
		external = append(external, suspicion.WithHint(nodeHint))
	}
	return newError(class, slices.Concat(external, own)...)
}

// runRepairer lets the request's Repairer work, and takes in the entries that it has changed.
// No write of the sync may be under way.
func (w *waiter) runRepairer(ctx context.Context) error {
	if w.call.Repairer == nil {
		return nil
	}
	items := map[ID]*item{}
	repaired, err := w.call.Repairer.Repair(ctx, func() []Entry {
		var inventory []Entry
		for _, it := range filter(w.set.all(), isInInventory) {
			items[it.entry.ID()] = it
			inventory = append(inventory, it.entryAsWritten())
		}
		return inventory
	})
	if err != nil || repaired == nil {
		return err
	}
	for _, entry := range repaired {
		it := items[entry.ID()]
		if it == nil || entry == it.entryAsWritten() {
			continue
		}
		it.entry = entry
		if err := it.refresh(ctx, w.call.client); err != nil {
			return err
		}
		if it.entryBeforeWrite != nil {
			it.err = nil // The item's write comes later, and does not depend on this read.
			w.recorder.announceWrite(it)
		}
	}
	// The Repairer may have saved an inventory that does not announce the coming writes.
	return w.recorder.checkpoint(Written)
}
