package doctor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHelmIsAnErrorOnlyForAKnownChart(t *testing.T) {
	absent, unknown := ImageHelm("localhost/tender:1.0.0"), ImageHelm("registry.invalid/custom:1")
	broken := Helm{Finding: Programs.Fail("helm is too old", "upgrade it")}
	a, b := []string{"a"}, []string{"b"}
	for name, c := range map[string]struct {
		helm    Helm
		bundles charts
		want    []Level
	}{
		"absent, and not needed":      {absent, charts{}, nil},
		"absent, with a chart":        {absent, charts{known: a}, []Level{Error}},
		"absent, with Helm values":    {absent, charts{likely: b}, []Level{Warning}},
		"absent, with both":           {absent, charts{a, b}, []Level{Error, Warning}},
		"broken, and not needed":      {broken, charts{}, []Level{Warning}},
		"broken, with a chart":        {broken, charts{known: a}, []Level{Error}},
		"another image, and no chart": {unknown, charts{}, nil},
		"another image, with a chart": {unknown, charts{known: a}, []Level{Warning}},
	} {
		var levels []Level
		for _, finding := range c.helm.faults(c.bundles) {
			levels = append(levels, finding.Level)
		}
		require.Equal(t, c.want, levels, name)
	}
}

func TestTheHelmOfAServiceIsOnTheServicesPath(t *testing.T) {
	empty, own, snaps := t.TempDir(), t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(own, "helm"), nil, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(snaps, "snap"), nil, 0o700))
	require.NoError(t, os.Symlink("snap", filepath.Join(snaps, "helm")))
	t.Setenv("PATH", own)

	require.Equal(t, OK, ServiceHelm(empty+":"+own).Level)
	require.True(t, ServiceHelm(empty).IsAbsent, "the shell's helm does not count")
	snap := ServiceHelm(snaps + ":" + own)
	require.Equal(t, Error, snap.Level)
	require.False(t, snap.IsAbsent)
}
