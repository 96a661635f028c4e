package rig

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"runtime"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// pushBusybox publishes the machine's static busybox, also as the pods' sandbox.
func pushBusybox(host string) error {
	program, err := os.ReadFile("/bin/busybox")
	if err != nil {
		return err
	}
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	err = w.WriteHeader(&tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(program))})
	_, more := w.Write(program)
	for _, applet := range []string{"sh", "sleep", "true", "false"} {
		more = errors.Join(more, w.WriteHeader(&tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}))
	}
	if err := errors.Join(err, more, w.Close()); err != nil {
		return err
	}
	image, err := mutate.ConfigFile(mutate.MediaType(empty.Image, types.OCIManifestSchema1), &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"sleep", "inf"}},
	})
	if err == nil {
		image, err = mutate.AppendLayers(mutate.ConfigMediaType(image, types.OCIConfigJSON), static.NewLayer(files.Bytes(), types.OCIUncompressedLayer))
	}
	if err != nil {
		return err
	}
	return errors.Join(crane.Push(image, host+"/busybox:1"), crane.Push(image, host+"/pause:1"))
}
