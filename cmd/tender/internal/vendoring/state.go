package vendoring

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/folder"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// state is what a folder has before vendoring. It is empty for a folder that does not exist.
type state struct {
	dir   string
	files map[string][]byte
	spec  chartfolder.Spec
	lock  chartfolder.Lock
}

func (s state) isChartFolder() bool { return s.has(chartfolder.SpecFile) }

func (s state) has(name string) bool {
	_, found := s.files[name]
	return found
}

func (s state) path(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

// readState reads a folder. If that is not a chart folder yet, it must have nothing that a chart folder would drop.
func readState(r Request) (state, error) {
	s := state{dir: r.Dir, files: map[string][]byte{}}
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("cannot read the folder: %w", err)
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == chartfolder.SpecFile }) {
		if err := checkNewFolder(r, entries); err != nil {
			return s, err
		}
	}
	if len(entries) == 0 {
		return s, nil
	}
	if s.files, err = folder.Read(s.dir, nil); err != nil {
		return s, err
	}
	maps.DeleteFunc(s.files, func(name string, _ []byte) bool { return strings.HasPrefix(name, stagingDir+"/") })
	if err := s.checkNotIgnored(chartfolder.SpecFile, chartfolder.LockFile); err != nil || !s.isChartFolder() {
		return s, err
	}
	if s.spec, err = chartfolder.ParseSpec(s.path(chartfolder.SpecFile), s.files[chartfolder.SpecFile]); err != nil {
		return s, err
	}
	if s.lock, err = chartfolder.ParseLock(s.path(chartfolder.LockFile), s.files[chartfolder.LockFile]); err != nil {
		return s, rehint(err, problem.InvalidManifest, "restore the file from Git, or delete it to get a new lock")
	}
	return s, s.checkArchives()
}

func checkNewFolder(r Request, entries []fs.DirEntry) error {
	if r.Chart == "" {
		return problem.WithHint(fmt.Errorf("%s is not a chart folder: it has no %s", r.Dir, chartfolder.SpecFile),
			"to create one, run `tender vendor CHART DIR --repo URL` or `tender vendor oci://REF DIR`")
	}
	var others []string
	for _, entry := range entries {
		name := entry.Name()
		isKey := name == filepath.Base(r.Verify.Key) || name == filepath.Base(r.Verify.Keyring)
		if !isKey && name != chartfolder.ValuesFile && !strings.HasPrefix(name, ".") && path.Ext(name) != ".md" {
			others = append(others, name)
		}
	}
	if len(others) == 0 {
		return nil
	}
	err := fmt.Errorf("%s is not a chart folder, and has other content: %s", r.Dir, term.List(others, 5))
	return problem.WithHint(err,
		"choose a new or empty folder; afterwards, you can list manifests under resources in "+chartfolder.SpecFile)
}

// checkArchives refuses an archive whose bytes are not those that the lock names.
func (s state) checkArchives() error {
	for _, locked := range s.lock.Archives() {
		if err := s.checkNotIgnored(locked.File()); err != nil {
			return err
		}
		if digest := chartfolder.Digest(s.files[locked.File()]); s.has(locked.File()) && digest != locked.Digest {
			message := fmt.Sprintf("%s has the digest %s, but %s says %s",
				s.path(locked.File()), digest, chartfolder.LockFile, locked.Digest)
			return problem.New(problem.DigestMismatch, message).WithHint("delete the archive, and run `tender vendor " +
				s.dir + "` to download it again; to change the chart, use values or patches")
		}
	}
	return nil
}

// checkNotIgnored refuses a file that is on the disk but was not read, so that it is never overwritten unseen.
func (s state) checkNotIgnored(names ...string) error {
	for _, name := range names {
		if _, err := os.Lstat(s.path(name)); err == nil && !s.has(name) {
			return problem.WithHint(fmt.Errorf("%s would not be published with the bundle", s.path(name)),
				"make it a regular file, and do not list it in .sourceignore")
		}
	}
	return nil
}
