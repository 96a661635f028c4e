package apply

import (
	"fmt"
	"slices"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/internal/base/problem"
)

const (
	nodeHint    = "start or uncordon the node, or delete its Node object if it is gone for good"
	imageHint   = "check the link to the image's registry and the pull secrets; raise timeout if it is only slow"
	unknownHint = "check that its controller runs, and that tender's user may read it"
	rolloutHint = "resume or promote the rollout, or push a revision that does not pause"
)

// fatal returns the items that no amount of waiting will fix. A crash loop is
// one only when nothing else is starting, since it may be waiting for that;
// and only in a workload that was written, since older pods bring restarts along.
func fatal(waiting []*item) []*item {
	isStarting := func(it *item) bool {
		cause := it.verdict().Cause
		return cause != health.CrashLoop && cause != health.Paused && !cause.IsNode()
	}
	alone := !slices.ContainsFunc(waiting, isStarting)
	return filter(waiting, func(it *item) bool {
		switch v := it.verdict(); v.Cause {
		case health.Terminal, health.ImageMissing, health.NodeLost:
			return true
		case health.CrashLoop:
			return alone && it.entry.Unproven && v.Restarts >= health.CrashLimit
		default:
			return v.NotFound
		}
	})
}

// classOf says what becomes of a release, given the causes for which its wait has ended.
// isNodeSuspected says that a node is down, and that an object with no pods to show may need it.
func classOf(causes []health.Cause, isNodeSuspected bool) Class {
	some := func(among ...health.Cause) bool {
		return slices.ContainsFunc(causes, func(c health.Cause) bool { return slices.Contains(among, c) })
	}
	all := func(among ...health.Cause) bool {
		return !slices.ContainsFunc(causes, func(c health.Cause) bool { return !slices.Contains(among, c) })
	}
	switch {
	case some(health.Terminal, health.ImageMissing):
		return Failed
	case some(health.ImageWait): // the others may only be waiting for that one, and crash meanwhile
		return Stalled
	case some(health.CrashLoop):
		return Failed
	case all(health.NodeDown, health.Paused): // a rollback would only disturb what works
		return Transient
	case isNodeSuspected, slices.ContainsFunc(causes, health.Cause.IsNode), all(health.Undecided, health.Paused):
		return Stalled
	default:
		return Failed
	}
}

// blame returns the error for items that ended a wait. downNode, if set, is a node that may be the cause.
//
// A Failed error has only the release's own faults, and a Stalled one starts with a problem that
// is not the release's. The status tells the two apart by that.
func (r *run) blame(items []*item, prefix string, downNode *health.Node) error {
	var causes []health.Cause
	var own, others []*Problem
	for _, it := range worstFirst(items) {
		causes = append(causes, it.verdict().Cause)
		p := r.problemOf(it, prefix)
		if problem.IsStall(p.Code) || p.Code == problem.RolloutPaused {
			others = append(others, p)
		} else {
			own = append(own, p)
		}
		r.report(it, Errored, p.Message)
	}
	class := classOf(causes, downNode != nil)
	if class == Failed {
		return failure(class, own)
	}
	if class == Stalled && downNode != nil {
		suspicion := problem.New(problem.NodeUnavailable, downNode.Reason()+", which may be the cause")
		others = append(others, suspicion.WithHint(nodeHint))
	}
	return failure(class, slices.Concat(others, own))
}

func (r *run) problemOf(it *item, prefix string) *Problem {
	v := it.verdict()
	p := problem.New(problem.Unhealthy, prefix+r.reason(it.live, v)).About(it.entry.ID())
	switch {
	case v.Cause == health.ImageWait && v.NotFound:
		p.Code = problem.ImageUnavailable
		p.Hint = "check the image's name, and that the node can pull it or has it"
	case v.Cause == health.ImageWait:
		p.Code, p.Hint = problem.ImageUnavailable, imageHint
	case v.Cause.IsNode():
		p.Code, p.Hint = problem.NodeUnavailable, nodeHint
	case v.Cause == health.Undecided:
		p.Code, p.Hint = problem.HealthUnknown, unknownHint
	case v.Cause == health.Paused:
		p.Code, p.Hint = problem.RolloutPaused, rolloutHint
	case it.entry.Hook:
		p.Code = problem.HookFailed
		p.Message = it.object.Phase.String() + " hook: " + p.Message
		p.Hint = fmt.Sprintf("see its log: kubectl -n %s logs %s/%s", it.entry.Namespace, it.entry.Kind, it.entry.Name)
	case v.Cause == health.ImageMissing:
		p.Hint = "push the image, or correct its name"
	case it.live != nil && it.live.Health.Job != "":
		p.Hint = fmt.Sprintf("see Helm's log: kubectl -n %s logs job/helm-install-%s", it.entry.Namespace, it.entry.Name)
	case v.State == health.Progressing:
		p.Hint = "raise timeout if it is only slow"
	}
	return p
}
