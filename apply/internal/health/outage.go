package health

import (
	"slices"
)

// CrashLimit is the restarts after which a crash loop is taken for final.
const CrashLimit = 3

// Pod is one of a workload's.
type Pod struct {
	Verdict
	Name string
	// IsNewest says that it is of the workload's latest spec, and is not being deleted.
	IsNewest bool
	// IsLeaving says that it is being deleted. On a node that is off, it stays so for weeks.
	IsLeaving bool
}

// Workload is one that is not healthy, or a single pod, with all that shows whether a node is the cause.
type Workload struct {
	Kind      string
	Own       Verdict
	Placement Placement
	// Desired and Available count a DaemonSet's pods, by its status.
	Desired, Available int
	// Active counts a Job's pods, by its status.
	Active int
	// MountsClaim says that its pods have a volume which may still be attached to another node.
	MountsClaim bool
	// IsRefused says that its controller is not allowed to make pods.
	IsRefused bool
	// IsOnDelete says that its pods are replaced only when somebody deletes them.
	IsOnDelete bool
	// IsPastDeadline marks a Job that has failed for lack of time.
	IsPastDeadline bool
	// Pods are those of every revision. There are none if they may not be listed.
	Pods []Pod
	// IsNew says that it did not exist before the sync, so a rollback has nothing to restore.
	IsNew bool
	// AppliedAt is when a sync that is still under way wrote it, in Unix seconds, or zero.
	AppliedAt int64
	// FirstTriedAt is when its release was first tried, or zero. A rollback and a retry leave that as it is.
	FirstTriedAt int64
}

// hasFallen reports whether the node is not ready, and went down after the time. Zero is no time.
func (n Node) hasFallen(since int64) bool { return !n.IsReady() && since > 0 && n.Since > since }

// Cluster is the nodes at one moment.
type Cluster struct {
	Nodes []Node
	// Now and Grace are in seconds. A node that has come back gets Grace to start its pods.
	Now, Grace int64
}

// hasReturned reports whether the node has just come back, after the write at appliedAt.
func (c Cluster) hasReturned(node Node, appliedAt int64) bool {
	age := c.Now - node.Since
	return node.IsReady() && appliedAt > 0 && node.Since > appliedAt && age < c.Grace && age > -c.Grace
}

// Down returns the nodes that are not ready, or have been so since the write at appliedAt.
func (c Cluster) Down(appliedAt int64) []Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool {
		return n.IsReady() && !c.hasReturned(n, appliedAt)
	})
}

// Unschedulable returns those of Down, and then the cordoned ones: the nodes that take no new pod.
func (c Cluster) Unschedulable(appliedAt int64) []Node {
	closed := c.Down(appliedAt)
	for _, node := range c.Nodes {
		if node.Cordoned && node.IsReady() && !c.hasReturned(node, appliedAt) {
			closed = append(closed, node)
		}
	}
	return closed
}

// Reason words why the node is among the closed ones.
func (n Node) Reason() string {
	switch {
	case !n.IsReady():
		return "node " + n.Name + " is not ready"
	case n.Cordoned:
		return "node " + n.Name + " is cordoned"
	default:
		return "node " + n.Name + " has only just come back"
	}
}

// census sorts a workload's pods by what keeps them from being ready.
type census struct {
	// stranded are on a node that is down, and unplaced could go to a closed one.
	stranded, unplaced []held
	// broken are the newest pods that are not healthy although their node works.
	broken []Pod
	// ready counts the healthy pods on nodes that work, and updated the newest of those.
	ready, updated int
}

type held struct {
	pod  Pod
	node Node
}

func (c Cluster) count(w Workload) census {
	var found census
	down, closed := c.Down(w.AppliedAt), c.Unschedulable(w.AppliedAt)
	for _, pod := range w.Pods {
		on := slices.IndexFunc(down, func(n Node) bool { return n.Name == pod.Node })
		room := slices.IndexFunc(closed, w.Placement.allows)
		switch {
		case pod.Ended:
		case on >= 0 && isStranded(pod, down[on]):
			found.stranded = append(found.stranded, held{pod, down[on]})
		case pod.State == Healthy && pod.IsNewest:
			found.ready++
			found.updated++
		case pod.State == Healthy:
			found.ready++
		case !pod.IsNewest:
		case pod.Unschedulable && pod.Node == "" && room >= 0:
			found.unplaced = append(found.unplaced, held{pod, closed[room]})
		default:
			found.broken = append(found.broken, pod)
		}
	}
	return found
}

// isStranded is false where a kubelet that still reports has something to say about the pod.
// A network plugin that crashes is what makes its own node not ready.
func isStranded(pod Pod, node Node) bool {
	switch {
	case node.Ready != "True" && node.Ready != "False":
		return true
	case pod.State == Healthy:
		return !node.IsReady()
	default:
		isOwnFault := pod.Cause == ImageMissing || pod.NotFound || (pod.Cause == CrashLoop && pod.Restarts >= CrashLimit)
		return !pod.IsNewest || !isOwnFault
	}
}

// Explain returns a verdict if nodes are what keeps the workload from being healthy.
// If not, it returns the pods that are at fault.
func (c Cluster) Explain(w Workload) (v Verdict, broken []Pod, isNodes bool) {
	found := c.count(w)
	switch {
	case w.Own.Ended:
		v, isNodes = c.explainFailedTask(w, found)
	case w.IsRefused, w.Own.Cause == Paused:
	case len(found.broken) > 0:
		// A volume that is still attached to the dead node keeps a pod that has moved from starting.
		hasOwnFault := func(pod Pod) bool { return pod.Cause != Starting || pod.Started }
		hasMovedVolume := len(found.stranded) > 0 && w.MountsClaim && w.Kind != "DaemonSet"
		if hasMovedVolume && !slices.ContainsFunc(found.broken, hasOwnFault) {
			effect := "pod " + found.broken[0].Name + " may need a volume there"
			v = blameNode(w, NodeSuspected, found.stranded[0].node, effect)
			isNodes = true
		}
	case w.Kind == "DaemonSet":
		v, isNodes = c.explainDaemonSet(w, found)
	default:
		v, isNodes = c.explainReplicas(w, found)
	}
	return v, found.broken, isNodes
}

func blameNode(w Workload, cause Cause, node Node, effect string) Verdict {
	return Verdict{
		State: max(w.Own.State, Progressing), Cause: cause, Node: node.Name, Reason: node.Reason() + ", and " + effect,
	}
}

func (c Cluster) explainReplicas(w Workload, found census) (Verdict, bool) {
	isNewest := func(h held) bool { return h.pod.IsNewest }
	isStaying := func(h held) bool { return !h.pod.IsLeaving }
	fell := slices.IndexFunc(found.stranded, func(h held) bool { return isNewest(h) && h.node.hasFallen(w.AppliedAt) })
	switch {
	case fell >= 0 && !w.Own.Task:
		// The new pod may be what has taken its node down, and would then go on to the next one.
		first := found.stranded[fell]
		return blameNode(w, NodeSuspected, first.node, "it went down under the new pod "+first.pod.Name), true
	case len(found.unplaced) > 0:
		first, cause := found.unplaced[0], NodeDown
		// Nothing of it runs any more, and the release may be what has tied it to that node.
		if found.ready == 0 && !slices.ContainsFunc(found.stranded, isStaying) && !w.IsNew && !w.Own.Task {
			cause = NodeSuspected
		}
		return blameNode(w, cause, first.node, "no other node takes pod "+first.pod.Name), true
	case w.Own.Task && found.updated > 0 && !slices.ContainsFunc(found.stranded, isNewest):
		return Verdict{}, false // it has replaced the pods that it lost
	case len(found.stranded) > 0:
		first := found.stranded[0]
		return blameNode(w, NodeDown, first.node, "pod "+first.pod.Name+" is on it"), true
	case len(w.Pods) > 0, w.Kind == "Job" && w.Active == 0: // a node that is off keeps no pod from being created
		return Verdict{}, false
	}
	node, isCandidate := c.candidate(w)
	cause := NodeSuspected
	if w.Own.Task { // after a rollback, it would still start when the node is back
		cause = NodeDown
	}
	return blameNode(w, cause, node, "its pods may need that node"), isCandidate
}

// candidate returns a node that may hold up a workload whose pods cannot be seen. A cordoned
// node still runs its pods, so it counts only if the workload has no other place.
func (c Cluster) candidate(w Workload) (Node, bool) {
	nodes := c.Down(w.AppliedAt)
	if !c.hasOpenNode(w) {
		nodes = c.Unschedulable(w.AppliedAt)
	}
	if i := slices.IndexFunc(nodes, w.Placement.allows); i >= 0 {
		return nodes[i], true
	}
	return Node{}, false
}

func (c Cluster) hasOpenNode(w Workload) bool {
	return slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.IsReady() && !n.Cordoned && w.Placement.allows(n) })
}

// explainDaemonSet goes by counts, since each node that works must have a pod that is ready.
func (c Cluster) explainDaemonSet(w Workload, found census) (Verdict, bool) {
	down := slices.DeleteFunc(c.Down(w.AppliedAt), func(n Node) bool { return !w.Placement.allows(n) })
	eligible := slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool { return !w.Placement.allows(n) })
	// The controller stops counting a dead node unless the pods tolerate its taints. Even then, the
	// old pod that is left there uses up maxUnavailable.
	counted := max(0, min(len(down), w.Desired-(len(eligible)-len(down))))
	isInTheWay := counted > 0 || len(found.stranded) > 0 || len(w.Pods) == 0
	if len(down) == 0 || !isInTheWay || w.Available+counted < w.Desired {
		return Verdict{}, false
	}
	// A DaemonSet can be what takes a node down, and then a rollback may bring the node back.
	fell := slices.IndexFunc(down, func(n Node) bool { return n.hasFallen(w.AppliedAt) || n.hasFallen(w.FirstTriedAt) })
	isBack := slices.ContainsFunc(down, Node.IsReady)
	isRolledOut := found.ready > 0 && found.ready+counted >= w.Desired && (found.updated == found.ready || w.IsOnDelete)
	switch {
	case fell >= 0:
		return blameNode(w, NodeSuspected, down[fell], "it went down during the rollout"), true
	case isRolledOut && counted > 0 && !isBack:
		v := blameNode(w, NodeDown, down[0], "it runs on the other nodes only")
		v.State = Healthy
		return v, true
	default:
		return blameNode(w, NodeDown, down[0], "its rollout cannot end without that node"), true
	}
}

// explainFailedTask blames the nodes only if no pod has failed by itself.
func (c Cluster) explainFailedTask(w Workload, found census) (Verdict, bool) {
	isLost := func(pod Pod) bool { return pod.Cause == NodeLost }
	hasOwnFault := slices.ContainsFunc(w.Pods, func(pod Pod) bool { return pod.Ended && pod.Cause == Terminal })
	if hasOwnFault || len(found.broken) > 0 {
		return Verdict{}, false
	}
	if i := slices.IndexFunc(w.Pods, isLost); i >= 0 {
		pod := w.Pods[i]
		reason := "the node of pod " + pod.Name + " went down while the pod ran"
		return Verdict{State: Degraded, Cause: NodeLost, Node: pod.Node, Reason: reason}, true
	}
	if len(found.stranded) > 0 {
		first := found.stranded[0]
		return blameNode(w, NodeLost, first.node, "pod "+first.pod.Name+" was on it"), true
	}
	// At its deadline, a Job deletes its pods. One that had a working node to go to has hung there.
	node, isCandidate := c.candidate(w)
	hadNoNode := !c.hasOpenNode(w) || node.Since > w.AppliedAt
	return blameNode(w, NodeLost, node, "the Job ran out of time"), isCandidate && hadNoNode && w.IsPastDeadline
}
