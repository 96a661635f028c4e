package input

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render"
)

// upwards returns a folder and the folders above it, except for the root of the file system.
func upwards(dir string) []string {
	var dirs []string
	for dir, _ = filepath.Abs(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// gitTop returns the top of the Git checkout that contains a folder, or "".
func gitTop(dir string) string {
	for _, above := range upwards(dir) {
		if _, err := os.Lstat(filepath.Join(above, ".git")); err == nil {
			return above
		}
	}
	return ""
}

var pathLine = lazy.Regexp(`(?m)^[\s-]*path: +["']?([\w./-]*\w)`)

// guessTop is for a copy with no .git. The paths in Kustomizations and Applications start at the repository's top.
// So the top is the nearest folder, at or above dir, in which most of those paths are folders.
func guessTop(dir string) string {
	var paths []string
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error { // the read reports errors
		if err == nil && entry.Type().IsRegular() && render.IsManifestName(name) {
			content, _ := readFile(name)
			for _, match := range pathLine().FindAllSubmatch(content, -1) {
				paths = append(paths, string(match[1]))
			}
		}
		return nil
	})
	top := dir
	most := 0
	for _, above := range upwards(dir) {
		found := 0
		for _, name := range paths {
			if filepath.IsLocal(name) && IsFolder(filepath.Join(above, name)) {
				found++
			}
		}
		if found > most {
			top = above
			most = found
		}
	}
	return top
}
