//go:build !linux

package memfile

import "os"

// New returns a temporary file that is already unlinked.
func New(name string) (*os.File, error) {
	file, err := os.CreateTemp("", name)
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
