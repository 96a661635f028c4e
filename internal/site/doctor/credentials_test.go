package doctor

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoCredentialHelperIsTakenFromTheWorkingFolder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	require.NoError(t, os.Mkdir("containers", 0o700))
	require.NoError(t, os.WriteFile("containers/auth.json", []byte(`{"credsStore": "stray"}`), 0o600))
	require.Empty(t, readDockerConfig().CredsStore)

	t.Setenv("XDG_RUNTIME_DIR", dir)
	require.Equal(t, "stray", readDockerConfig().CredsStore)
}
