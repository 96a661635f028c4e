package config

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// IsOpenForWriting asks for a read lease, which the kernel refuses while a process has the file open for writing.
// It returns false for another user's file, and on a file system with no leases.
func IsOpenForWriting(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close() // closing ends the lease
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
