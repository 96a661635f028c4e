package apply

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
)

// finding is what an object's own status does not tell.
type finding struct {
	// verdict, if set, takes the place of the object's own.
	verdict *health.Verdict
	// pod is the worst of its newest pods, if one is not healthy.
	pod      *kube.Live
	restarts int64
}

// podView is the pods of one namespace, by the workload that they belong to.
type podView struct {
	pods, replicaSets map[string][]*kube.Live // by their controller's UID
}

// viewPods gives an empty view to a user who may not read pods.
func (r *run) viewPods(ctx context.Context, namespace string) (*podView, error) {
	v := &podView{pods: map[string][]*kube.Live{}, replicaSets: map[string][]*kube.Live{}}
	list := func(ref kube.Ref, into map[string][]*kube.Live) error {
		return r.client.List(ctx, ref, "", kube.WithHealth, func(live *kube.Live) {
			if !live.Terminating {
				into[live.Controller] = append(into[live.Controller], live)
			}
		})
	}
	err := list(kube.Pods(namespace), v.pods)
	if err == nil && len(v.pods) > 0 {
		err = list(kube.ReplicaSets(namespace), v.replicaSets)
	}
	if err := unanswered(ctx, "list the pods in "+namespace, err); err != nil {
		return nil, err
	}
	return v, nil
}

// newest returns the pods of a workload's latest spec. The older ones say
// nothing of a revision: it may be the very one that mends them.
func (v *podView) newest(workload *kube.Live) []*kube.Live {
	current := func(live *kube.Live) bool { return live.Health.Revision == workload.Health.Revision }
	switch workload.ID.Kind {
	case "Deployment":
		var pods []*kube.Live
		for _, set := range filter(v.replicaSets[workload.UID], current) {
			pods = append(pods, v.pods[set.UID]...)
		}
		return pods
	case "StatefulSet", "DaemonSet":
		return filter(v.pods[workload.UID], current)
	default:
		return v.pods[workload.UID]
	}
}

// examine looks behind the items that are not healthy, and with soaking also
// behind those that must prove that they stay so.
func (r *run) examine(ctx context.Context, items []*item, soaking bool) error {
	views, late := map[string]*podView{}, map[string]bool{}
	for _, it := range items {
		if it.finding = nil; it.live == nil {
			continue
		}
		own, namespace := it.live.Health, it.entry.Namespace
		var err error
		switch {
		case own.Cause == health.Unbound && own.StorageClass != "":
			err = r.examineClaim(ctx, it, late)
		case own.HasPods && !own.Ended && (own.State != health.Healthy || (soaking && it.entry.Unproven)):
			if views[namespace] == nil {
				if views[namespace], err = r.viewPods(ctx, namespace); err != nil {
					return err
				}
			}
			it.finding = diagnose(own, views[namespace].newest(it.live))
		case it.entry.Kind == "Pod":
			it.finding = &finding{pod: it.live, restarts: own.Restarts}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// examineClaim settles a claim that binds only once a pod uses it. To wait for
// it would deadlock the wave before that pod.
func (r *run) examineClaim(ctx context.Context, it *item, late map[string]bool) (err error) {
	class := it.live.Health.StorageClass
	if _, known := late[class]; !known {
		if late[class], err = r.bindsLate(ctx, class); kube.Classify(err) == kube.Down {
			return unreachable(ctx, err)
		}
	}
	if late[class] {
		it.finding = &finding{verdict: &health.Verdict{}}
	}
	return nil
}

// diagnose lets the worst pod speak for its workload.
func diagnose(own health.Verdict, pods []*kube.Live) *finding {
	f := &finding{}
	for _, pod := range pods {
		f.restarts += pod.Health.Restarts
		// An evicted pod is replaced, and a Job decides for itself how often its pods may fail.
		if pod.Health.State > health.Healthy && !pod.Health.Ended && (f.pod == nil || pod.Health.State > f.pod.Health.State) {
			f.pod = pod
		}
	}
	if f.pod == nil {
		return f
	}
	v := f.pod.Health
	if own.State == health.Healthy && v.State != health.Degraded {
		return f
	}
	v.Reason = "pod " + f.pod.ID.Name + ": " + v.Reason
	if own.Task && v.Cause == health.CrashLoop {
		v.State, v.Cause = health.Progressing, health.Other
	}
	if own.Cause == health.Terminal && v.Cause != health.ImageWait && v.Cause != health.Starting {
		v.Cause = health.Terminal
	}
	v.State = max(v.State, own.State)
	f.verdict = &v
	return f
}

// readEvents adds what the kubelet last said of pods that are still starting,
// which alone tells a slow pull from a volume that will never mount.
func (r *run) readEvents(ctx context.Context, items []*item) {
	for _, it := range items {
		v := it.verdict()
		if v.Cause != health.Starting || it.finding == nil || it.finding.pod == nil {
			continue
		}
		event, _ := r.client.LastEvent(ctx, it.finding.pod) // it only adds detail
		if event.Reason == "Pulling" {
			v.Cause = health.ImageWait
		}
		if event.Reason != "" {
			v.Reason += "; " + event.Reason + ": " + event.Message
		}
		it.finding.verdict = &v
	}
}

// catchUpTime bounds the wait for a StatefulSet's controller to see its new spec.
const catchUpTime = 15 * time.Second

// unstick deletes a StatefulSet's broken pod of an older spec. Its controller
// waits for that pod to be ready before it replaces it, and so for ever.
func (r *run) unstick(ctx context.Context, items []*item) error {
	for _, it := range items {
		if it.live == nil || !it.live.Health.Rolls || !it.entry.Unproven || r.Mode == Repair || troubled(it) || it.live.Generation == 1 {
			continue
		}
		err := until(ctx, catchUpTime, func() (bool, error) {
			view, err := r.viewPods(ctx, it.entry.Namespace)
			if err != nil {
				return false, err
			}
			broken := filter(view.pods[it.live.UID], r.isStuck)
			if len(broken) == 0 {
				return true, nil
			}
			now, err := r.client.Get(ctx, it.ref(), kube.WithHealth)
			if err != nil || now == nil || !now.Health.HasPods {
				return false, nil
			}
			for _, pod := range filter(broken, func(pod *kube.Live) bool { return pod.Health.Revision != now.Health.Revision }) {
				ref := kube.Pods(pod.ID.Namespace)
				ref.Name = pod.ID.Name
				if r.client.Delete(ctx, ref, &kube.Live{UID: pod.UID}, metav1.DeletePropagationBackground) == nil {
					r.report(it, it.outcome.Action, "its broken pod "+ref.Name+" was deleted, to be replaced")
				}
			}
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) isStuck(pod *kube.Live) bool {
	broken := slices.Contains([]health.Cause{health.CrashLoop, health.ImageMissing, health.ImageWait}, pod.Health.Cause)
	return broken || (r.Mode == Rollback && pod.Health.State != health.Healthy)
}
