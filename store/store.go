// Package store keeps a box's durable state in one folder: revisions,
// inventories and results in a bbolt file, and blobs beside it by digest.
//
// Records are JSON, so a later release can add fields with no migration.
// docs/formats.md describes the layout.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// format rises only when an older release could misread what this one writes.
const format = 1

const (
	fileName = "tender.db"
	lockWait = time.Second
)

var (
	metaBucket     = []byte("meta")
	clustersBucket = []byte("clusters")
	bundlesBucket  = []byte("bundles")
	formatKey      = []byte("format")
)

// ErrInUse means that another process has the store open for writing.
var ErrInUse = errors.New("the state folder is in use by another tender process")

// Store is an open state folder. It is safe for concurrent use.
type Store struct {
	db    *bbolt.DB
	blobs *Blobs
	lock  *os.File // nil when read-only
}

// Open opens the store in dir for writing, and creates it if there is none.
// It returns ErrInUse at once if another writer has it, and waits for readers
// until ctx ends.
func Open(ctx context.Context, dir string) (*Store, error) {
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	s, err := openLocked(ctx, dir)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.lock = lock
	return s, nil
}

// OpenReadOnly opens an existing store for reading. The error is
// fs.ErrNotExist if there is none, and ErrInUse while a writer has it.
func OpenReadOnly(dir string) (*Store, error) {
	return openFile(dir, true)
}

// Close releases the store.
func (s *Store) Close() error {
	err := s.db.Close()
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

// Blobs returns the files that revisions are made of.
func (s *Store) Blobs() *Blobs { return s.blobs }

// lockFolder tells a second writer from a passing reader, which bbolt's own
// lock cannot. Locking the folder itself leaves no file to go stale.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrInUse
		}
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), folder.Close())
	}
	return folder, nil
}

func openLocked(ctx context.Context, dir string) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, fileName)); errors.Is(err, fs.ErrNotExist) {
		if err := create(dir); err != nil {
			return nil, fmt.Errorf("create the store in %s: %w", dir, err)
		}
	}
	for {
		s, err := openFile(dir, false)
		if !errors.Is(err, ErrInUse) || ctx.Err() != nil {
			return s, err
		}
	}
}

func openFile(dir string, readOnly bool) (*Store, error) {
	path := filepath.Join(dir, fileName)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: readOnly, Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("open the store %s: %w", path, err)
	}
	// By default bbolt grows a file by 16 MiB at a time; ours is far smaller.
	db.AllocSize = 256 << 10
	if err := db.View(checkFormat); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return &Store{db: db, blobs: &Blobs{dir: filepath.Join(dir, "blobs")}}, nil
}

func checkFormat(tx *bbolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return errors.New("not a tender store; hint: move it away, or choose another stateDir")
	}
	if found := string(meta.Get(formatKey)); found != strconv.Itoa(format) {
		return fmt.Errorf("the store has format %q and this release reads format %d; hint: upgrade tender", found, format)
	}
	return nil
}

// create builds the file under another name, because a power cut during
// bbolt's first write leaves a file that cannot be opened.
func create(dir string) error {
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	draft := filepath.Join(dir, fileName+".new")
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := bbolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{metaBucket, clustersBucket, bundlesBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, []byte(strconv.Itoa(format)))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(dir, fileName)); err != nil {
		return err
	}
	return errors.Join(syncPath(dir), syncPath(filepath.Dir(dir)))
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
