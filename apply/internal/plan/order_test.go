package plan

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/problem"
)

func inWave(wave int) string { return fmt.Sprintf("%s=%d", argoWaveKey, wave) }

// needs is a depends-on annotation for a ConfigMap with no namespace.
func needs(name string) string { return dependsOnKey + "=/ConfigMap/" + name }

var widgetCRD = object("CustomResourceDefinition/widgets.example.com").with(`spec: {group: example.com,
	scope: Namespaced, names: {kind: Widget, plural: widgets},
	versions: [{name: v1, served: true, subresources: {status: {}}}, {name: v2, served: false}]}`)

func TestEachObjectGetsItsPosition(t *testing.T) {
	const preUpgrade = helmHookKey + "=pre-upgrade"
	for name, test := range map[string]struct {
		docs []doc
		want []Position
	}{
		"a chain of dependencies": {
			[]doc{object("ConfigMap/c", needs("b")), object("ConfigMap/b", needs("a")), object("ConfigMap/a")},
			[]Position{{Level: 2}, {Level: 1}, {}},
		},
		"the longest chain counts": {
			[]doc{
				object("Job/c", needs("b")+",/ConfigMap/a"), object("ConfigMap/b", needs("a")), object("ConfigMap/a"),
			},
			[]Position{{Level: 2}, {Level: 1}, {}},
		},
		"a dependency in a namespace": {
			[]doc{object("Job/b", dependsOnKey+"=apps/namespaces/shop/Deployment/a"), object("Deployment/shop/a")},
			[]Position{{Level: 1}, {}},
		},
		"a dependency in an earlier wave": {
			[]doc{object("ConfigMap/b", needs("a"), inWave(1)), object("ConfigMap/a")},
			[]Position{{Wave: 1}, {}},
		},
		"a Namespace moves to its first user": {
			[]doc{
				object("Namespace/shop", inWave(5)), object("Job/shop/a", inWave(2)), object("Job/shop/b", inWave(-1)),
			},
			[]Position{{Wave: -1}, {Wave: 2}, {Wave: -1}},
		},
		"a Namespace moves before a hook": {
			[]doc{object("Namespace/shop"), object("Job/shop/a", argoHookKey+"=PreSync")},
			[]Position{{Phase: PreSync}, {Phase: PreSync}},
		},
		"an object waits for what its Namespace needs": {
			[]doc{object("Job/shop/b"), object("Namespace/shop", needs("a")), object("ConfigMap/a")},
			[]Position{{Level: 1}, {Level: 1}, {}},
		},
		"a CRD moves to its first user": {
			[]doc{widgetCRD, object("Widget/a", inWave(-2))},
			[]Position{{Wave: -2}, {Wave: -2}},
		},
		"Helm's hooks run by name, and each waits for the Jobs before it": {
			[]doc{
				object("Job/c", preUpgrade), object("ConfigMap/b", preUpgrade),
				object("Job/a", preUpgrade), object("ConfigMap/a", preUpgrade),
			},
			[]Position{{PreSync, 0, 1}, {PreSync, 0, 1}, {PreSync, 0, 0}, {PreSync, 0, 0}},
		},
		"Argo CD's hooks run together": {
			[]doc{object("Job/a", argoHookKey+"=PostSync"), object("Job/b", argoHookKey+"=PostSync")},
			[]Position{{Phase: PostSync}, {Phase: PostSync}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			objects := parseAll(t, test.docs...)
			require.Nil(t, AssignPositions(objects, true))
			var got []Position
			for _, o := range objects {
				got = append(got, o.Position)
			}
			require.Equal(t, test.want, got)
		})
	}
}

func TestAnImpossibleOrderIsRefused(t *testing.T) {
	for name, docs := range map[string][]doc{
		"a cycle":        {object("ConfigMap/a", needs("b")), object("ConfigMap/b", needs("a"))},
		"itself":         {object("ConfigMap/a", needs("a"))},
		"a missing need": {object("ConfigMap/a", needs("b"))},
		"a later wave":   {object("ConfigMap/a", needs("b")), object("ConfigMap/b", inWave(1))},
		"a later phase":  {object("ConfigMap/a", needs("b"), argoHookKey+"=PreSync"), object("ConfigMap/b")},
	} {
		t.Run(name, func(t *testing.T) {
			p := AssignPositions(parseAll(t, docs...), true)
			requireProblem(t, problem.InvalidManifest, p)
			require.Equal(t, "ConfigMap/a", p.Object)
		})
	}
}

func TestAMissingDependencyIsAllowedInAChartAndBeforeResolving(t *testing.T) {
	d := object("ConfigMap/a", needs("b"))
	require.Nil(t, AssignPositions(parseAll(t, d), false))
	require.Nil(t, AssignPositions(parseAll(t, d.fromChart()), true))
}

func TestPositionsCompareByPhaseThenWaveThenLevel(t *testing.T) {
	ordered := []Position{{PreSync, 9, 9}, {Sync, -1, 9}, {Sync, 0, 0}, {Sync, 0, 1}, {PostSync, -9, 0}}
	for i := range len(ordered) - 1 {
		require.Negative(t, ordered[i].Compare(ordered[i+1]), ordered[i])
	}
}

func TestKindsAreAppliedInTheOrderOfTheirNeeds(t *testing.T) {
	for kind, want := range map[string]Stage{
		"Namespace": Definitions, "CustomResourceDefinition": Definitions,
		"ServiceAccount": Settings, "ClusterRole": Settings,
		"Secret": Bindings, "RoleBinding": Bindings,
		"Deployment": Workloads, "Ingress": Workloads,
		"Widget":     Custom,
		"APIService": Gates,
	} {
		require.Equal(t, want, StageOf(parseOne(t, object(kind+"/a")).ID), kind)
	}
}

func TestWhichObjectsMayShareAName(t *testing.T) {
	plain := object("ConfigMap/a")
	hook := func(annotation string) doc { return object("ConfigMap/a", annotation) }
	for name, test := range map[string]struct {
		first, second doc
		kept          int
		isRefused     bool
		hasTwin       bool
	}{
		"the same manifest twice": {first: plain, second: plain, kept: 1, isRefused: true},
		"the same in a chart":     {first: plain.fromChart(), second: plain.fromChart(), kept: 1},
		"other content in a chart": {
			first: plain.fromChart(), second: plain.with("data: {a: b}").fromChart(), kept: 1, isRefused: true,
		},
		"hooks of two phases": {
			first: hook(argoHookKey + "=PreSync"), second: hook(argoHookKey + "=PostSync"), kept: 2,
		},
		"hooks of one phase": {
			first: hook(argoHookKey + "=PreSync"), second: hook(helmHookKey + "=pre-upgrade"), kept: 1, isRefused: true,
		},
		"Argo CD's hook":      {first: plain, second: hook(argoHookKey + "=PreSync"), kept: 1, isRefused: true},
		"Helm's earlier hook": {first: hook(helmHookKey + "=pre-upgrade"), second: plain, kept: 1, hasTwin: true},
		"Helm's later hook":   {first: plain, second: hook(helmHookKey + "=post-upgrade"), kept: 1},
	} {
		t.Run(name, func(t *testing.T) {
			kept, problems := Deduplicate(parseAll(t, test.first, test.second))
			require.Len(t, kept, test.kept)
			require.Equal(t, test.hasTwin, kept[0].Twin != nil)
			require.Equal(t, test.isRefused, len(problems) > 0)
			for _, p := range problems {
				requireProblem(t, problem.DuplicateObject, p)
			}
		})
	}
}

func TestATwinKeepsTheProtectionOfItsObject(t *testing.T) {
	kept, _ := Deduplicate(parseAll(t,
		object("Secret/a", "tender/prune=disabled", "example.com/note=x"),
		object("Secret/a", helmHookKey+"=pre-upgrade")))
	annotations := kept[0].Twin.decoded().GetAnnotations()
	require.Equal(t, "disabled", annotations["tender/prune"])
	require.NotContains(t, annotations, "example.com/note")
}

func TestResolveCompletesAnObjectsAddress(t *testing.T) {
	catalog := &kube.Catalog{Kinds: map[schema.GroupKind]kube.Kind{
		{Kind: "ConfigMap"}:                 {Versions: []string{"v1"}, Resource: "configmaps", Namespaced: true},
		{Kind: "Node"}:                      {Versions: []string{"v1"}, Resource: "nodes"},
		{Group: "apps", Kind: "Deployment"}: {Versions: []string{"v2"}, Resource: "deployments", Namespaced: true},
	}}
	resolver := NewResolver(catalog, parseAll(t, widgetCRD), "fallback")
	for id, want := range map[string]string{
		"ConfigMap/a":      "ConfigMap/fallback/a configmaps false",
		"ConfigMap/shop/a": "ConfigMap/shop/a configmaps false",
		"Node/shop/a":      "Node/a nodes false",
		"Widget/a":         "Widget/fallback/a widgets true",
	} {
		o := parseOne(t, object(id))
		require.Nil(t, resolver.Resolve(o))
		require.Equal(t, want, fmt.Sprintf("%s %s %t", o.ID, o.Resource, o.HasStatus))
	}
	requireProblem(t, problem.UnknownKind, resolver.Resolve(parseOne(t, object("Gadget/a"))))
	requireProblem(t, problem.UnknownKind, resolver.Resolve(parseOne(t, object("Deployment/a"))))
}
