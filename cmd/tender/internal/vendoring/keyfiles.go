package vendoring

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// copyKeys adds the key files of the command line to files, and returns the folder's verify with their names.
func copyKeys(given chartfolder.Verify, before state, files map[string][]byte) (chartfolder.Verify, error) {
	verify := before.spec.Verify
	for _, key := range []struct {
		flag, file string
		name       *string
	}{{"--verify-key", given.Key, &verify.Key}, {"--keyring", given.Keyring, &verify.Keyring}} {
		if key.file == "" {
			continue
		}
		content, err := os.ReadFile(key.file)
		if err != nil {
			return verify, fmt.Errorf("%s: %w", key.flag, err)
		}
		name := nameInFolder(key.file, before.dir)
		// Only the file of the key that this one replaces may be overwritten.
		if other, exists := files[name]; exists && !bytes.Equal(other, content) && name != path.Clean(*key.name) {
			return verify, problem.WithHint(
				fmt.Errorf("%s: the folder already has a different file named %s", key.flag, name),
				"copy the key to a file with another name, and pass that file")
		}
		files[name] = content
		*key.name = name
	}
	return verify, nil
}

// nameInFolder returns the path of a file that is in the folder already, and otherwise the name for its copy.
func nameInFolder(file, dir string) string {
	absoluteFile, _ := filepath.Abs(file) // on an error, the file counts as outside
	absoluteDir, _ := filepath.Abs(dir)
	if relative, err := filepath.Rel(absoluteDir, absoluteFile); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return filepath.Base(file)
}
