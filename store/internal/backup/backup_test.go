package backup

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// database is a Source at the given commit.
func database(commit uint64, records map[string]string) Source {
	return func(bundle string) ([]byte, uint64, error) {
		if records[bundle] == "" {
			return nil, commit, nil
		}
		return []byte(records[bundle]), commit, nil
	}
}

// commits returns the commit of each intact file.
func commits(t *testing.T, stateDir string) map[string]uint64 {
	t.Helper()
	files, err := New(stateDir, 1).Load()
	require.NoError(t, err)
	all := map[string]uint64{}
	for _, file := range files {
		all[file.Bundle] = file.Commit
	}
	return all
}

func TestSyncTouchesOnlyTheFilesWhoseRecordsHaveChanged(t *testing.T) {
	stateDir := t.TempDir()
	dir := New(stateDir, 1)
	dir.MarkAllStale([]string{"same", "changed", "gone"})
	require.NoError(t, dir.Sync(database(1, map[string]string{"same": "1", "changed": "1", "gone": "1"})))
	dir.MarkAllStale(nil)
	require.NoError(t, dir.Sync(database(2, map[string]string{"same": "1", "changed": "2", Site: "2"})))
	require.Equal(t, map[string]uint64{"same": 1, "changed": 2, Site: 2}, commits(t, stateDir))
}

func TestAFileStaysStaleUntilASyncSucceeds(t *testing.T) {
	stateDir := t.TempDir()
	dir := New(stateDir, 1)
	dir.MarkStale("pos")
	require.ErrorIs(t, dir.Sync(func(string) ([]byte, uint64, error) { return nil, 0, fs.ErrClosed }), fs.ErrClosed)
	require.NoError(t, dir.Sync(database(1, map[string]string{"pos": "1"})))
	require.Equal(t, map[string]uint64{"pos": 1}, commits(t, stateDir))
}

func TestAFileUnderAnotherBundlesNameIsSkipped(t *testing.T) {
	dir := New(t.TempDir(), 1)
	dir.MarkAllStale([]string{"pos", "till"})
	require.NoError(t, dir.Sync(database(1, map[string]string{"pos": "1", "till": "1"})))
	require.NoError(t, os.Rename(dir.pathOf("till"), dir.pathOf("other")))
	files, err := dir.Load()
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.False(t, dir.IsComplete(files))
}
