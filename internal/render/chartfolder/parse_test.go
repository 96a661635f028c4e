package chartfolder_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

func TestASpecIsReadAsItWasWritten(t *testing.T) {
	want := chartfolder.Spec{
		Chart: "web", Repo: "https://charts.invalid", Version: "1.10", ReleaseName: "0421", SkipCRDs: true,
		ValuesFiles: []string{"a.yaml"}, Verify: chartfolder.Verify{Keyring: "keys.asc"},
		Patches: []chartfolder.Patch{{Patch: "  a: b\n  c: d\n", Target: chartfolder.Target{Kind: "Job"}}},
		Images:  []chartfolder.Image{{Name: "web", NewTag: "1.0", Optional: true}},
	}
	got, err := chartfolder.ParseSpec("spec", want.Format())
	require.NoError(t, err)
	got.Patches[0].Line = 0
	got.Images[0].Line = 0
	require.Equal(t, want, got)
}

func TestASourceThatCannotBeUsedIsRefusedWithoutItsSecret(t *testing.T) {
	for _, spec := range []string{
		"", "chart: web", "chart: ../web", "{chart: ./web, version: 1.x}", "chart: oci://registry.invalid/web:1.0.0",
		"{chart: 'oci://registry.invalid/web', repo: 'https://charts.invalid'}",
		"chart: oci://ann:hunter2@registry.invalid/web",
		"{chart: web, repo: 'https://ann:hunter2@charts.invalid'}",
		"{chart: web, repo: 'https://charts.invalid?token=hunter2'}",
	} {
		_, err := chartfolder.ParseSpec("spec", []byte(spec))
		require.True(t, problem.Is(err, problem.InvalidManifest), spec)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
