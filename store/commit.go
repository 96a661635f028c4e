package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tender-edge/tender/internal/base/failpoint"
	"github.com/tender-edge/tender/store/internal/checksum"
)

// View runs fn on a bundle's records. An unknown bundle reads as empty.
func (s *Store) View(bundle string, fn func(*Tx) error) error {
	return s.read(func(bolt *bbolt.Tx) error { return fn(newTx(bolt, bundle)) })
}

// Update runs fn, and commits all of its changes, or none if fn fails. Once Update returns nil, a power cut cannot
// lose the changes. If fn leaves every record as it was, nothing is written to the disk.
func (s *Store) Update(bundle string, fn func(*Tx) error) error { return s.write(bundle, durable, fn) }

// UpdateBestEffort is like Update, but keeps the changes in memory if the disk refuses them. They reach the disk
// when Flush or an Update succeeds. fn may run twice.
func (s *Store) UpdateBestEffort(bundle string, fn func(*Tx) error) error {
	return s.write(bundle, bestEffort, fn)
}

// Flush writes the changes that are only in memory, and restores the database file and the backup files if they
// were deleted. It returns the disk's error. While all is well, it only reads.
func (s *Store) Flush() error {
	if s.isReadOnly() {
		return nil
	}
	return s.guard.run(func() error {
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		return s.flushLocked()
	})
}

func (s *Store) flushLocked() error {
	if s.isFolderRemoved() {
		return s.guard.fail(fmt.Errorf("%s has been removed", s.dir))
	}
	s.backup.MarkDamagedStale()
	file, err := os.Stat(s.db.Path())
	switch {
	case s.db.Fault() != nil:
		return s.moveToDisk()
	case errors.Is(err, fs.ErrNotExist):
		// The deleted file is still open, so its records can be copied.
		if err := s.db.MoveToMemory(err); err != nil {
			return err
		}
		return s.moveToDisk()
	case err == nil && !s.db.IsOpenFile(file):
		return s.guard.fail(fmt.Errorf("%s has been replaced", s.db.Path()))
	default:
		return s.writeBackup()
	}
}

// isFolderRemoved reports whether the folder that was locked is gone, even if a new one has its name.
func (s *Store) isFolderRemoved() bool {
	folder, err := os.Stat(s.dir)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	locked, _ := s.folderLock.Stat() // After an error, SameFile is false.
	return !os.SameFile(folder, locked)
}

func (s *Store) moveToDisk() error {
	if err := s.db.MoveToDisk(); err != nil {
		return err
	}
	s.refreshBackup()
	return nil
}

func (s *Store) read(fn func(*bbolt.Tx) error) error {
	return s.guard.run(func() error { return s.db.View(fn) })
}

// durability says whether a change must reach the disk in order to succeed.
type durability bool

const (
	durable    durability = true
	bestEffort durability = false
)

func (s *Store) write(bundle string, mode durability, fn func(*Tx) error) error {
	if s.isReadOnly() {
		return bolterrors.ErrDatabaseReadOnly
	}
	return s.guard.run(func() error {
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		return s.writeLocked(bundle, mode, fn)
	})
}

func (s *Store) writeLocked(bundle string, mode durability, fn func(*Tx) error) error {
	if mode == durable && s.db.Fault() != nil {
		if err := s.moveToDisk(); err != nil {
			return err
		}
	}
	isDiskError, err := s.commit(bundle, fn)
	if !isDiskError || s.db.Fault() != nil {
		return err
	}
	if err := s.db.MoveToMemory(err); err != nil {
		return err
	}
	if mode == bestEffort {
		_, err = s.commit(bundle, fn)
	}
	return err
}

// commit runs fn in one transaction, together with the update of the checksum and the traffic counters.
func (s *Store) commit(bundle string, fn func(*Tx) error) (isDiskError bool, err error) {
	bolt, err := s.db.BeginWrite()
	if err != nil {
		return false, err
	}
	defer bolt.Rollback() //nolint:errcheck // It fails only after a commit.
	tx := newTx(bolt, bundle)
	if err := fn(tx); err != nil || !tx.changes.isDirty {
		return false, err
	}
	sum := readMeta[checksum.Checksum](bolt, checksumKey).Next(tx.changes.checksumDelta)
	if err := writeMeta(bolt, checksumKey, sum); err != nil {
		return false, err
	}
	sent := s.sent.Load()
	received := s.received.Load()
	if err := writeMeta(bolt, trafficKey, readMeta[Traffic](bolt, trafficKey).plus(sent, received)); err != nil {
		return false, err
	}
	if err := bolt.Commit(); err != nil {
		return true, err
	}
	failpoint.Committed.Reach()
	s.sent.Add(-sent)
	s.received.Add(-received)
	s.afterCommit(tx.changes)
	return false, nil
}

func (s *Store) afterCommit(changed *changes) {
	for bundle := range changed.staleBackups {
		s.backup.MarkStale(bundle)
	}
	if s.db.Fault() == nil {
		_ = s.writeBackup() // The commit has succeeded. Flush tries the backup again, and reports the error.
		s.db.CompactIfSparse()
	}
}
