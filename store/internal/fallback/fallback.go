// Package fallback keeps a bbolt database usable while its disk refuses writes.
//
// After a failed write the records move to a copy in memory. When the disk works again, they move to a new file.
package fallback

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/base/failpoint"
	"github.com/tender-edge/tender/internal/base/memfile"
)

// copyBatchSize bounds the heap that a copy of the records needs.
const copyBatchSize = 1 << 20

// DB is a database that is either in its file or in memory.
// Path, View and Fault are safe for concurrent use. The caller must serialize all other calls.
type DB struct {
	path    string
	current atomic.Pointer[bbolt.DB]
	fault   atomic.Pointer[Fault]

	// opened identifies the file that was opened last.
	opened fs.FileInfo
	// isFileDamaged is set while the file at path must be renamed before a new file takes its place.
	isFileDamaged bool
}

// Fault is the reason why the records are in memory.
type Fault struct {
	// Err is the disk's latest error.
	Err error
	// Since is the time of its first error.
	Since time.Time
}

// New returns a DB that is not open yet. Call OpenFile or CreateInMemory next.
func New(path string) *DB { return &DB{path: path} }

// Path returns the path of the file.
func (d *DB) Path() string { return d.path }

// OpenFile opens the existing file. bbolt trusts its content, so the caller must have verified it.
func (d *DB) OpenFile(readOnly bool, lockTimeout time.Duration) error {
	db, err := openBolt(d.path, bbolt.Options{ReadOnly: readOnly, Timeout: lockTimeout})
	if err != nil {
		return err
	}
	d.useFile(db)
	return nil
}

// CreateInMemory starts with the records that fill writes. It does not touch the file.
func (d *DB) CreateInMemory(fill func(*bbolt.Tx) error) error {
	db, err := d.openInMemory()
	if err != nil {
		return err
	}
	if err := db.Update(fill); err != nil {
		return errors.Join(err, db.Close())
	}
	d.use(db)
	return nil
}

// Close closes the database. Records that are only in memory are lost.
func (d *DB) Close() error { return d.current.Load().Close() }

// View runs fn in a read transaction. If the records move at that moment, it runs fn in their new place.
func (d *DB) View(fn func(*bbolt.Tx) error) error {
	for {
		db := d.current.Load()
		err := db.View(fn)
		if !errors.Is(err, bolterrors.ErrDatabaseNotOpen) || db == d.current.Load() {
			return err
		}
	}
}

// BeginWrite starts a write transaction.
func (d *DB) BeginWrite() (*bbolt.Tx, error) { return d.current.Load().Begin(true) }

// Fault returns nil unless the disk has refused a write, and the records are still in memory.
func (d *DB) Fault() *Fault { return d.fault.Load() }

// MoveToMemory continues with a copy in memory, and leaves the file as its last commit left it.
// After a failed write or sync, nobody knows what the disk would keep of a later commit.
func (d *DB) MoveToMemory(cause error) error {
	db, err := d.openInMemory()
	if err != nil {
		return errors.Join(cause, err)
	}
	if err := bbolt.Compact(db, d.current.Load(), copyBatchSize); err != nil {
		return errors.Join(cause, err, db.Close())
	}
	d.setFault(cause)
	d.use(db)
	return nil
}

// MoveToDisk writes the records to a new file, and continues with that file. If it fails, Fault has the error.
func (d *DB) MoveToDisk() error {
	err := d.rewriteFile()
	// The records matter more than the damaged file that was kept for inspection.
	if disk.IsFull(err) && os.Remove(d.path+damagedSuffix) == nil {
		err = d.rewriteFile()
	}
	if err != nil {
		d.setFault(err)
		return err
	}
	d.fault.Store(nil)
	return nil
}

func (d *DB) setFault(err error) {
	next := &Fault{Err: err, Since: time.Now()}
	if previous := d.Fault(); previous != nil {
		next.Since = previous.Since
	}
	d.fault.Store(next)
}

// use switches to db, and waits for the readers of the previous database.
func (d *DB) use(db *bbolt.DB) {
	if previous := d.current.Swap(db); previous != nil {
		_ = previous.Close() // db has all of its records.
	}
}

func (d *DB) openInMemory() (*bbolt.DB, error) {
	open := func(string, int, os.FileMode) (*os.File, error) { return memfile.New(filepath.Base(d.path)) }
	return openBolt("", bbolt.Options{NoSync: true, OpenFile: open})
}

func openBolt(path string, options bbolt.Options) (*bbolt.DB, error) {
	options.NoSync = options.NoSync || failpoint.SkipSync
	db, err := bbolt.Open(path, 0o600, &options)
	if err != nil {
		return nil, err
	}
	// By default bbolt grows a file by 16 MiB at a time, and ours is far smaller.
	db.AllocSize = 256 << 10
	return db, nil
}
