package health

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
)

func placement(t *testing.T, spec string) (p Placement) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(spec), &p))
	return p
}

func TestWhichNodesAPodCanGoTo(t *testing.T) {
	node := Node{
		Name: "a", Labels: map[string]string{"camera": "usb", "ports": "4"},
		Taints:      []Taint{{"node.kubernetes.io/unreachable", "", "NoSchedule"}, {"old", "", "PreferNoSchedule"}},
		Allocatable: map[string]resource.Quantity{"cpu": resource.MustParse("2")},
	}
	affinity := func(terms string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" +
			terms + "]}}}"
	}
	matching := func(requirement string) string { return affinity("{matchExpressions: [{" + requirement + "}]}") }
	const asks = "{resources: {requests: {cpu: 1500m}}}"
	for spec, want := range map[string]bool{
		"{}":                          true,
		"nodeName: a":                 true,
		"nodeName: b":                 false,
		"nodeSelector: {camera: usb}": true,
		"nodeSelector: {gpu: ''}":     false,

		"containers: [" + asks + "]":               true,
		"containers: [" + asks + ", " + asks + "]": false,

		matching("key: camera, operator: In, values: [usb]"):    true,
		matching("key: camera, operator: NotIn, values: [usb]"): false,
		matching("key: gpu, operator: Exists"):                  false,
		matching("key: gpu, operator: DoesNotExist"):            true,
		matching("key: ports, operator: Gt, values: ['3']"):     true,
		matching("key: ports, operator: Lt, values: ['3']"):     false,
		affinity("{}"): false,
		affinity("{}, {matchFields: [{key: metadata.name, operator: In, values: [a]}]}"): true,
	} {
		require.Equal(t, want, placement(t, spec).allows(node), spec)
	}
	node.Taints = append(node.Taints, Taint{"role", "till", "NoSchedule"})
	for spec, want := range map[string]bool{
		"{}":                                false,
		"tolerations: [{operator: Exists}]": true,
		"tolerations: [{key: role, value: till}]":                         true,
		"tolerations: [{key: role, value: door}]":                         false,
		"tolerations: [{key: role, operator: Exists, effect: NoExecute}]": false,
	} {
		require.Equal(t, want, placement(t, spec).allows(node), spec)
	}
}

func TestWhetherANodeIsTheCause(t *testing.T) {
	const appliedAt = 1000
	var (
		up       = Node{Name: "up", Ready: "True"}
		off      = Node{Name: "b", Ready: "Unknown", Since: appliedAt - 500}
		fallen   = Node{Name: "b", Ready: "False", Since: appliedAt + 10}
		back     = Node{Name: "b", Ready: "True", Since: appliedAt + 290}
		longBack = Node{Name: "b", Ready: "True", Since: appliedAt - 10}
		cordoned = Node{Name: "b", Ready: "True", Cordoned: true}

		ready    = Verdict{}
		unready  = Verdict{State: Progressing, Cause: Starting, Started: true}
		creating = Verdict{State: Progressing, Cause: Starting}
		crashing = Verdict{State: Degraded, Cause: CrashLoop, Restarts: CrashLimit}
		pending  = Verdict{State: Progressing, Unschedulable: true}
		exited   = Verdict{State: Degraded, Cause: Terminal, Ended: true}
		lost     = Verdict{State: Degraded, Cause: NodeLost, Ended: true}

		itsOwn    = outcome{Healthy, Other}
		waits     = outcome{Progressing, NodeDown}
		suspected = outcome{Progressing, NodeSuspected}
		passes    = outcome{Healthy, NodeDown}
		runsAgain = outcome{Degraded, NodeLost}
	)
	old := func(v Verdict, node string) Pod {
		v.Node = node
		return Pod{Verdict: v}
	}
	pod := func(v Verdict, node string) Pod { return Pod{Verdict: old(v, node).Verdict, IsNewest: true} }
	app := func(pods ...Pod) Workload {
		return Workload{Kind: "Deployment", Own: Verdict{State: Progressing}, Pods: pods, AppliedAt: appliedAt}
	}
	daemons := func(desired, available int, pods ...Pod) Workload {
		w := app(pods...)
		w.Kind = "DaemonSet"
		w.Desired = desired
		w.Available = available
		return w
	}
	task := func(own Verdict, pods ...Pod) Workload {
		w := app(pods...)
		own.Task = true
		w.Kind = "Job"
		w.Own = own
		return w
	}
	but := func(w Workload, change func(*Workload)) Workload {
		change(&w)
		return w
	}
	tiedTo := func(node string) func(*Workload) { return func(w *Workload) { w.Placement.NodeName = node } }
	refused := func(w *Workload) { w.IsRefused = true }
	added := func(w *Workload) { w.IsNew = true }
	late := func(w *Workload) { w.IsPastDeadline = true }
	mounting := func(w *Workload) { w.MountsClaim = true }
	leaving := func(p Pod) Pod {
		p.IsLeaving = true
		return p
	}
	running := Verdict{State: Progressing}

	for name, c := range map[string]struct {
		node     Node
		workload Workload
		want     outcome
	}{
		"a pod is on the node":           {off, app(pod(ready, "up"), pod(unready, "b")), waits},
		"an old pod cannot leave it":     {off, app(old(unready, "b")), waits},
		"its last report was a crash":    {off, app(pod(crashing, "b")), waits},
		"a crash loop on a live node":    {off, app(pod(crashing, "up"), pod(unready, "b")), itsOwn},
		"a probe fails on a live node":   {off, app(pod(unready, "up"), old(unready, "b")), itsOwn},
		"a crash that a kubelet reports": {fallen, app(pod(crashing, "b")), itsOwn},
		"a volume may be on the node": {
			off, but(app(pod(creating, "up"), old(unready, "b")), mounting), suspected,
		},
		"it has no such volume":               {off, app(pod(creating, "up"), old(unready, "b")), itsOwn},
		"only an evicted pod is left":         {off, app(pod(pending, ""), leaving(old(unready, "b"))), suspected},
		"a new pod may have felled the node":  {fallen, app(pod(unready, "b")), suspected},
		"a quota refuses its pods":            {off, but(app(old(unready, "b")), refused), itsOwn},
		"only the node has room":              {off, app(old(ready, "up"), pod(pending, "")), waits},
		"only a cordoned node has room":       {cordoned, app(old(ready, "up"), pod(pending, "")), waits},
		"no room, and nothing of it runs":     {off, app(pod(pending, "")), suspected},
		"no room for a new workload":          {off, but(app(pod(pending, "")), added), waits},
		"no node at all would take it":        {off, but(app(pod(pending, "")), tiedTo("c")), itsOwn},
		"a cordoned node runs its pods":       {cordoned, app(pod(unready, "b")), itsOwn},
		"the node has just come back":         {back, app(pod(creating, "b")), waits},
		"it was back before the write":        {longBack, app(pod(creating, "b")), itsOwn},
		"no pod is seen":                      {off, app(), suspected},
		"none is seen, and it runs elsewhere": {off, but(app(), tiedTo("up")), itsOwn},
		"none is seen beside a cordon":        {cordoned, app(), itsOwn},
		"none is seen, tied to a cordon":      {cordoned, but(app(), tiedTo("b")), suspected},

		"daemons are new on all live nodes": {off, daemons(2, 1, pod(ready, "up"), old(unready, "b")), passes},
		"daemons are stuck behind it":       {off, daemons(2, 1, old(ready, "up"), old(unready, "b")), waits},
		"stuck behind an uncounted node":    {off, daemons(1, 1, old(ready, "up"), old(unready, "b")), waits},
		"the same, with no pod seen":        {off, daemons(1, 1), waits},
		"stuck, with no pod on the node":    {off, daemons(1, 1, old(ready, "up")), itsOwn},
		"old daemons with OnDelete": {
			off, but(daemons(2, 1, old(ready, "up")), func(w *Workload) { w.IsOnDelete = true }), passes,
		},
		"a live node has no daemon":         {off, daemons(2, 0, old(unready, "b")), itsOwn},
		"a daemon cannot be scheduled":      {off, daemons(2, 0, pod(pending, "up")), itsOwn},
		"a daemon may have felled the node": {fallen, daemons(2, 1, pod(ready, "up"), pod(unready, "b")), suspected},
		"it may have in an earlier try": {
			off, but(daemons(2, 1, pod(ready, "up"), pod(unready, "b")), func(w *Workload) { w.FirstTriedAt = 1 }),
			suspected,
		},
		"a daemon starts on a node just back": {back, daemons(2, 1, pod(ready, "up"), pod(creating, "b")), waits},
		"unseen daemons, one short":           {off, daemons(2, 1), waits},
		"unseen daemons, two short":           {off, daemons(2, 0), itsOwn},
		"the node is not counted":             {off, daemons(1, 0), itsOwn},
		"daemons do not mind a cordon":        {cordoned, daemons(2, 1), itsOwn},

		"a Job's pod is on the node":             {off, task(running, pod(ready, "b")), waits},
		"a Job has no room":                      {off, task(running, pod(pending, "")), waits},
		"a Job has replaced its pod":             {off, task(running, old(ready, "b"), pod(ready, "up")), itsOwn},
		"a Job failed with the node":             {off, task(exited, old(ready, "b")), runsAgain},
		"a Job failed in a power cut":            {longBack, task(exited, pod(lost, "b")), runsAgain},
		"a Job also failed by itself":            {off, task(exited, pod(lost, "b"), pod(exited, "up")), itsOwn},
		"a Job failed and left no pod":           {off, task(exited), itsOwn},
		"a Job ran out of time unplaced":         {off, but(but(task(exited), late), tiedTo("b")), runsAgain},
		"a Job ran out of time as the node fell": {fallen, but(task(exited), late), runsAgain},
		"a Job hung on a node that works":        {off, but(task(exited), late), itsOwn},
		"a Job cannot create a pod":              {off, task(running), itsOwn},
		"a Job's pod cannot be seen":             {off, but(task(running), func(w *Workload) { w.Active = 1 }), waits},
	} {
		cluster := Cluster{Nodes: []Node{up, c.node}, Now: appliedAt + 300, Grace: 300}
		v, _, isNodes := cluster.Explain(c.workload)
		require.Equal(t, c.want != itsOwn, isNodes, name)
		if isNodes {
			require.Equal(t, c.want, outcome{v.State, v.Cause}, name)
			require.Equal(t, "b", v.Node, name)
		}
	}
}
