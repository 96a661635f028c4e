package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
)

func TestAnnotationsSetOptions(t *testing.T) {
	for annotation, want := range map[string]Options{
		"example.com/unrelated=x":                        {},
		"kustomize.toolkit.fluxcd.io/reconcile=disabled": {Ignored: true},
		"kustomize.toolkit.fluxcd.io/reconcile=enabled":  {},
		"kustomize.toolkit.fluxcd.io/ssa=Ignore":         {Ignored: true},
		"kustomize.toolkit.fluxcd.io/ssa=merge":          {Merge: true},
		"kustomize.toolkit.fluxcd.io/ssa=IfNotPresent":   {CreateOnly: true},
		"kustomize.toolkit.fluxcd.io/ssa=Override":       {},
		"kustomize.toolkit.fluxcd.io/force=Enabled":      {Force: true},
		"client.lifecycle.config.k8s.io/mutation=ignore": {CreateOnly: true},

		argoOptionsKey + "=Force=true, Validate=false":       {Force: true, Lax: true},
		argoOptionsKey + "=Replace=true":                     {},
		argoOptionsKey + "=SkipDryRunOnMissingResource=true": {KindComesLater: true},
	} {
		require.Equal(t, want, parseOne(t, object("ConfigMap/a", annotation)).Options, annotation)
	}
}

func TestAnUndefinedValueIsRefusedButInAChartOnlyWarns(t *testing.T) {
	for name, annotations := range map[string][]string{
		"prune":             {"tender/prune=false"},
		"ssa":               {"kustomize.toolkit.fluxcd.io/ssa=replace"},
		"a sync option":     {argoOptionsKey + "=Purne=false"},
		"an option's value": {argoOptionsKey + "=Prune=no"},
		"a wave":            {argoWaveKey + "=first"},
		"a hook":            {argoHookKey + "=presync"},
		"a delete policy":   {argoHookKey + "=PreSync", "argocd.argoproj.io/hook-delete-policy=Always"},
		"depends-on":        {dependsOnKey + "=Secret/a"},
	} {
		t.Run(name, func(t *testing.T) {
			d := object("ConfigMap/a", annotations...)
			_, p := Parse(d.manifest(t), ParseOptions{})
			requireProblem(t, problem.InvalidManifest, p)
			require.Len(t, parseOne(t, d.fromChart()).Warnings, 1)
		})
	}
}

func TestAValueThatHelmIgnoresOnlyWarns(t *testing.T) {
	for _, annotation := range []string{
		helmWeightKey + "=heavy", "helm.sh/resource-policy=kept", "helm.sh/hook-delete-policy=HookSucceeded",
	} {
		o := parseOne(t, object("Job/a", helmHookKey+"=pre-upgrade", annotation))
		require.Len(t, o.Warnings, 1, annotation)
		require.False(t, o.Hook.DeleteOnSuccess, annotation)
	}
}

func TestWhichAnnotationGivesTheWave(t *testing.T) {
	for name, test := range map[string]struct {
		doc  doc
		want int
	}{
		"none":                      {object("Job/a"), 0},
		"a wave":                    {object("Job/a", argoWaveKey+"= -3 "), -3},
		"a weight":                  {object("Job/a", helmWeightKey+"=5"), 5},
		"both":                      {object("Job/a", helmWeightKey+"=5", argoWaveKey+"=0"), 0},
		"a chart's ordinary object": {object("Job/a", helmWeightKey+"=5").fromChart(), 0},
		"a chart's hook":            {object("Job/a", helmWeightKey+"=5", helmHookKey+"=pre-upgrade").fromChart(), 5},
	} {
		require.Equal(t, test.want, parseOne(t, test.doc).Wave, name)
	}
}
