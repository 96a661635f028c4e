// Package support packs what a remote engineer needs to debug a site.
//
// The archive has no key, kubeconfig, manifest or blob. Its content is scrubbed
// of the site's known secrets, and of anything that looks like a secret.
package support

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"time"
)

// Archive collects the files of a support archive.
type Archive struct {
	configFile string
	files      map[string][]byte
}

// New starts an archive for the site of a config file.
func New(configFile string) *Archive {
	return &Archive{configFile: configFile, files: map[string][]byte{}}
}

// Add puts a file in, unless it is empty.
func (a *Archive) Add(name string, content []byte) {
	if len(content) > 0 {
		a.files[name] = content
	}
}

// Write makes a new gzipped tar that only its owner can read.
func (a *Archive) Write(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = a.Pack(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Pack writes the archive as a gzipped tar.
func (a *Archive) Pack(out io.Writer) error {
	scrub := scrubber(a.configFile)
	zipped := gzip.NewWriter(out)
	packed := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(a.files)) {
		content := scrub(a.files[name])
		header := tar.Header{
			Name: "tender-support/" + name, Mode: 0o600, Size: int64(len(content)), ModTime: time.Now(),
		}
		if err := packed.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := packed.Write(content); err != nil {
			return err
		}
	}
	if err := packed.Close(); err != nil {
		return err
	}
	return zipped.Close()
}
