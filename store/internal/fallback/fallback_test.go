package fallback

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

func put(value string) func(*bbolt.Tx) error {
	return func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte("bucket"))
		if err != nil {
			return err
		}
		return bucket.Put([]byte("key"), []byte(value))
	}
}

func valueIn(t *testing.T, db *DB) (value string) {
	t.Helper()
	require.NoError(t, db.View(func(tx *bbolt.Tx) error {
		value = string(tx.Bucket([]byte("bucket")).Get([]byte("key")))
		return nil
	}))
	return value
}

func valueOnDisk(t *testing.T, path string) string {
	t.Helper()
	db := New(path)
	require.NoError(t, db.OpenFile(true, 0))
	defer db.Close()
	return valueIn(t, db)
}

func TestRecordsStayInMemoryUntilTheDiskWorksAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	db := New(path)
	require.NoError(t, db.CreateInMemory(put("old")))
	require.NoError(t, db.MoveToDisk())

	require.NoError(t, db.MoveToMemory(syscall.ENOSPC))
	first := db.Fault()
	require.ErrorIs(t, first.Err, syscall.ENOSPC)
	tx, err := db.BeginWrite()
	require.NoError(t, err)
	require.NoError(t, put("new")(tx))
	require.NoError(t, tx.Commit())

	// A folder with content in the draft's place makes the write fail, even for root.
	require.NoError(t, os.MkdirAll(filepath.Join(path+draftSuffix, "obstacle"), 0o700))
	require.Error(t, db.MoveToDisk())
	require.Equal(t, first.Since, db.Fault().Since)
	require.Equal(t, "new", valueIn(t, db))
	require.Equal(t, "old", valueOnDisk(t, path))

	require.NoError(t, os.RemoveAll(path+draftSuffix))
	require.NoError(t, db.MoveToDisk())
	require.Nil(t, db.Fault())
	require.NoError(t, db.Close())
	require.Equal(t, "new", valueOnDisk(t, path))
}
