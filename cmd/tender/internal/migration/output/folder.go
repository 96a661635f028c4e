package output

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/problem"
)

// CheckEmpty fails unless the folder is empty or does not exist.
func CheckEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	switch {
	case len(entries) > 0:
		return problem.WithHint(fmt.Errorf("the folder %s is not empty", dir),
			"pass a new or empty folder as --out; tender never overwrites what you may have edited")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot use --out: %w", err)
	default:
		return nil
	}
}

func isInside(name string) bool { return filepath.IsLocal(name) && path.Clean(name) != "." }

// writeFolder writes the files to a hidden folder first, and moves them to dir only when all are written.
func writeFolder(dir string, files migration.Files) (err error) {
	if err := CheckEmpty(dir); err != nil {
		return err
	}
	_, missing := os.Stat(dir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("cannot create --out: %w", err)
	}
	staging, err := os.MkdirTemp(dir, ".tender-convert-")
	if err == nil {
		err = writeFiles(staging, files)
		if err == nil {
			err = moveEntries(staging, dir)
		}
		err = errors.Join(err, os.RemoveAll(staging))
	}
	if err == nil {
		return nil
	}
	if missing != nil {
		_ = os.Remove(dir) // the first error matters more
	}
	return fmt.Errorf("cannot write to %s: %w", dir, err)
}

func writeFiles(dir string, files migration.Files) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		mode := fs.FileMode(0o666)
		if name == scriptFile {
			mode = 0o777
		}
		if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
			return err
		}
		if err := root.WriteFile(name, content, mode); err != nil {
			return err
		}
	}
	return nil
}

// moveEntries moves everything in a folder, or nothing.
func moveEntries(from, to string) error {
	entries, err := os.ReadDir(from)
	for i, entry := range entries {
		if err := os.Rename(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			for _, moved := range entries[:i] {
				err = errors.Join(err, os.RemoveAll(filepath.Join(to, moved.Name())))
			}
			return err
		}
	}
	return err
}
