package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/evidence"
	"github.com/tender-edge/tender/internal/base/mask"
)

// These bound the requests for one Evidence, and its size.
const (
	maxEvidenceObjects = 5
	// maxEvidencePods is for each object. Replicas mostly fail in the same way.
	maxEvidencePods       = 2
	maxEvidenceContainers = 6
	maxEvidenceEvents     = 20
	// maxRemarkSize is for a reason, and for the message of an event or a gap.
	maxRemarkSize = 512
)

// gatherer reads one Evidence, as the request's user. It never fails: what it cannot read becomes a gap.
type gatherer struct {
	call      *call
	diagnoser *diagnoser
	snap      *snapshot
	// suspects are the containers whose logs readTexts reads, and subjects the objects whose events it reads.
	secrets  []string
	suspects []suspect
	subjects []*kube.Live

	// mu guards found while readTexts runs.
	mu    sync.Mutex
	found Evidence
}

type suspect struct {
	health.Suspect
	pod kube.ID
}

func newGatherer(c *call, d *diagnoser) *gatherer {
	return &gatherer{
		call: c, diagnoser: d, snap: newSnapshot(c), secrets: secretsInLogs(c.Request),
		found: Evidence{GatheredAt: clock.Timestamp()},
	}
}

// addItems chooses the pods and containers of the items. Each item gets its worst pod before any gets a second one.
func (g *gatherer) addItems(ctx context.Context, items []*item) {
	if len(items) > maxEvidenceObjects {
		g.addGap(evidence.OverLimit, fmt.Sprintf("only %d of %d objects were read", maxEvidenceObjects, len(items)))
		items = items[:maxEvidenceObjects]
	}
	pods := map[*item][]*kube.Live{}
	for _, it := range items {
		if it.live == nil {
			g.addGap(evidence.Gone, it.entry.ID().String()+" is missing, or cannot be read")
			continue
		}
		g.subjects = append(g.subjects, it.live)
		pods[it] = worstPodsFirst(g.podsOf(ctx, it))
	}
	for rank := range maxEvidencePods {
		for _, it := range filter(items, func(it *item) bool { return rank < len(pods[it]) }) {
			pod := pods[it][rank]
			if pod != it.live {
				g.subjects = append(g.subjects, pod)
			}
			g.addContainers(ctx, it, pod)
		}
	}
}

// podsOf returns the pods of the item's latest spec. The log of an older pod would be taken for the revision's.
func (g *gatherer) podsOf(ctx context.Context, it *item) []*kube.Live {
	workload := it.live
	if workload.Health.Job != "" {
		workload = g.chartJob(ctx, it)
	}
	switch {
	case it.entry.Kind == "Pod" && it.entry.Group == "":
		return []*kube.Live{it.live}
	case workload == nil || !workload.Health.HasPods:
		return nil
	}
	index, err := g.snap.listPods(ctx, workload.ID.Namespace)
	if err == nil {
		err = index.refusal
	}
	if err != nil {
		g.addError(ctx, "list the pods in "+workload.ID.Namespace, err)
		return nil
	}
	if workload.Health.Task {
		pods := index.all(workload)
		if len(pods) == 0 && workload.Health.Ended {
			g.addGap(evidence.Gone, "the pods of "+workload.ID.String()+" were already deleted")
		}
		return pods
	}
	// The reason why a Deployment has no pods is in the events of its ReplicaSet.
	sets := index.replicaSets[workload.UID]
	isNewest := func(set *kube.Live) bool { return set.Health.Revision == workload.Health.Revision }
	if i := slices.IndexFunc(sets, isNewest); i >= 0 {
		g.subjects = append(g.subjects, sets[i])
	}
	return index.newest(workload)
}

// chartJob returns the Job that installs a HelmChart's latest spec, or nil.
func (g *gatherer) chartJob(ctx context.Context, it *item) *kube.Live {
	ref := kube.Jobs(it.entry.Namespace)
	ref.Name = it.live.Health.Job
	job, err := g.call.client.Get(ctx, ref, kube.WithHealth)
	if err != nil {
		g.addError(ctx, "read "+ref.String(), err)
	}
	if job == nil || !health.IsJobCurrent(it.live.Health, job.Health, g.diagnoser.chartHistory(it)) {
		return nil
	}
	return job
}

// worstPodsFirst leaves out the pods that have never failed, unless there are no others. Among equals, the pod that
// has changed last is first, which for a Job is its last try.
func worstPodsFirst(pods []*kube.Live) []*kube.Live {
	hasFailed := func(p *kube.Live) bool { return p.Health.State != health.Healthy || p.Health.Restarts > 0 }
	failing := filter(pods, hasFailed)
	if len(failing) == 0 {
		failing = filter(pods, func(p *kube.Live) bool { return !p.Health.Ended })
	}
	return slices.SortedFunc(slices.Values(failing), func(a, b *kube.Live) int {
		return cmp.Or(
			cmp.Compare(b.Health.Restarts, a.Health.Restarts),
			cmp.Compare(b.Health.State, a.Health.State),
			cmp.Compare(len(b.ResourceVersion), len(a.ResourceVersion)),
			cmp.Compare(b.ResourceVersion, a.ResourceVersion))
	})
}

// addContainers reads the pod again, because a kube.Live never has a container's own text.
func (g *gatherer) addContainers(ctx context.Context, it *item, pod *kube.Live) {
	ref := kube.Pods(pod.ID.Namespace)
	ref.Name = pod.ID.Name
	body, err := g.call.client.Read(ctx, ref)
	var object unstructured.Unstructured
	if body != nil {
		err = object.UnmarshalJSON(body)
	}
	if err != nil {
		g.addError(ctx, "read "+ref.String(), err)
		return
	}
	if string(object.GetUID()) != pod.UID {
		g.addGap(evidence.Gone, ref.String()+" was already deleted")
		return
	}
	for _, s := range health.Suspects(&object) {
		if len(g.suspects) == maxEvidenceContainers {
			g.addGap(evidence.OverLimit, fmt.Sprintf("only %d containers were read", maxEvidenceContainers))
			return
		}
		s.Object = it.entry.ID().String()
		s.Pod = ref.String()
		s.Reason = g.clean(s.Reason, maxRemarkSize)
		s.Message = g.clean(s.Message, evidence.MaxMessageSize)
		g.suspects = append(g.suspects, suspect{s, pod.ID})
	}
}

// readTexts reads all logs and events at once, so that a kubelet which does not answer costs only its own logs.
func (g *gatherer) readTexts(ctx context.Context) {
	var reads sync.WaitGroup
	g.found.Containers = make([]evidence.Container, len(g.suspects))
	for i, s := range g.suspects {
		reads.Go(func() { g.found.Containers[i] = g.withLog(ctx, s) })
	}
	for _, subject := range g.subjects {
		reads.Go(func() { g.addEvents(ctx, subject) })
	}
	reads.Wait()
}

func (g *gatherer) withLog(ctx context.Context, s suspect) evidence.Container {
	if s.State == evidence.Waiting {
		return s.Container
	}
	log, err := g.call.client.Log(ctx, s.pod, s.Name, s.IsPrevious)
	if s.IsPrevious && errors.Is(err, kube.ErrLogGone) {
		// The kubelet keeps one dead instance. So the container has crashed again since its status was read.
		log, err = g.call.client.Log(ctx, s.pod, s.Name, false)
	}
	s.Log = evidence.Tail(mask.Text(log, g.secrets))
	if err != nil {
		s.LogGap = new(g.gapOf(ctx, "read the log", err))
	}
	return s.Container
}

func (g *gatherer) addEvents(ctx context.Context, subject *kube.Live) {
	events, err := g.call.client.Warnings(ctx, subject)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil {
		g.addError(ctx, "list events", err)
	}
	for _, event := range events {
		event.Reason = g.clean(event.Reason, maxRemarkSize)
		event.Message = g.clean(event.Message, maxRemarkSize)
		g.found.Events = append(g.found.Events, event)
	}
}

func (g *gatherer) result() *Evidence {
	found := g.found
	slices.SortStableFunc(found.Events, func(a, b evidence.Event) int {
		return cmp.Or(a.LastSeenAt.Compare(b.LastSeenAt), cmp.Compare(a.Object, b.Object))
	})
	found.Events = found.Events[max(0, len(found.Events)-maxEvidenceEvents):]
	found.Fit()
	return &found
}

// clean masks before it shortens, since half of a secret would not be recognized.
func (g *gatherer) clean(text string, limit int) string {
	return evidence.Shorten(strings.TrimSpace(mask.Text(text, g.secrets)), limit)
}

func (g *gatherer) addError(ctx context.Context, verb string, err error) {
	gap := g.gapOf(ctx, verb, err)
	g.addGap(gap.Cause, gap.Message)
}

func (g *gatherer) addGap(cause evidence.Cause, message string) {
	if gap := (evidence.Gap{Cause: cause, Message: message}); !slices.Contains(g.found.Gaps, gap) {
		g.found.Gaps = append(g.found.Gaps, gap)
	}
}

func (g *gatherer) gapOf(ctx context.Context, verb string, err error) evidence.Gap {
	cause := evidence.Unavailable
	reason := err.Error()
	switch fault := kube.Classify(err); {
	case errors.Is(err, kube.ErrTooLarge):
		cause = evidence.OverLimit
	case errors.Is(err, kube.ErrLogGone), fault == kube.Absent:
		cause = evidence.Gone
	case fault == kube.Forbidden:
		cause = evidence.Forbidden
	case ctx.Err() != nil:
		reason = "there was no answer in time"
	}
	return evidence.Gap{Cause: cause, Message: g.clean("cannot "+verb+": "+reason, maxRemarkSize)}
}
