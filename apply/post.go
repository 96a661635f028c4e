package apply

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/prefetch"
	"github.com/tender-edge/tender/internal/base/problem"
)

// sparePods is how many more pods each node must have room for, for a keeper to be critical. On
// a full node, the scheduler would delete a workload's pod to make way for it.
const sparePods = 20

// post is one keeper through one call to PrefetchImages.
type post struct {
	*keeping
	prefetch.DaemonSet
	from *Images

	set kube.DaemonSet
	// findings has those of each pod, by its node and then by image.
	findings map[string]map[string]prefetch.Finding
	// trouble holds for all of its images, and homeless says that its Namespace is not there.
	trouble  prefetch.Finding
	homeless bool
	// isQuotaFull says that a Blocked trouble is for want of room in a ResourceQuota.
	isQuotaFull bool
}

// quotaFull is how the API server says that a ResourceQuota has no room.
const quotaFull = "exceeded quota"

// tend writes nothing while the keeper has all of its images.
func (p *post) tend(ctx context.Context) error {
	complete, err := p.look(ctx)
	if err == nil && !complete {
		err = p.write(ctx)
	}
	refusal, isOurs := errors.AsType[*Problem](err)
	switch fault := kube.Classify(err); {
	case err == nil:
	case isOurs:
		p.trouble = prefetch.Finding{State: prefetch.Blocked, Reason: refusal.Message}
		p.isQuotaFull = refusal.Reason == problem.ReasonQuotaFull
	case fault == kube.Down:
		return unreachable(ctx, err)
	default:
		p.trouble = prefetch.Finding{State: prefetch.Blocked, Reason: "its keeper cannot be made: " + err.Error()}
		p.isQuotaFull = says(err.Error(), quotaFull)
	}
	return nil
}

func (p *post) look(ctx context.Context) (complete bool, err error) {
	if p.set, err = p.client.ReadDaemonSet(ctx, p.Ref()); err != nil {
		return false, err
	}
	var pods []kube.Pod
	if p.set.Metadata.UID != "" {
		if pods, err = p.client.ListPods(ctx, p.DaemonSet.Namespace, prefetch.Label+"="+p.Name); err != nil {
			return false, err
		}
	}
	p.findings = map[string]map[string]prefetch.Finding{}
	complete = true
	for _, pod := range pods {
		if node := pod.Spec.NodeName; node == "" || p.nodes == nil || p.nodes[node].Ready {
			complete = p.judgePod(ctx, pod) && complete
		}
	}
	if status := p.set.Status; p.set.Metadata.UID != "" && status.ObservedGeneration >= p.set.Metadata.Generation && len(pods) >= status.DesiredNumberScheduled {
		return complete, nil
	}
	p.trouble = prefetch.Finding{State: prefetch.Pulling}
	if event := p.lastEvent(ctx, p.set.Metadata.UID); event.Reason == "FailedCreate" {
		p.trouble = prefetch.Finding{State: prefetch.Blocked, Reason: "its keeper gets no pod: " + event.Message}
		p.isQuotaFull = says(event.Message, quotaFull)
		// A new Namespace gets its default account a moment later.
		if says(event.Message, "error looking up service account") {
			p.trouble.State = prefetch.Pulling
		}
	}
	return false, nil
}

func (p *post) lastEvent(ctx context.Context, uid string) (event kube.Event) {
	if uid != "" {
		event, _ = p.client.LastEvent(ctx, &kube.Live{ID: p.Ref().ID, UID: uid}) // it only adds a reason
	}
	return event
}

func (p *post) judgePod(ctx context.Context, pod kube.Pod) (complete bool) {
	node := pod.Spec.NodeName
	findings := map[string]prefetch.Finding{}
	var event *kube.Event
	p.findings[node], complete = findings, true
	for container, image := range p.Containers() {
		f := p.Judge(pod, container, p.MayPull)
		if f.State == prefetch.Pulling && event == nil {
			event = new(p.lastEvent(ctx, pod.Metadata.UID))
		}
		if f.State == prefetch.Pulling && event.Reason == "FailedCreatePodSandBox" {
			f = prefetch.Finding{State: prefetch.Failing, Reason: "its keeper cannot start: " + event.Message}
		}
		findings[image] = f
		complete = complete && f.State == prefetch.Present
		if prefetch.HasContainer(pod, container) {
			p.present[[2]string{node, image}] = true
		}
	}
	return complete
}

func (p *post) write(ctx context.Context) error {
	program, _, err := p.client.Apply(ctx, p.ConfigMap())
	if kube.Classify(err) == kube.Absent {
		if err = p.makeNamespace(ctx); err == nil {
			program, _, err = p.client.Apply(ctx, p.ConfigMap())
		}
	}
	if err != nil {
		return err
	}
	m := prefetch.Settings{Owner: program.UID, MayPull: p.MayPull, Priority: p.set.Spec.Template.Spec.PriorityClassName}
	if m.Secrets, err = p.pullSecrets(ctx, program.UID); err != nil {
		return err
	}
	if m.Ranges, err = p.root.ListLimitRanges(ctx, p.DaemonSet.Namespace); kube.Classify(err) == kube.Down {
		return err
	}
	if p.set.Metadata.UID == "" && p.hasRoom(ctx) {
		m.Priority = prefetch.CriticalPriority
	}
	_, _, err = p.client.Apply(ctx, p.Manifest(m))
	return err
}

// makeNamespace gives it the marks and labels that it will have, so that the sync finds it its own.
func (p *post) makeNamespace(ctx context.Context) error {
	name := p.DaemonSet.Namespace
	switch declared := p.from.aids[kube.NamespaceRef(name).ID]; {
	case p.from != p.Next:
	case declared != nil:
		_, _, err := p.client.Apply(ctx, declared.Payload())
		return err
	case p.CreateNamespace && name == p.from.namespace:
		return p.client.CreateNamespace(ctx, name)
	}
	p.homeless = true
	return problem.New(problem.MissingNamespace, "the Namespace "+name+" does not exist, and the bundle does not bring it")
}

// pullSecrets returns the keeper's, with a copy in place of each that the manifests have.
func (p *post) pullSecrets(ctx context.Context, owner string) (all []prefetch.SecretRef, _ error) {
	for i, name := range p.Secrets {
		if declared := p.from.aids[kube.ID{Kind: "Secret", Namespace: p.DaemonSet.Namespace, Name: name}]; declared != nil {
			copied := p.Secret(owner, fmt.Sprint(i), declared.Body)
			if _, _, err := p.client.Apply(ctx, copied); kube.Classify(err) == kube.Down {
				return nil, err
			} else if err != nil {
				refusal := problem.New(problem.ApplyFailed, "its pull secret cannot be copied: "+declared.Explain(err))
				if says(err.Error(), quotaFull) {
					refusal.Reason = problem.ReasonQuotaFull
				}
				return nil, refusal
			}
			name = copied.Ref.Name
		}
		all = append(all, prefetch.SecretRef{Name: name})
	}
	return all, nil
}

func (p *post) hasRoom(ctx context.Context) bool {
	room := math.MaxInt
	for _, node := range p.nodes {
		room = min(room, node.Pods)
	}
	err := p.root.List(ctx, kube.Pods(""), "", kube.MetadataOnly, func(*kube.Live) { room-- })
	return err == nil && p.nodes != nil && room >= sparePods
}
