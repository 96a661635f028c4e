package containerd

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/artifact/layout"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/base/problem"
)

func TestTheSnapshotterIsKnownByItsFolder(t *testing.T) {
	plugin := func(kind, id, root string) message {
		return message{}.text(1, kind).text(2, id).labels(5, map[string]string{"root": root})
	}
	plugins := []message{
		plugin(contentPlugin, "content", "/c/blobs"), plugin(snapshotterPlugin, "overlayfs", "/data/layers"),
		plugin(snapshotterPlugin, "native", ""),
	}
	for folder, want := range map[string]string{
		"/data/layers": "overlayfs", "/c/" + snapshotterPlugin + ".native": "native", "/elsewhere": "", "": "",
	} {
		storage, err := storageOf(folder, plugins)
		require.Equal(t, Storage{want, "/c/blobs", folder}, storage)
		require.Equal(t, want == "", problem.Is(err, problem.RuntimeUnreachable))
	}
}

func TestADiskThatCannotBeSeenHasNoSpace(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent", "folder")
	c := &Client{Storage: Storage{Blobs: absent, Snapshots: absent}}
	require.True(t, problem.Is(c.checkSpace(disk.Usage{Bytes: 1}, disk.Usage{}), problem.StoreFailed))
}

func TestAContainerdThatHasNoBlobYetIsSeenByItsRoot(t *testing.T) {
	root := t.TempDir()
	c := &Client{Storage: Storage{Blobs: BlobsUnder(root), Snapshots: t.TempDir()}}
	blobs, _ := c.folders()
	require.Equal(t, root, blobs)
	require.Equal(t, []string{c.Blobs}, c.Mounts())
}

func TestTheVariantThatContainerdRunsIsUnpacked(t *testing.T) {
	for _, c := range []struct{ architecture, offered, want string }{
		{"amd64", "v3 - v2", "-"}, {"arm", "v5 v7 v6", "v7"}, {"arm", "v5 v6", "v6"}, {"arm64", "v9 v8", "v8"},
		{"amd64", "v2 v3", "v2"}, {"riscv64", "-", "-"},
	} {
		var pieces []layout.Piece
		index := layout.Piece{Raw: []byte("index"), Children: []registry.Descriptor{{Digest: "another platform's"}}}
		for variant := range strings.FieldsSeq(c.offered) {
			platform := registry.Platform{
				OS: "linux", Architecture: c.architecture, Variant: strings.Trim(variant, "-"),
			}
			child := registry.Descriptor{Digest: variant, Platform: platform}
			pieces = append(pieces, layout.Piece{Descriptor: child, Raw: []byte(variant)})
			index.Children = append(index.Children, child)
		}
		require.Equal(t, c.want, runnable(append(pieces, index), c.architecture).Digest, c)
	}
}

func TestOnlyPlainLayersWithDigestsAreUnpacked(t *testing.T) {
	config := fmt.Appendf(nil, `{"rootfs": {"diff_ids": [%q]}}`, registry.Digest(nil))
	of := func(types ...string) (m registry.Manifest) {
		for _, mediaType := range types {
			m.Layers = append(m.Layers, registry.Descriptor{MediaType: mediaType})
		}
		return m
	}
	layers, err := layersOf(of(tarTypes[1]+"+encrypted"), config)
	require.NoError(t, err)
	require.Empty(t, layers)
	_, err = layersOf(of(tarTypes[0], tarTypes[1]), config)
	require.True(t, problem.Is(err, problem.InvalidArtifact))
	_, err = layersOf(of(tarTypes[0]), []byte(`{"rootfs": {"diff_ids": ["some-container"]}}`))
	require.True(t, problem.Is(err, problem.InvalidArtifact))
}

func TestALayerIsMeasuredAsItWillLieOnTheDisk(t *testing.T) {
	var plain, gzipped bytes.Buffer
	files := tar.NewWriter(&plain)
	for _, header := range []*tar.Header{
		{Name: "dir/", Typeflag: tar.TypeDir}, {Name: "small", Size: 1}, {Name: "large", Size: 1<<20 + 1},
		{Name: "link", Typeflag: tar.TypeLink, Linkname: "large"},
	} {
		require.NoError(t, files.WriteHeader(header))
		_, err := files.Write(make([]byte, header.Size))
		require.NoError(t, err)
	}
	require.NoError(t, files.Close())
	zipper := gzip.NewWriter(&gzipped)
	_, err := zipper.Write(plain.Bytes())
	require.NoError(t, err)
	require.NoError(t, zipper.Close())

	for _, blob := range [][]byte{plain.Bytes(), gzipped.Bytes(), zstd.EncodeTo(nil, plain.Bytes())} {
		usage, err := Layer{}.measure(bytes.NewReader(blob))
		require.NoError(t, err)
		require.Equal(t, disk.Usage{Bytes: 1<<20 + 3*blockSize, Files: 3}, usage)

		half := blob[:len(blob)/2]
		_, err = Layer{}.measure(bytes.NewReader(half))
		require.True(t, problem.Is(err, problem.InvalidArtifact), err)
		_, err = Layer{}.measure(io.MultiReader(bytes.NewReader(half), iotest.ErrReader(syscall.EIO)))
		require.ErrorIs(t, err, syscall.EIO, "a bad drive is not a bad image")
	}
}
