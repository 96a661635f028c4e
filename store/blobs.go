package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/base/failpoint"
)

const (
	// draftSuffix marks an unfinished download, and copySuffix an unfinished Put.
	draftSuffix   = ".part"
	copySuffix    = ".copy"
	damagedSuffix = ".damaged"
)

var digestPattern = regexp.MustCompile(`^sha256:([0-9a-f]{64})$`)

// Blobs is a folder of files that are named by digest. It only makes them durable: the caller that writes or reads
// a blob must check the content against the digest.
type Blobs struct {
	dir string
}

func (b *Blobs) folder() string { return filepath.Join(b.dir, "sha256") }

func (b *Blobs) path(digest string) (string, error) {
	parts := digestPattern.FindStringSubmatch(digest)
	if parts == nil {
		return "", fmt.Errorf("%q is not a SHA-256 digest", digest)
	}
	return filepath.Join(b.folder(), parts[1]), nil
}

// Open opens a committed blob. The error is fs.ErrNotExist if there is none.
func (b *Blobs) Open(digest string) (*os.File, error) {
	path, err := b.path(digest)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Draft opens the unfinished file of a blob for reading and writing, with
// whatever an earlier download left in it.
func (b *Blobs) Draft(digest string) (*os.File, error) {
	path, err := b.path(digest)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.folder(), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path+draftSuffix, os.O_RDWR|os.O_CREATE, 0o600)
}

// Commit turns a draft into the blob. Once it returns, a power cut cannot lose it.
func (b *Blobs) Commit(digest string) error {
	path, err := b.path(digest)
	if err != nil {
		return err
	}
	return b.commit(path+draftSuffix, path)
}

// Put commits the blob that fill writes, unless fill fails. It does not disturb a Draft of the same blob.
func (b *Blobs) Put(digest string, size int64, fill func(io.Writer) error) error {
	path, err := b.path(digest)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.folder(), 0o700); err != nil {
		return err
	}
	if err := disk.Check(b.folder(), size); err != nil {
		return err
	}
	file, err := os.OpenFile(path+copySuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return b.commit(file.Name(), path)
}

func (b *Blobs) commit(draft, path string) error {
	if err := disk.Sync(draft); err != nil {
		return err
	}
	failpoint.BlobWritten.Reach()
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	failpoint.BlobRenamed.Reach()
	return b.syncFolders()
}

// syncFolders also syncs the parents, because the folders may be as new as the files in them.
func (b *Blobs) syncFolders() error {
	return errors.Join(disk.Sync(b.folder()), disk.Sync(b.dir), disk.Sync(filepath.Dir(b.dir)))
}

// SetAside renames a blob that does not match its digest, so that Open cannot find it. The next Sweep deletes it.
func (b *Blobs) SetAside(digest string) error {
	path, err := b.path(digest)
	if err != nil {
		return err
	}
	return os.Rename(path, path+damagedSuffix)
}

func (b *Blobs) removeExcept(digests []string) error {
	used := map[string]bool{}
	for _, digest := range digests {
		used[digest] = true
		used[digest+draftSuffix] = true
		used[digest+copySuffix] = true
	}
	files, err := os.ReadDir(b.folder())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if !used["sha256:"+file.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(b.folder(), file.Name())))
			failpoint.Swept.Reach()
		}
	}
	return err
}
