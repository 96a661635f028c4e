package store

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

const lockTimeout = time.Second

// ErrInUse means that another process has the store open for writing.
var ErrInUse = errors.New("the state folder is in use by another tender process")

// lockFolder keeps a second writer out. bbolt's own lock cannot tell a writer from a reader that will soon leave.
// The lock is on the folder itself, so that no lock file can go stale.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := tryLock(folder, syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), folder.Close())
	}
	return folder, nil
}

// lockForReading takes the same lock as bbolt, so that a write in progress is not mistaken for damage.
func lockForReading(file *os.File) error {
	deadline := time.Now().Add(lockTimeout)
	for {
		err := tryLock(file, syscall.LOCK_SH)
		if !errors.Is(err, ErrInUse) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(lockTimeout / 20)
	}
}

func tryLock(file *os.File, how int) error {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrInUse
	}
	return err
}
