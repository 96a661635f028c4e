package health

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

func TestWorkloadsAndCRDsGetTheStateThatKstatusGives(t *testing.T) {
	for kind, judge := range map[string]func(*unstructured.Unstructured) Verdict{
		"Deployment.apps":       judgeProgress,
		"ReplicaSet.apps":       judgeProgress,
		"StatefulSet.apps":      judgeProgress,
		"DaemonSet.apps":        judgeProgress,
		"ReplicationController": judgeProgress,

		"CustomResourceDefinition.apiextensions.k8s.io": judgeCRD,
	} {
		g := generator{rand.New(rand.NewPCG(1, 2))}
		seen := map[State]int{}
		for range 20_000 {
			object := g.object(kind)
			want := stateByKstatus(object)
			// kstatus calls this StatefulSet healthy even if it has no pods. judgeRollout has a rule of its own for it.
			if kind == "StatefulSet.apps" && isOnDelete(object) {
				continue
			}
			require.Equal(t, want, judge(object).State, "%v", object.Object)
			seen[want]++

			// The whole rule may be stricter than kstatus. It is more lenient only if the pods are meant to stay.
			if want != Healthy && !isOnDelete(object) && !isPaused(object) {
				require.NotEqual(t, Healthy, Rules{}.Judge(object).State, "%v", object.Object)
			}
		}
		for _, state := range []State{Healthy, Unknown, Progressing, Degraded} {
			require.Greater(t, seen[state], 100, "too few objects of kind %s have state %d", kind, state)
		}
	}
}

func stateByKstatus(object *unstructured.Unstructured) State {
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return Unknown
	case result.Status == status.CurrentStatus:
		return Healthy
	case result.Status == status.FailedStatus:
		return Degraded
	default:
		return Progressing
	}
}

// generator makes a healthy object and changes a few fields, because a false "healthy" is close to a true one.
type generator struct{ *rand.Rand }

var (
	statusCounts = []string{
		"replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "currentReplicas", "fullyLabeledReplicas",
		"desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady",
	}
	smallNumbers = []any{int64(0), int64(1), int64(2), int64(3), int64(4)}
	// otherFields has well-typed values for the fields that are not counts.
	otherFields = map[string][]any{
		"metadata.generation":          smallNumbers,
		"metadata.deletionTimestamp":   {"2026-01-01T00:00:00Z", ""},
		"spec.replicas":                smallNumbers,
		"spec.paused":                  {true, false},
		"spec.progressDeadlineSeconds": {int64(600), int64(math.MaxInt32)},
		"spec.updateStrategy.type":     {"RollingUpdate", "OnDelete"},
		"status":                       {nil},
		"status.observedGeneration":    smallNumbers,
		"status.currentRevision":       {"old", "new", ""},
		"status.updateRevision":        {"old", "new", ""},
		"status.conditions":            {nil},

		"spec.updateStrategy.rollingUpdate.partition": smallNumbers,
	}
	otherPaths      = slices.Sorted(maps.Keys(otherFields))
	conditionFields = map[string][]any{
		"type": {
			"Progressing", "Available", "ReplicaFailure", "NamesAccepted", "Established", "Stalled", "Reconciling",
		},
		"status":  {"True", "False", "Unknown", "true"},
		"reason":  {"NewReplicaSetAvailable", "ReplicaSetUpdated", "ProgressDeadlineExceeded", "Installing", ""},
		"message": {"text"},
	}
	conditionKeys = slices.Sorted(maps.Keys(conditionFields))
)

func pick[T any](g generator, values []T) T { return values[g.IntN(len(values))] }

func (g generator) object(kind string) *unstructured.Unstructured {
	replicas := pick(g, smallNumbers)
	counts := map[string]any{
		"observedGeneration": int64(2), "currentRevision": "new", "updateRevision": "new", "conditions": g.conditions(),
	}
	for _, name := range statusCounts {
		counts[name] = replicas
	}
	spec := map[string]any{"replicas": replicas, "progressDeadlineSeconds": int64(600)}
	if g.IntN(2) == 0 {
		spec["updateStrategy"] = map[string]any{"rollingUpdate": map[string]any{"partition": pick(g, smallNumbers)}}
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec, "status": counts}}
	object.SetGroupVersionKind(schema.ParseGroupKind(kind).WithVersion("v1"))
	object.SetGeneration(2)
	for range g.IntN(6) {
		if g.IntN(2) == 0 {
			g.change(counts, pick(g, statusCounts), smallNumbers)
		} else {
			path := pick(g, otherPaths)
			g.change(object.Object, path, otherFields[path])
		}
	}
	return object
}

func (g generator) conditions() []any {
	all := []any{
		map[string]any{"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
		map[string]any{"type": "Available", "status": "True"},
		map[string]any{"type": "NamesAccepted", "status": "True"},
		map[string]any{"type": "Established", "status": "True"},
	}
	for range g.IntN(3) {
		fields := map[string]any{}
		for _, key := range conditionKeys {
			fields[key] = pick(g, conditionFields[key])
		}
		all = append(all, fields)
	}
	for range g.IntN(3) {
		key := pick(g, conditionKeys)
		g.change(pick(g, all).(map[string]any), key, conditionFields[key])
	}
	if g.IntN(30) == 0 {
		all = append(all, g.anyType())
	}
	g.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// change removes the field at a path, or gives it one of values, or a value of any type.
func (g generator) change(fields map[string]any, path string, values []any) {
	keys := strings.Split(path, ".")
	value := pick(g, values)
	switch g.IntN(6) {
	case 0:
		unstructured.RemoveNestedField(fields, keys...)
		return
	case 1:
		value = g.anyType()
	}
	_ = unstructured.SetNestedField(fields, value, keys...) // An earlier change may have replaced the field's parent.
}

func (g generator) anyType() any {
	return pick(g, []any{nil, true, "2", 2.0, 1.5, int64(7), []any{}, []any{"a"}, map[string]any{}})
}
