package store_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/tender-edge/tender/store"
	"github.com/tender-edge/tender/store/internal/backup"
)

func open(t *testing.T, dir string) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func fileOf(t *testing.T, dir string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, "tender.db"))
	require.NoError(t, err)
	return data
}

// editMeta changes the meta bucket of a closed store.
func editMeta(t *testing.T, dir string, edit func(*bbolt.Bucket) error) {
	t.Helper()
	db, err := bbolt.Open(filepath.Join(dir, "tender.db"), 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error { return edit(tx.Bucket([]byte("meta"))) }))
	require.NoError(t, db.Close())
}

func putBlob(t *testing.T, s *store.Store, content string) string {
	t.Helper()
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
	file, err := s.Blobs().Draft(digest)
	require.NoError(t, err)
	_, err = file.WriteString(content)
	require.NoError(t, errors.Join(err, file.Close(), s.Blobs().Commit(digest)))
	return digest
}

func TestRecordsSurviveReopening(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	release := store.Release{Digest: "sha256:a", Path: ".", Namespace: "shop"}
	state := store.State{Good: store.Running{Release: release}}
	// Joined with any separator, these two would have one key.
	entries := []store.Entry{
		{Kind: "ClusterRole", Name: `a@b","c`, UID: "1"},
		{Kind: "ClusterRole", Namespace: `a@b`, Name: "c"},
	}
	results := []store.Result{{Object: "ConfigMap/shop/a", Action: "created", Warnings: []string{"old API"}}}
	s := open(t, dir)
	require.NoError(t, s.Update("pos", func(tx *store.Tx) error {
		_, err := tx.AddRun(store.Run{Kind: "install"}, results)
		return errors.Join(err, tx.SetState(state), tx.SetInventory(entries))
	}))
	require.NoError(t, s.Close())

	info, err := os.Stat(dir)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o700), info.Mode().Perm())
	s, err = store.OpenReadOnly(dir)
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, s.View("pos", func(tx *store.Tx) error {
		gotState, err1 := tx.State()
		gotEntries, err2 := tx.Inventory()
		_, gotResults, err3 := tx.Run(1)
		require.Equal(t, state, gotState)
		require.ElementsMatch(t, entries, gotEntries)
		require.Equal(t, results, gotResults)
		return errors.Join(err1, err2, err3)
	}))
}

func TestUpdateWritesOnlyWhatSucceedsAndDiffers(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	set := func(name string, outcome error) error {
		return s.Update("pos", func(tx *store.Tx) error {
			return errors.Join(tx.SetInventory([]store.Entry{{Kind: "ConfigMap", Name: name}}), outcome)
		})
	}
	require.NoError(t, set("a", nil))
	before := fileOf(t, dir)
	require.NoError(t, set("a", nil))
	require.ErrorIs(t, set("b", fs.ErrInvalid), fs.ErrInvalid)
	require.Equal(t, before, fileOf(t, dir))

	require.NoError(t, set("b", nil))
	require.NoError(t, s.View("pos", func(tx *store.Tx) error {
		entries, err := tx.Inventory()
		require.Equal(t, []store.Entry{{Kind: "ConfigMap", Name: "b"}}, entries)
		return err
	}))
}

func TestOneWriterAtATimeAndAReaderNeverHangs(t *testing.T) {
	dir := t.TempDir()
	_, err := store.OpenReadOnly(dir)
	require.ErrorIs(t, err, fs.ErrNotExist)
	open(t, dir)
	_, err = store.Open(t.Context(), dir)
	require.ErrorIs(t, err, store.ErrInUse)
	_, err = store.OpenReadOnly(dir)
	require.ErrorIs(t, err, store.ErrInUse)
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, open(t, dir).Close())
	editMeta(t, dir, func(meta *bbolt.Bucket) error { return meta.Put([]byte("format"), []byte("2")) })

	before := fileOf(t, dir)
	_, err := store.Open(t.Context(), dir)
	require.ErrorAs(t, err, new(*backup.NewerFormatError))
	require.Equal(t, before, fileOf(t, dir))
}

func TestTrimKeepsWhatRunsAndSweepKeepsWhatIsShared(t *testing.T) {
	s := open(t, t.TempDir())
	var digests []string
	for i := range 6 {
		digests = append(digests, putBlob(t, s, fmt.Sprint("revision ", i)))
	}
	require.NoError(t, s.Update("other", func(tx *store.Tx) error {
		return tx.PutRevision(store.Revision{Digest: digests[1], Blobs: digests[1:2]})
	}))
	require.NoError(t, s.Update("pos", func(tx *store.Tx) error {
		for _, digest := range digests {
			require.NoError(t, tx.PutRevision(store.Revision{Digest: digest, Blobs: []string{digest}}))
		}
		require.NoError(t, tx.SetState(store.State{
			Good: store.Running{Release: store.Release{Digest: digests[0]}}, Wanted: store.Wanted{Digest: digests[5]},
		}))
		dropped, err := tx.Trim(3)
		require.True(t, dropped)
		return err
	}))
	require.NoError(t, s.Sweep())

	for i, kept := range []bool{true, true, false, false, true, true} {
		file, err := s.Blobs().Open(digests[i])
		require.Equal(t, kept, err == nil, "blob %d", i)
		_ = file.Close()
	}
}

func TestRepairsCannotPushUpdatesOutOfHistory(t *testing.T) {
	require.NoError(t, open(t, t.TempDir()).Update("pos", func(tx *store.Tx) error {
		_, err := tx.AddRun(store.Run{Kind: "update"}, nil)
		for range 50 {
			_, more := tx.AddRun(store.Run{Kind: "repair"}, nil)
			err = errors.Join(err, more)
		}
		_, trim := tx.Trim(1)
		runs, list := tx.Runs()
		require.Len(t, runs, 5)
		require.Equal(t, []uint64{51, 1}, []uint64{runs[0].ID, runs[4].ID})
		return errors.Join(err, trim, list)
	}))
}

func TestBlobNamesCannotLeaveTheFolder(t *testing.T) {
	_, err := open(t, t.TempDir()).Blobs().Draft("sha256:../../tender.db")
	require.ErrorContains(t, err, "not a SHA-256 digest")
}
