package layout

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/artifact/registry"
)

const layerText = "the content of a layer"

func sample(t testing.TB) []byte {
	piece := func(raw []byte) Piece {
		return Piece{Descriptor: registry.Descriptor{Digest: registry.Digest(raw), Size: int64(len(raw))}, Raw: raw}
	}
	config := piece([]byte("{}"))
	layer := piece([]byte(layerText))
	manifest := piece(fmt.Appendf(nil, `{"schemaVersion": 2, "config": {"digest": %q}, "layers": [{"digest": %q}]}`,
		config.Digest, layer.Digest))
	var d Draft
	require.NoError(t, d.Add(Bundle, ociname.Name{
		Host: "example.com", Repository: "pos", Tag: "1",
	}, []Piece{config, layer, manifest}, nil))
	path := filepath.Join(t.TempDir(), "sample.tar")
	_, err := d.Write(t.Context(), path, func(int64, int64) {})
	require.NoError(t, err)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// read returns the layer of the one entry, if all checks pass.
func read(t testing.TB, path string, data []byte) (string, error) {
	require.NoError(t, os.WriteFile(path, data, 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	l, err := Open(t.Context(), file)
	if err == nil {
		err = l.Check(t.Context(), func(int64, int64) {})
	}
	if err != nil || len(l.Entries) != 1 || len(l.Entries[0].Manifest.Layers) != 1 {
		return "", cmp.Or(err, os.ErrNotExist)
	}
	layer, err := l.SmallBlob(t.Context(), l.Entries[0].Manifest.Layers[0].Digest)
	return string(layer), err
}

func TestEveryCutIsFoundAndNoFlippedByteGetsThrough(t *testing.T) {
	whole := sample(t)
	path := filepath.Join(t.TempDir(), "stick.tar")
	text, err := read(t, path, whole)
	require.NoError(t, err)
	require.Equal(t, layerText, text)
	for at := 0; at < len(whole); at += 8 {
		_, err := read(t, path, whole[:at])
		require.Error(t, err, at)
		if at > len(markerFile) {
			require.ErrorContains(t, err, "truncated", at)
		}
		flipped := bytes.Clone(whole)
		flipped[at+at/8%8] ^= 1
		if text, err := read(t, path, flipped); err == nil {
			require.Equal(t, layerText, text, at) // it was padding, or a name in the index
		}
	}
}

func FuzzLayout(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := read(t, filepath.Join(t.TempDir(), "stick.tar"), data); err == nil {
			require.Contains(t, string(data), text)
		}
	})
}
