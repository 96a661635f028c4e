package vendoring

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// stagingDir has the new files until all of them are on the disk. It is in the folder, so that a rename can move them.
const stagingDir = ".tender-vendor"

// step changes one file. A nil content stands for no file.
type step struct {
	name     string
	old, new []byte
}

// plan returns the steps from one state to another. After any of them, `tender vendor DIR` can go on:
// every archive on the disk is one that the lock on the disk names, and a missing one can be restored.
func plan(before, after state) ([]step, error) {
	var removals, writes []step
	for _, old := range before.lock.Archives() {
		name := old.File()
		isListed := slices.ContainsFunc(removals, func(s step) bool { return s.name == name })
		if before.has(name) && !isListed && !bytes.Equal(before.files[name], after.files[name]) {
			removals = append(removals, step{name: name, old: before.files[name]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after.files)) {
		s := step{name: name, old: before.files[name], new: after.files[name]}
		if before.has(name) && bytes.Equal(s.old, s.new) {
			continue
		}
		if err := before.checkNotIgnored(name); err != nil {
			return nil, err
		}
		if names(before.lock, name) {
			s.old = nil
		} else if names(after.lock, name) && before.has(name) {
			message := before.path(name) + " differs from the archive that its repository has, and no lock names it"
			return nil, problem.New(problem.DigestMismatch, message).
				WithHint("restore the lock from Git; or, to take the repository's archive, delete this one")
		}
		writes = append(writes, s)
	}
	rank := func(s step) int {
		if names(after.lock, s.name) {
			return 3
		}
		return map[string]int{chartfolder.SpecFile: 1, chartfolder.LockFile: 2}[s.name]
	}
	slices.SortStableFunc(writes, func(a, b step) int { return cmp.Compare(rank(a), rank(b)) })
	return append(removals, writes...), nil
}

// write carries out the steps. After an error, it undoes those that it has done.
func write(dir string, steps []step) (err error) {
	staging := filepath.Join(dir, stagingDir)
	// A run that was killed has left it. Removing what is not there would fail in a read-only folder.
	if _, missing := os.Lstat(staging); missing == nil {
		if err := os.RemoveAll(staging); err != nil {
			return err
		}
	}
	if len(steps) == 0 {
		return nil
	}
	created := append(missingDirs(filepath.Join(dir, chartfolder.VendorDir)), missingDirs(dir)...)
	defer func() {
		_ = os.RemoveAll(staging) // the next run removes what is left
		for _, name := range created {
			if err != nil {
				_ = os.Remove(name) // it fails only if somebody else has put a file there
			}
		}
	}()
	if err := os.MkdirAll(staging, 0o777); err != nil {
		return err
	}
	staged := func(i int) string { return filepath.Join(staging, strconv.Itoa(i)) }
	for i, s := range steps {
		if err := stage(staged(i), filepath.Join(dir, s.name), s.new); err != nil {
			return err
		}
	}
	for i, s := range steps {
		if err := s.commit(dir, staged(i)); err != nil {
			return errors.Join(err, undo(dir, steps[:i], staged(i)))
		}
	}
	return nil
}

// missingDirs returns dir and its parents as far as they do not exist, the innermost first.
func missingDirs(dir string) (missing []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// stage writes content to a file with the permissions of the target that it will replace.
func stage(file, target string, content []byte) error {
	if content == nil {
		return nil
	}
	if err := os.WriteFile(file, content, 0o666); err != nil {
		return err
	}
	if info, err := os.Stat(target); err == nil {
		_ = os.Chmod(file, info.Mode().Perm()) // some file systems have no permissions
	}
	return disk.Sync(file)
}

func (s step) commit(dir, staged string) error {
	target := filepath.Join(dir, s.name)
	if s.new == nil {
		return os.Remove(target)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	if err := os.Rename(staged, target); err != nil {
		return err
	}
	_ = disk.Sync(filepath.Dir(target)) // some file systems cannot sync a folder
	return nil
}

func undo(dir string, done []step, scratch string) error {
	for _, s := range slices.Backward(done) {
		back := step{name: s.name, new: s.old}
		err := stage(scratch, filepath.Join(dir, s.name), back.new)
		if err == nil {
			err = back.commit(dir, scratch)
		}
		if err != nil {
			return fmt.Errorf("the folder is partly changed, and `tender vendor %s` repairs it: %w", dir, err)
		}
	}
	return nil
}
