package health

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Node is what decides whether one of the cluster's nodes can run a pod.
type Node struct {
	Name   string
	Labels map[string]string
	Taints []Taint
	// Allocatable is empty until its kubelet has reported.
	Allocatable map[string]resource.Quantity
	// Ready is the status of the condition Ready. With False the kubelet still reports, and with Unknown it does not.
	Ready string
	// Since is when Ready last changed, in Unix seconds, or zero.
	Since    int64
	Cordoned bool
}

// IsReady reports whether the node runs pods.
func (n Node) IsReady() bool { return n.Ready == "True" }

// Taint keeps pods off a node.
type Taint struct{ Key, Value, Effect string }

// Placement is the part of a pod's spec that limits it to some nodes, in the shape of its JSON.
type Placement struct {
	NodeName     string
	NodeSelector map[string]string
	Affinity     struct {
		NodeAffinity struct {
			Required struct {
				NodeSelectorTerms []selectorTerm
			} `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		}
	}
	Tolerations []toleration
	Containers  []struct {
		Resources struct{ Requests map[string]resource.Quantity }
	}
}

type selectorTerm struct{ MatchExpressions, MatchFields []requirement }

type requirement struct {
	Key, Operator string
	Values        []string
}

type toleration struct{ Key, Operator, Value, Effect string }

// allows reports whether the pod could go to the node if the node were up and empty.
func (p Placement) allows(node Node) bool {
	if p.NodeName != "" {
		return p.NodeName == node.Name
	}
	for key, value := range p.NodeSelector {
		if found, ok := node.Labels[key]; !ok || found != value {
			return false
		}
	}
	terms := p.Affinity.NodeAffinity.Required.NodeSelectorTerms
	if len(terms) > 0 && !slices.ContainsFunc(terms, func(term selectorTerm) bool { return term.matches(node) }) {
		return false
	}
	return !slices.ContainsFunc(node.Taints, p.isExcludedBy) && p.fits(node)
}

// isExcludedBy ignores the taints that Kubernetes puts on a node only while the node is down.
func (p Placement) isExcludedBy(taint Taint) bool {
	isTemporary := strings.HasPrefix(taint.Key, "node.kubernetes.io/") ||
		strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/") ||
		taint.Key == "node.cilium.io/agent-not-ready"
	if isTemporary || taint.Effect == "PreferNoSchedule" {
		return false
	}
	return !slices.ContainsFunc(p.Tolerations, func(t toleration) bool {
		return (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == taint.Effect) &&
			(t.Operator == "Exists" || t.Value == taint.Value)
	})
}

// fits checks only CPU and memory, because a node that is down offers no devices.
func (p Placement) fits(node Node) bool {
	for _, name := range []string{"cpu", "memory"} {
		var sum resource.Quantity
		for _, container := range p.Containers {
			sum.Add(container.Resources.Requests[name])
		}
		if room, isKnown := node.Allocatable[name]; isKnown && sum.Cmp(room) > 0 {
			return false
		}
	}
	return true
}

func (term selectorTerm) matches(node Node) bool {
	meets := func(all []requirement, values map[string]string) bool {
		return !slices.ContainsFunc(all, func(r requirement) bool { return !r.isMetBy(values) })
	}
	return len(term.MatchExpressions)+len(term.MatchFields) > 0 && meets(term.MatchExpressions, node.Labels) &&
		meets(term.MatchFields, map[string]string{"metadata.name": node.Name})
}

func (r requirement) isMetBy(values map[string]string) bool {
	value, exists := values[r.Key]
	switch r.Operator {
	case "In":
		return exists && slices.Contains(r.Values, value)
	case "NotIn":
		return !exists || !slices.Contains(r.Values, value)
	case "Exists":
		return exists
	case "DoesNotExist":
		return !exists
	}
	found, errFound := strconv.Atoi(value)
	limit, errLimit := strconv.Atoi(strings.Join(r.Values, " "))
	return errFound == nil && errLimit == nil &&
		((r.Operator == "Gt" && found > limit) || (r.Operator == "Lt" && found < limit))
}
