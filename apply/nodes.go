package apply

import (
	"context"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// cluster lists the nodes once for each look. It has none for a user who may not list them.
func (x *examiner) cluster(ctx context.Context) (health.Cluster, error) {
	if x.nodes == nil {
		nodes, err := x.run.root.NodeStates(ctx)
		if err := unanswered(ctx, "list the nodes", err); err != nil {
			return health.Cluster{}, err
		}
		x.nodes = &health.Cluster{Nodes: nodes, Now: time.Now().Unix(), Grace: int64(x.run.Timeout.Seconds())}
	}
	return *x.nodes, nil
}

// writtenAt is when a sync that has not ended wrote the item, by the server's clock, or zero.
func (it *item) writtenAt() int64 {
	if it.live == nil || !it.isOnTrial() {
		return 0
	}
	return it.live.AppliedAt
}

// isOnTrial reports whether the item is one by which a revision is judged.
func (it *item) isOnTrial() bool { return it.entry.Unproven || it.entry.Hook }

// subject is a workload or a pod by which an item is judged: most often the item's own object.
type subject struct {
	ref  kube.Ref
	live *kube.Live
	// all are its pods, and newest those of its latest spec.
	all, newest []*kube.Live
}

// checkNodes corrects a finding on an object that is not healthy, where nodes have a part in that.
func (x *examiner) checkNodes(ctx context.Context, it *item, s subject, f *finding) error {
	cluster, err := x.cluster(ctx)
	own := s.live.Health
	// A task that has failed may have done so in an outage that is over.
	if err != nil || (len(cluster.Unschedulable(it.writtenAt())) == 0 && !own.Ended) {
		return err
	}
	workload, err := x.run.client.ReadWorkload(ctx, s.ref)
	if workload == nil {
		return unanswered(ctx, "read "+s.ref.String(), err)
	}
	workload.Own = own
	workload.IsNew = it.entry.New
	workload.AppliedAt = it.writtenAt()
	if it.isOnTrial() && !x.run.FirstTriedAt.IsZero() {
		workload.FirstTriedAt = x.run.FirstTriedAt.Unix()
	}
	for _, pod := range s.all {
		workload.Pods = append(workload.Pods, health.Pod{
			Verdict: pod.Health, Name: pod.ID.Name, IsNewest: slices.Contains(s.newest, pod), IsLeaving: pod.Terminating,
		})
	}
	verdict, broken, isNodes := cluster.Explain(*workload)
	switch {
	case isNodes:
		f.verdict, f.pod = &verdict, nil
	case !own.Ended && s.ref.Kind != "Pod":
		// What a pod on a dead node last reported must not speak for the workload.
		found := diagnose(own, filter(s.newest, func(pod *kube.Live) bool {
			return slices.ContainsFunc(broken, func(b health.Pod) bool { return b.Name == pod.ID.Name })
		}))
		f.verdict, f.pod = found.verdict, found.pod
	}
	return nil
}

// outages remembers, through one wait, the node that has held each item up.
type outages map[*item]string

// excuse keeps an item from being blamed for the time that it has lost to a node which is back.
// The wait then ends as Transient, and the next one has a whole timeout.
func (o outages) excuse(ctx context.Context, x *examiner, items []*item) error {
	for _, it := range filter(items, blocks) {
		v := it.verdict()
		if v.Cause.IsNode() {
			o[it] = v.Node
			continue
		}
		if o[it] == "" || !isOnlyLate(it) {
			continue
		}
		cluster, err := x.cluster(ctx)
		if err != nil {
			return err
		}
		if o.isOver(it, cluster) {
			it.finding = &finding{verdict: o.lostTime(it)}
		}
	}
	return nil
}

// isOver reports whether a node has held the item up, and is back.
func (o outages) isOver(it *item, cluster health.Cluster) bool {
	return o[it] != "" && !slices.ContainsFunc(cluster.Unschedulable(0), func(n health.Node) bool { return n.Name == o[it] })
}

// discardLostJobs deletes the new Jobs that have failed only because their node went down. A failed Job
// never runs again, and with no rollback to delete it, each retry would find the same one.
func (r *run) discardLostJobs(ctx context.Context) {
	for _, it := range r.wanted {
		if it.entry.Kind != "Job" || !it.entry.New || it.verdict().Cause != health.NodeLost || !r.ours(it) {
			continue
		}
		if protection, _ := plan.Protect(it.live, false); protection != plan.Unprotected {
			continue
		}
		if r.deleteAndWait(ctx, it) == nil && it.live == nil {
			it.entry.UID = ""
			it.entry.Content = ""
			it.entry.Failed = false
		}
	}
}

func (o outages) lostTime(it *item) *health.Verdict {
	reason := "node " + o[it] + " was not available for part of the wait"
	return &health.Verdict{State: health.Progressing, Cause: health.NodeDown, Node: o[it], Reason: reason}
}

// isOnlyLate reports whether time is all that the item may lack. That includes a
// Deployment's progress deadline, which runs on while a node is off.
func isOnlyLate(it *item) bool {
	switch v := it.verdict(); v.Cause {
	case health.Other, health.Starting:
		return true
	case health.Terminal:
		return it.live != nil && it.entry.Kind == "Deployment" && v.Restarts < health.CrashLimit
	default:
		return false
	}
}
