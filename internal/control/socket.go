// Package control is how the command line talks to the daemon: HTTP on a Unix
// socket in the state folder, which only its owner can open.
package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

const (
	socketName = "tender.sock"
	// The kernel's limit on a socket's path is 108 bytes, and 104 on macOS.
	maxSocketPath = 100
)

// atSocket calls fn with a path to the socket that is short enough for the kernel.
func atSocket(stateDir string, fn func(path string) error) error {
	if path := filepath.Join(stateDir, socketName); len(path) <= maxSocketPath {
		return fn(path)
	}
	dir, err := os.Open(stateDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return fn(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

// listen must be called with the state folder locked, since it replaces the socket.
func listen(stateDir string) (listener *net.UnixListener, err error) {
	err = atSocket(stateDir, func(path string) error {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path}); err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false) // path may be valid only for now
		return os.Chmod(path, 0o600)
	})
	return listener, err
}

func dial(ctx context.Context, stateDir string) (conn net.Conn, err error) {
	err = atSocket(stateDir, func(path string) error {
		conn, err = (&net.Dialer{}).DialContext(ctx, "unix", path)
		return err
	})
	return conn, err
}
