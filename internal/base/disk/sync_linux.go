package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// SyncAll syncs the whole file system that holds path, including what other processes have written.
func SyncAll(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd())))
}
