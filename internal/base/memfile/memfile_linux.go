// Package memfile makes files that have no name in any folder.
package memfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// New returns an anonymous file in memory. It needs no writable folder.
func New(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
