package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
)

func TestThePhasesInWhichAHookRuns(t *testing.T) {
	argoHook := func(names string) doc { return object("Job/a", argoHookKey+"="+names) }
	helmHook := func(names string) doc { return object("Job/a", helmHookKey+"="+names) }
	both := object("Job/a", argoHookKey+"=PostSync", helmHookKey+"=pre-upgrade,pre-rollback")
	for name, test := range map[string]struct {
		doc   doc
		event Event
		want  []Phase
	}{
		"several of Argo CD's":         {argoHook("SyncFail, PreSync, PreSync"), Upgrade, []Phase{PreSync, SyncFail}},
		"Argo CD's, on an install":     {argoHook("Sync"), Install, []Phase{Sync}},
		"Argo CD's, on a rollback":     {argoHook("PreSync"), Rollback, nil},
		"Skip":                         {argoHook("Skip"), Upgrade, nil},
		"an install hook, at install":  {helmHook("pre-install"), Install, []Phase{PreSync}},
		"an install hook, at upgrade":  {helmHook("pre-install"), Upgrade, nil},
		"Helm's, in any case":          {helmHook("Post-Upgrade, pre-upgrade"), Upgrade, []Phase{PreSync, PostSync}},
		"a rollback hook":              {helmHook("post-rollback"), Rollback, []Phase{PostSync}},
		"a test":                       {helmHook("test"), Upgrade, nil},
		"Argo CD's wins on an upgrade": {both, Upgrade, []Phase{PostSync}},
		"Helm's wins on a rollback":    {both, Rollback, []Phase{PreSync}},
	} {
		t.Run(name, func(t *testing.T) {
			objects, p := Parse(test.doc.manifest(t), ParseOptions{Event: test.event})
			require.Nil(t, p)
			require.NotEmpty(t, objects, "a hook that does not run is still part of the bundle")
			var phases []Phase
			for _, o := range objects {
				if !o.Hook.Dormant {
					phases = append(phases, o.Phase)
				}
			}
			require.Equal(t, test.want, phases)
		})
	}
}

func TestCRDInstallIsNoHook(t *testing.T) {
	require.Nil(t, parseOne(t, object("ConfigMap/a", helmHookKey+"=crd-install")).Hook)
}

func TestAnUnknownHelmHookIsRefusedEvenInAChart(t *testing.T) {
	_, p := Parse(object("Job/a", helmHookKey+"=pre-update").fromChart().manifest(t), ParseOptions{})
	requireProblem(t, problem.InvalidManifest, p)
}

func TestWhenAHookIsDeleted(t *testing.T) {
	argoHook := func(policy string) doc {
		return object("Job/a", argoHookKey+"=PreSync", "argocd.argoproj.io/hook-delete-policy="+policy)
	}
	helmHook := func(policy string) doc {
		return object("Job/a", helmHookKey+"=pre-upgrade", "helm.sh/hook-delete-policy="+policy)
	}
	type deleted struct{ allSucceeded, onlyTheHookSucceeded, hookFailed bool }
	for _, test := range []struct {
		doc  doc
		want deleted
	}{
		{argoHook(""), deleted{}},
		{argoHook("BeforeHookCreation"), deleted{}},
		{argoHook("HookSucceeded"), deleted{allSucceeded: true}},
		{argoHook("HookFailed"), deleted{onlyTheHookSucceeded: true, hookFailed: true}},
		{helmHook("hook-succeeded"), deleted{allSucceeded: true, onlyTheHookSucceeded: true}},
		{helmHook("hook-failed"), deleted{hookFailed: true}},
		{helmHook("hook-succeeded, hook-failed"), deleted{true, true, true}},
	} {
		hook := parseOne(t, test.doc).Hook
		got := deleted{hook.IsDeleted(true, true), hook.IsDeleted(false, true), hook.IsDeleted(false, false)}
		require.Equal(t, test.want, got, test.doc.annotations)
	}
}

func TestAGeneratedNameIsTheSameWithinARunAndFitsALabel(t *testing.T) {
	manifest := Manifest{JSON: toJSON(t, "apiVersion: batch/v1, kind: Job, metadata: {generateName: "+
		strings.Repeat("a", 70)+", annotations: {"+argoHookKey+": 'PreSync,PostSync'}}")}
	names := func(run string) []string {
		objects, p := Parse(manifest, ParseOptions{Run: run})
		require.Nil(t, p)
		var all []string
		for _, o := range objects {
			require.Len(t, o.Name, 63)
			require.Equal(t, o.Name, o.decoded().GetName())
			all = append(all, o.Name)
		}
		return all
	}
	first := names("run-1")
	require.NotEqual(t, first[0], first[1])
	require.Equal(t, first, names("run-1"))
	require.NotEqual(t, first[0], names("run-2")[0])
}
