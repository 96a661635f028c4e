package boltfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

const pageSize = 1024

// churn puts and deletes records and buckets of many sizes.
func churn(db *bbolt.DB, random *rand.Rand) error {
	return db.Update(func(tx *bbolt.Tx) error {
		top, err := tx.CreateBucketIfNotExists([]byte("top"))
		if err != nil {
			return err
		}
		name := fmt.Append(nil, "bucket", random.IntN(3))
		if random.IntN(10) == 0 && top.Bucket(name) != nil {
			return top.DeleteBucket(name)
		}
		bucket, err := top.CreateBucketIfNotExists(name)
		deleting := random.IntN(3) == 0
		for i, first := random.IntN(80), random.IntN(100); i > 0 && err == nil; i-- {
			key := fmt.Appendf(nil, "key%03d", first+i)
			if deleting {
				err = bucket.Delete(key)
			} else {
				err = bucket.Put(key, bytes.Repeat([]byte("v"), []int{0, 20, 20, 100, 100, 1500}[random.IntN(6)]))
			}
		}
		return err
	})
}

func walked(file []byte) (records []string, err error) {
	err = Walk(bytes.NewReader(file), int64(len(file)), func(path [][]byte, key, value []byte) {
		records = append(records, fmt.Sprintf("%q %q %q", path, key, value))
	})
	return records, err
}

func read(db *bbolt.DB) (records []string, err error) {
	var each func(path [][]byte, bucket *bbolt.Bucket) error
	each = func(path [][]byte, bucket *bbolt.Bucket) error {
		return bucket.ForEach(func(key, value []byte) error {
			records = append(records, fmt.Sprintf("%q %q %q", path, key, value))
			if bucket.Bucket(key) != nil {
				return each(append(path, key), bucket.Bucket(key))
			}
			return nil
		})
	}
	err = db.View(func(tx *bbolt.Tx) error { return each(nil, tx.Cursor().Bucket()) })
	return records, err
}

// intactFile checks after each commit that Walk passes the file, and sees what bbolt sees.
func intactFile(t testing.TB, seed uint64, commits int) (file []byte) {
	path := filepath.Join(t.TempDir(), "db")
	random := rand.New(rand.NewPCG(seed, 1))
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: pageSize, NoSync: true})
	require.NoError(t, err)
	defer db.Close()
	for range commits {
		require.NoError(t, churn(db, random))
		file, err = os.ReadFile(path)
		require.NoError(t, err)
		got, err := walked(file)
		require.NoError(t, err)
		want, err := read(db)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	return file
}

func TestEveryFileThatBboltWritesPasses(t *testing.T) {
	for seed := range uint64(4) {
		intactFile(t, seed, 100)
	}
}

// survives reports whether the file passes. If it does, bbolt must be able to use it.
func survives(t *testing.T, file []byte) bool {
	got, err := walked(file)
	if err != nil {
		return false
	}
	path := filepath.Join(t.TempDir(), "db")
	require.NoError(t, os.WriteFile(path, file, 0o600))
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	require.NoError(t, err)
	defer db.Close()
	want, err := read(db)
	require.NoError(t, err)
	require.Equal(t, want, got)
	for random, i := rand.New(rand.NewPCG(1, 1)), 0; i < 5; i++ {
		_ = churn(db, random) // a record may stand where a bucket was; only a panic or a hang is a fault
	}
	return true
}

func TestAFileThatPassesCannotBreakBbolt(t *testing.T) {
	intact := intactFile(t, 9, 12)
	random := rand.New(rand.NewPCG(2, 2))
	refused := 0
	pages := len(bytes.TrimRight(intact, "\x00")) / pageSize
	for range 600 {
		file := bytes.Clone(intact)
		target := file[random.IntN(pages)*pageSize:]
		other := intact[random.IntN(pages)*pageSize:]
		switch random.IntN(5) {
		case 0:
			clear(target[:pageSize])
		case 1:
			copy(target[8:pageSize], other[8:]) // an older page with the right number
		case 2:
			file = file[:random.IntN(len(file))]
		default:
			target[random.IntN(80)] ^= 1 << random.IntN(8)
		}
		if !survives(t, file) {
			refused++
		}
	}
	require.Greater(t, refused, 100)
	require.Less(t, refused, 550)
}

func FuzzWalk(f *testing.F) {
	intact := intactFile(f, 9, 6)
	f.Add(uint32(2*pageSize+10), []byte{0xff, 0xff})
	f.Add(uint32(4*pageSize+24), []byte{4})
	f.Fuzz(func(t *testing.T, at uint32, damage []byte) {
		file := bytes.Clone(intact)
		copy(file[int(at)%len(file):], damage)
		survives(t, file)
	})
}
