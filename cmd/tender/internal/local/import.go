package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/tender-edge/tender/internal/artifact/containerd"
	"github.com/tender-edge/tender/internal/artifact/layout"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/status"
)

// Import sends an update file to the daemon. onProgress is called until the daemon starts to apply the bundles.
// The daemon gets the open file and a connection to containerd, because its sandbox may hide both.
func (c Client) Import(
	ctx context.Context, path string, request control.Request, onProgress func(status.Progress),
) (result status.Import, _ error) {
	// With O_NONBLOCK, opening a named pipe does not hang.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return result, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	request.File = path
	request.Files = []*os.File{file}
	if socket := c.dialContainerd(ctx, file); socket != nil {
		defer socket.Close()
		request.Files = append(request.Files, socket)
	}
	err = c.withDaemon(ctx, func(daemon control.Client) (err error) {
		stop := func() {}
		result, err = daemon.Import(ctx, request, func(p status.Progress) {
			if p.Phase == status.Applying {
				stop = c.showProgress(ctx, daemon)
			} else {
				onProgress(p)
			}
		})
		stop()
		return err
	})
	return result, err
}

// dialContainerd returns nil if the update has no images, or after any
// error. If the daemon needs containerd, it then connects itself and reports the error.
func (c Client) dialContainerd(ctx context.Context, update *os.File) *os.File {
	content, err := layout.Open(ctx, update)
	if err != nil || !slices.ContainsFunc(content.Entries, layout.Entry.MayBeImage) {
		return nil
	}
	cfg, err := config.Load(c.ConfigFile)
	if err != nil {
		return nil
	}
	conn, err := containerd.Dial(ctx, cfg.ContainerdSocket)
	if err != nil {
		return nil
	}
	defer conn.Close()
	socket, _ := conn.File()
	return socket
}
