package apply

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
)

// podIndex has the pods and the ReplicaSets of one namespace, by the UID of their controller.
type podIndex struct {
	pods, replicaSets map[string][]*kube.Live
	// terminating has the pods that are being deleted. On a node that is off, they stay until the node is back.
	terminating map[string][]*kube.Live
	// refusal is why the index is incomplete, if the user may not list pods or ReplicaSets.
	refusal error
}

// listPods returns an empty index for a user who may not list pods.
func listPods(ctx context.Context, client *kube.Client, namespace string) (*podIndex, error) {
	index := &podIndex{
		pods:        map[string][]*kube.Live{},
		replicaSets: map[string][]*kube.Live{},
		terminating: map[string][]*kube.Live{},
	}
	err := client.List(ctx, kube.Pods(namespace), "", kube.WithHealth, func(pod *kube.Live) {
		into := index.pods
		if pod.Terminating {
			into = index.terminating
		}
		into[pod.Controller] = append(into[pod.Controller], pod)
	})
	if err == nil && len(index.pods)+len(index.terminating) > 0 {
		err = client.List(ctx, kube.ReplicaSets(namespace), "", kube.WithHealth, func(set *kube.Live) {
			if !set.Terminating {
				index.replicaSets[set.Controller] = append(index.replicaSets[set.Controller], set)
			}
		})
	}
	if err := stopIfUnanswered(ctx, "list the pods in "+namespace, err); err != nil {
		return nil, err
	}
	index.refusal = err
	return index, nil
}

// newest returns the pods of a workload's latest spec. Older pods say nothing about a revision, since the revision
// may be their fix.
func (x *podIndex) newest(workload *kube.Live) []*kube.Live {
	isCurrent := func(live *kube.Live) bool { return live.Health.Revision == workload.Health.Revision }
	switch workload.ID.Kind {
	case "Deployment":
		var pods []*kube.Live
		for _, set := range filter(x.replicaSets[workload.UID], isCurrent) {
			pods = append(pods, x.pods[set.UID]...)
		}
		return pods
	case "StatefulSet", "DaemonSet":
		return filter(x.pods[workload.UID], isCurrent)
	default:
		return x.pods[workload.UID]
	}
}

// all returns a workload's pods of every revision, including those that are being deleted.
func (x *podIndex) all(workload *kube.Live) []*kube.Live {
	pods := slices.Concat(x.pods[workload.UID], x.terminating[workload.UID])
	for _, set := range x.replicaSets[workload.UID] {
		pods = slices.Concat(pods, x.pods[set.UID], x.terminating[set.UID])
	}
	return pods
}

// diagnosePods judges a workload, whose own verdict is given, by the worst of its pods.
func diagnosePods(own health.Verdict, pods []*kube.Live) *diagnosis {
	found := &diagnosis{}
	var worst health.Verdict
	for _, pod := range pods {
		found.restarts += pod.Health.Restarts
		// An evicted pod is replaced, and a Job decides for itself how often its pods may fail.
		if !pod.Health.Ended && pod.Health.IsWorseThan(worst) {
			found.pod = pod
			worst = pod.Health
		}
	}
	if found.pod == nil || (own.State == health.Healthy && worst.State != health.Degraded && !worst.NotFound) {
		return found
	}
	worst.Reason = "pod " + found.pod.ID.Name + ": " + worst.Reason
	if own.Task && worst.Cause == health.CrashLoop {
		worst.State = health.Progressing
		worst.Cause = health.Other
	}
	if own.Cause == health.Terminal && (worst.Cause == health.Other || worst.Cause == health.CrashLoop) {
		worst.Cause = health.Terminal
	}
	worst.State = max(worst.State, own.State)
	found.verdict = &worst
	return found
}
