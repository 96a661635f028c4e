package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const projectRoot = "../../../"

// minimalConfig has four lines. It ends inside its bundle, so an indented line adds a key to that bundle.
const minimalConfig = `keys: [cosign.pub]
bundles:
  - name: pos
    url: oci://registry.example.com/apps/pos:stable
`

// mistake is a bad input, and a part of the error that it must give.
type mistake struct{ text, want string }

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// writeBeside writes a file in the folder of a config, and returns its path.
func writeBeside(t *testing.T, config, name, text string) string {
	t.Helper()
	file := filepath.Join(filepath.Dir(config), name)
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func readProjectFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(projectRoot + path)
	require.NoError(t, err)
	return string(data)
}
