package fallback

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/base/failpoint"
)

const (
	draftSuffix   = ".new"
	damagedSuffix = ".damaged"

	// A file is compacted when its free pages reach both minFreeBytes and minFreeRatio times its used pages.
	// Rewriting every record only doubles the file, so that alone causes no compaction.
	minFreeBytes = 1 << 20
	minFreeRatio = 3
)

// MarkFileDamaged makes the next MoveToDisk keep the existing file under another name.
func (d *DB) MarkFileDamaged() { d.isFileDamaged = true }

// IsOpenFile reports whether info describes the file that was opened last.
func (d *DB) IsOpenFile(info fs.FileInfo) bool { return os.SameFile(d.opened, info) }

// CompactIfSparse gives back the space of deleted records, which bbolt never does.
func (d *DB) CompactIfSparse() {
	if !d.isSparse() {
		return
	}
	err := d.rewriteFile()
	if err == nil {
		return
	}
	// The open file still works, unless the error came after the new file had taken its name.
	info, _ := os.Stat(d.path)
	if !d.IsOpenFile(info) {
		_ = d.MoveToMemory(err) // If this fails too, the backup shows at the next start that commits were lost.
	}
}

func (d *DB) isSparse() bool {
	db := d.current.Load()
	var size int64
	err := db.View(func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	})
	free := int64(db.Stats().FreeAlloc)
	return err == nil && free >= minFreeBytes && free >= minFreeRatio*(size-free)
}

// rewriteFile copies the records to a new file, and renames that file into place. Creating, rebuilding and
// compacting all work this way, because a power cut then leaves either the old file or the new one.
func (d *DB) rewriteFile() error {
	if err := os.Chmod(filepath.Dir(d.path), 0o700); err != nil {
		return err
	}
	if err := d.setAsideDamagedFile(); err != nil {
		return err
	}
	draft := d.path + draftSuffix
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer os.Remove(draft)
	db, err := openBolt(draft, bbolt.Options{})
	if err != nil {
		return err
	}
	if err := d.fillAndRename(db); err != nil {
		return errors.Join(err, db.Close())
	}
	d.useFile(db)
	return nil
}

func (d *DB) setAsideDamagedFile() error {
	if !d.isFileDamaged {
		return nil
	}
	if err := os.Rename(d.path, d.path+damagedSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d.isFileDamaged = false
	return nil
}

func (d *DB) fillAndRename(draft *bbolt.DB) error {
	if err := bbolt.Compact(draft, d.current.Load(), copyBatchSize); err != nil {
		return err
	}
	failpoint.FileWritten.Reach()
	if err := os.Rename(d.path+draftSuffix, d.path); err != nil {
		return err
	}
	failpoint.FileRenamed.Reach()
	return syncFolder(filepath.Dir(d.path))
}

func (d *DB) useFile(db *bbolt.DB) {
	d.opened, _ = os.Stat(d.path) // After an error, IsOpenFile is false for every file.
	d.use(db)
}

// syncFolder also syncs the folder's parent, since the folder may be new. Most errors about the parent are ignored:
// if it is unreadable, or is a read-only root on which the folder is mounted, then tender did not create the folder.
func syncFolder(dir string) error {
	if err := disk.Sync(dir); err != nil {
		return err
	}
	if err := disk.Sync(filepath.Dir(dir)); disk.IsFull(err) {
		return err
	}
	return nil
}
