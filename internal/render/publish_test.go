package render_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
)

func TestAPublisherAcceptsWhatPassesACheck(t *testing.T) {
	const keys = "data:\n  ${{ site.a }}: x\n  ${{ site.b }}: z\n"
	for name, c := range map[string]struct {
		bundle files
		syntax render.Substitution
	}{
		"a file for each site": {bundle: files{
			"kustomization.yaml":  "resources:\n  - secrets/${{ site.name }}.yaml",
			"secrets/shop-1.yaml": configMap("a"),
		}},
		"a default that names no file": {bundle: files{
			"kustomization.yaml":    "resources:\n  - ${{ site.a }}.yaml",
			"tender-variables.yaml": "a: unset",
			"north.yaml":            configMap("a"),
		}},
		"variables as keys": {bundle: files{"a.yaml": configMap("a") + keys}},
		"variables as the keys of values": {
			bundle: vendored(t, upstream, "").and(files{"values.yaml": keys}),
		},
		"text that is no placeholder": {
			files{"a.yaml": configMap("a") + "data:\n  a: ${{ site.a | x"}, render.NoSyntax,
		},
		"Flux's syntax": {
			files{"a.yaml": configMap("a-${a}") + "data:\n  a: $${{ site.a | x"}, render.FluxSyntax,
		},
	} {
		useHelm(t, "helm")
		job := render.Job{Files: c.bundle.bytes()}
		accept := func(_ int, _ render.Output, err error) { require.NoError(t, err, name) }
		settings := with(variables.Set{"a": "north", "b": "south"})
		settings.Substitute = c.syntax
		require.NoError(t, render.Check(t.Context(), job, []render.Settings{settings}, accept))
		require.NoError(t, render.Vet(t.Context(), job, []string{"."}, c.syntax, accept))
	}
}
