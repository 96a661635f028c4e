// Package disk tells whether the disk can take a write, and explains why not.
package disk

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/tender-edge/tender/internal/base/failpoint"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
)

// Hints for a disk that refuses writes.
const (
	FullHint     = "free some disk space, for example with `crictl rmi --prune` or `journalctl --vacuum-size=50M`"
	ReadOnlyHint = "look for disk errors in `dmesg`, and remount the disk read-write"
)

// freeBytes returns how much this user may still write to the disk that holds path, or MaxInt64 if that is unknown.
func freeBytes(path string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return math.MaxInt64
	}
	if os.Geteuid() == 0 {
		stat.Bavail = stat.Bfree
	}
	return int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // Bsize has 32 bits on armv7
}

// Free returns how much this user may still write to the disk that holds path.
func Free(path string) (bytes int64, isKnown bool) {
	bytes = freeBytes(path)
	return bytes, bytes != math.MaxInt64
}

// Check returns the error that a write of size bytes at path is sure to get.
func Check(path string, size int64) error {
	if err := unix.Access(path, unix.W_OK); errors.Is(err, unix.EROFS) {
		return err
	}
	switch free := freeBytes(path); {
	case free == 0:
		return unix.ENOSPC
	case free < size:
		return fmt.Errorf("%w: %s is needed, but only %s is free", unix.ENOSPC, term.Size(size), term.Size(free))
	default:
		return nil
	}
}

// Sync makes a file, or a folder's list of files, survive a power cut.
func Sync(path string) error {
	if failpoint.SkipSync {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// IsFull reports whether err means that the disk or the quota is full.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// Full returns the Problem of a disk that is full.
func Full(message string) *problem.Problem {
	return &problem.Problem{Code: problem.StoreFailed, Reason: problem.ReasonDiskFull, Message: message, Hint: FullHint}
}

// Explain turns an error of the state folder into a Problem.
func Explain(err error) *problem.Problem {
	const effect = "; tender cannot apply updates, but still repairs drift"
	switch {
	case IsFull(err):
		return Full(fmt.Sprintf("the state folder's disk is full (%v)%s", err, effect))
	case errors.Is(err, unix.EROFS):
		return problem.New(problem.StoreFailed, "the state folder's disk is read-only"+effect).
			WithHint(ReadOnlyHint)
	default:
		return problem.New(problem.StoreFailed, err.Error()).
			WithHint("check the state folder (stateDir in the config) and its disk")
	}
}

// Replace writes a file atomically. With durable, the new content also survives a power cut.
func Replace(path string, content []byte, durable bool) error {
	temp := path + ".new"
	err := os.WriteFile(temp, content, 0o600)
	if err == nil && durable {
		err = Sync(temp)
	}
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp) // if this fails, the next write overwrites the file
		return err
	}
	if durable {
		return Sync(filepath.Dir(path))
	}
	return nil
}
