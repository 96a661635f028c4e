package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStoresOfEarlierReleasesOpenWithoutARebuild(t *testing.T) {
	fixtures, err := filepath.Glob("../e2e/testdata/*/format-*/state")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		t.Run(fixture, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(fixture)))
			s := open(t, dir)
			require.Empty(t, codes(s))
			names, err := s.Bundles()
			require.NoError(t, err)
			require.Len(t, names, 1)
			require.NotEmpty(t, contentOf(t, s, names[0]).Runs)
			require.NoError(t, s.Close())
			require.Equal(t, fileOf(t, fixture), fileOf(t, dir))
		})
	}
}
