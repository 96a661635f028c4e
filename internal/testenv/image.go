package testenv

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Image describes a container image to publish.
type Image struct {
	// Busybox gives it the machine's static busybox as its first layer. Without that it has no program at all.
	Busybox bool
	// Text, unless empty, is the file /text, in a layer of its own.
	Text string
	// Layers go on top.
	Layers []v1.Layer
	// Architectures make it an index. Default: a single image for this machine.
	Architectures    []string
	Username, Secret string
}

// Push publishes the image under a tag, and returns its digest.
func (i Image) Push(reference string) (string, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return "", err
	}
	var options []remote.Option
	if i.Username != "" {
		options = append(options, remote.WithAuth(&authn.Basic{Username: i.Username, Password: i.Secret}))
	}
	var index v1.ImageIndex = empty.Index
	for _, architecture := range i.Architectures {
		image, err := i.build(architecture)
		if err != nil {
			return "", err
		}
		descriptor := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: descriptor})
	}
	if i.Architectures != nil {
		digest, err := index.Digest()
		return digest.String(), errors.Join(err, remote.WriteIndex(ref, index, options...))
	}
	image, err := i.build(runtime.GOARCH)
	if err != nil {
		return "", err
	}
	digest, err := image.Digest()
	return digest.String(), errors.Join(err, remote.Write(ref, image, options...))
}

func (i Image) build(architecture string) (v1.Image, error) {
	var layers []v1.Layer
	if i.Busybox {
		program, err := os.ReadFile("/bin/busybox")
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer("bin/busybox", program, "bin/sh", "bin/sleep", "bin/true", "bin/false"))
	}
	if i.Text != "" {
		layers = append(layers, layer("text", []byte(i.Text+" "+architecture)))
	}
	image, err := mutate.ConfigFile(mutate.MediaType(empty.Image, types.OCIManifestSchema1), &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"sleep", "inf"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(image, types.OCIConfigJSON), append(layers, i.Layers...)...)
}

// layer returns a layer with one file, and links to it. Writes to memory do not fail.
func layer(file string, content []byte, links ...string) v1.Layer {
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	_ = w.WriteHeader(&tar.Header{Name: file, Mode: 0o755, Size: int64(len(content))})
	_, _ = w.Write(content)
	for _, link := range links {
		_ = w.WriteHeader(&tar.Header{Name: link, Typeflag: tar.TypeSymlink, Linkname: "/" + file})
	}
	_ = w.Close()
	return static.NewLayer(files.Bytes(), types.OCIUncompressedLayer)
}

// pushBusybox publishes the machine's static busybox, also as the pods' sandbox.
func pushBusybox(host string) error {
	_, err := Image{Busybox: true}.Push(host + "/busybox:1")
	return errors.Join(err, crane.Copy(host+"/busybox:1", host+"/pause:1"))
}
