package install

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/version"
)

func TestTheMemoryLimitFollowsTheImageUnlessItWasEdited(t *testing.T) {
	plain, withHelm := version.Image(false), version.Image(true)
	for name, c := range map[string]struct{ oldImage, oldLimit, image, want string }{
		"a first install":           {"", plainLimit, plain, plainLimit},
		"a first install with Helm": {"", plainLimit, withHelm, helmLimit},
		"to Helm":                   {plain, plainLimit, withHelm, helmLimit},
		"to Helm in a registry":     {plain, plainLimit, "registry.invalid:5000/edge/tender-helm:1", helmLimit},
		"from Helm":                 {withHelm, helmLimit, plain, plainLimit},
		"an edit, and then to Helm": {plain, "500Mi", withHelm, "500Mi"},
		"an edit with Helm":         {withHelm, plainLimit, "localhost/tender-helm:9", plainLimit},
	} {
		m, err := readManifest(filepath.Join(t.TempDir(), "none"))
		require.NoError(t, err)
		limits := child(child(m.container, "resources"), "limits")
		require.Equal(t, plainLimit, text(limits, "memory"), "the template's limit")
		set(m.container, "image", scalar(c.oldImage))
		set(limits, "memory", scalar(c.oldLimit))

		m.setImage(c.image)
		require.Equal(t, c.image, m.image(), name)
		require.Equal(t, c.want, text(limits, "memory"), name)
	}
}
