package install

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// writeFile replaces a file atomically, and reports whether its content has changed.
// The temporary file starts with a dot, so that a kubelet does not take it for a manifest.
func (h Host) writeFile(path string, content []byte, mode os.FileMode) (changed bool, err error) {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return false, nil
	}
	if h.isDryRun() {
		h.Note("Would write " + path)
		return true, nil
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return false, err
	}
	temp, err := os.CreateTemp(dir, "."+filepath.Base(path))
	if err != nil {
		return false, err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return false, err
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return false, err
	}
	h.Note("Wrote " + path)
	return true, syncFolder(dir)
}

// removeFile removes a file, and reports whether it existed.
func (h Host) removeFile(path string) (bool, error) {
	if h.isDryRun() {
		found := exists(path)
		if found {
			h.Note("Would remove " + path)
		}
		return found, nil
	}
	switch err := os.Remove(path); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	}
	h.Note("Removed " + path)
	return true, syncFolder(filepath.Dir(path))
}

// makeStateDir makes a state folder that systemd does not make.
func (h Host) makeStateDir(dir string) error {
	if h.isDryRun() {
		return nil
	}
	return os.MkdirAll(dir, 0o700)
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// within reports whether path is dir, or lies below it.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

type envVar struct{ name, value string }

// proxies returns this process's proxy settings, with their names in upper case.
func proxies() (all []envVar) {
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"} {
		if value := cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))); value != "" {
			all = append(all, envVar{name, value})
		}
	}
	return all
}
