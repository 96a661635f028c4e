package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
)

// Files beside the config record how tender was installed, even if the config has been edited since.
const (
	manifestLink = ".static-pod"
	stateLink    = ".state"
	// savedManifest keeps an uninstalled pod's edits.
	savedManifest = ".static-pod.saved"
)

func (h Host) besideConfig(suffix string) string {
	return strings.TrimSuffix(h.ConfigFile, filepath.Ext(h.ConfigFile)) + suffix
}

func (h Host) link(suffix, target string) error {
	path := h.besideConfig(suffix)
	if old, _ := os.Readlink(path); old == target || h.isDryRun() {
		return nil
	}
	_ = os.Remove(path) // If the old link stays, Symlink fails.
	return errors.Join(os.Symlink(target, path), syncFolder(filepath.Dir(path)))
}

// Manifest returns the static pod's file, or "" if there is none.
func (h Host) Manifest() string {
	if path, err := os.Readlink(h.besideConfig(manifestLink)); err == nil && exists(path) {
		return path
	}
	return ""
}

// StateDir returns the state folder that tender was installed with, or "".
func (h Host) StateDir() string {
	dir, err := os.Readlink(h.besideConfig(stateLink))
	if err != nil && h.ConfigFile == config.DefaultFile {
		return config.DefaultStateDir
	}
	return dir
}

// checkMove refuses an empty new state folder. The site would lose its stored revisions, and could not roll back.
func (h Host) checkMove(to string) error {
	hasStore := func(dir string) bool { return exists(filepath.Join(dir, "tender.db")) }
	if from := h.StateDir(); from != "" && hasStore(from) && !hasStore(to) {
		return problem.WithHint(fmt.Errorf("the state is in %s, but stateDir has changed to %s", from, to),
			"run `tender uninstall`, move the old folder to the new path, and run `tender install` again; "+
				"to start with an empty state, delete the old folder instead")
	}
	return nil
}
