package folder_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/cmd/tender/internal/folder"
	"github.com/tender-edge/tender/internal/render/helm"
)

func packed(t *testing.T, chart helm.Chart) []byte {
	t.Helper()
	archive, err := chart.Pack()
	require.NoError(t, err)
	return archive
}

func TestAPackagedChartGivesItsFiles(t *testing.T) {
	want := map[string][]byte{"Chart.yaml": []byte("name: a"), "charts/b/files/a.bak": []byte("kept")}
	chart := helm.Chart{".helmignore": []byte("*.bak")}
	maps.Copy(chart, want)
	files, err := folder.Read("-", bytes.NewReader(packed(t, chart)))
	require.NoError(t, err)
	require.Equal(t, want, files)
}

func TestAnArchiveThatIsNoWholeChartIsRefused(t *testing.T) {
	whole := packed(t, helm.Chart{"Chart.yaml": []byte("name: a")})
	var huge bytes.Buffer
	zip := gzip.NewWriter(&huge)
	require.NoError(t, tar.NewWriter(zip).WriteHeader(&tar.Header{Name: "a/Chart.yaml", Size: 1 << 40}))
	require.NoError(t, zip.Close())
	for name, archive := range map[string][]byte{
		"no chart":       packed(t, helm.Chart{"a.yaml": nil}),
		"cut short":      whole[:len(whole)-4],
		"a path outside": packed(t, helm.Chart{"Chart.yaml": []byte("name: a"), "../../../a": nil}),
		"too large":      huge.Bytes(),
	} {
		_, err := folder.Read("-", bytes.NewReader(archive))
		require.Error(t, err, name)
	}
}
