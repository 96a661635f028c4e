package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/store/internal/backup"
	"github.com/tender-edge/tender/store/internal/fallback"
)

const fileName = "tender.db"

// Store is an open state folder. It is safe for concurrent use.
type Store struct {
	dir   string
	blobs *Blobs
	// folderLock is nil if the store is read-only.
	folderLock *os.File
	guard      *damageGuard

	// sent and received count the bytes of traffic that no commit has stored yet.
	sent, received atomic.Int64

	// writeMu guards backup, and every use of db except reads.
	writeMu sync.Mutex
	db      *fallback.DB
	backup  *backup.Dir
}

func newStore(dir string) *Store {
	db := fallback.New(filepath.Join(dir, fileName))
	return &Store{
		dir:    dir,
		blobs:  &Blobs{dir: filepath.Join(dir, "blobs")},
		guard:  newDamageGuard(db),
		db:     db,
		backup: backup.New(dir, format),
	}
}

// Open opens the store in dir for writing, and creates it if there is none. It returns ErrInUse at once if another
// writer has the store, and waits for readers until ctx ends.
//
// A damaged file is not an error, and neither is a disk that refuses writes. [Store.Problems] reports both.
func Open(ctx context.Context, dir string) (*Store, error) {
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	s := newStore(dir)
	s.folderLock = lock
	if err := s.openForWriting(ctx); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return s, nil
}

// OpenReadOnly opens an existing store for reading. The error is fs.ErrNotExist if there is no store, and ErrInUse
// while a writer has it. A damaged store is rebuilt in memory only.
func OpenReadOnly(dir string) (*Store, error) {
	s := newStore(dir)
	file, err := os.Open(s.db.Path())
	if err == nil {
		defer file.Close()
		err = lockForReading(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, s.openError(err)
	}
	found, err := s.verify()
	switch {
	case err != nil:
		return nil, err
	case found.damage != nil:
		err = s.rebuildInMemory(found)
	case found.isMissing:
		err = s.openError(fs.ErrNotExist)
	default:
		err = s.openFile(true)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Close releases the store. It first tries to write the changes that are only in memory.
func (s *Store) Close() error {
	if s.isReadOnly() {
		return s.db.Close()
	}
	err := s.saveTraffic()
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return nil
	}
	return errors.Join(err, s.Flush(), s.db.Close(), s.folderLock.Close())
}

// Blobs returns the files that revisions are made of.
func (s *Store) Blobs() *Blobs { return s.blobs }

func (s *Store) isReadOnly() bool { return s.folderLock == nil }

func (s *Store) openForWriting(ctx context.Context) error {
	found, err := s.verify()
	switch {
	case err != nil:
		return err
	case found.isMissing || found.damage != nil:
		return s.createFile(found)
	default:
		return s.openIntactFile(ctx)
	}
}

// createFile makes a new file from the backup, which is empty for a new store.
func (s *Store) createFile(found verification) error {
	if err := s.rebuildInMemory(found); err != nil {
		return err
	}
	if !found.isMissing {
		s.db.MarkFileDamaged()
	}
	// A full or read-only disk may recover while the store runs in memory. Wrong permissions will not.
	if err := s.moveToDisk(); errors.Is(err, fs.ErrPermission) {
		return errors.Join(fmt.Errorf("create the store in %s: %w", s.dir, err), s.db.Close())
	}
	return nil
}

func (s *Store) openIntactFile(ctx context.Context) error {
	err := s.openFile(false)
	for errors.Is(err, ErrInUse) && ctx.Err() == nil {
		err = s.openFile(false)
	}
	if errors.Is(err, syscall.EROFS) && s.openFile(true) == nil {
		err = s.db.MoveToMemory(err)
	}
	if err != nil {
		return err
	}
	// A killed process may have left its writes unsynced, and this process will build on them.
	// Errors are ignored here, because a failing disk also fails the next commit.
	_ = disk.Sync(s.db.Path())
	_ = disk.Sync(s.dir)
	_ = s.blobs.syncFolders()
	s.refreshBackup()
	return nil
}

func (s *Store) openFile(readOnly bool) error {
	err := s.db.OpenFile(readOnly, lockTimeout)
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrInUse
	}
	if err != nil {
		return s.openError(err)
	}
	return nil
}

func (s *Store) openError(err error) error {
	return fmt.Errorf("open the store %s: %w", s.db.Path(), err)
}
