// Package vendoring puts an upstream chart and its dependencies in a chart folder.
package vendoring

import (
	"context"
	"errors"

	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/source"
)

// Downloader gets charts from Helm repositories and OCI registries. It reads each index and each archive only once.
type Downloader struct {
	// Registry has the settings from the command line.
	Registry source.Registry
	// Note receives messages for the user.
	Note func(text string)
}

// Vendored is a lock, and the archives that it names by their paths in the folder.
type Vendored struct {
	Lock     chartfolder.Lock
	Archives map[string][]byte
}

// Newest downloads the highest version that the spec allows, and the dependencies that the chart lacks.
// files are the folder's files, for a chart in a subfolder and for the keys under verify. It writes nothing.
func (d *Downloader) Newest(ctx context.Context, spec chartfolder.Spec, files map[string][]byte) (Vendored, error) {
	return Vendored{}, errors.ErrUnsupported
}
