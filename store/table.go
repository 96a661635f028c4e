package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/tender-edge/tender/store/internal/backup"
	"github.com/tender-edge/tender/store/internal/checksum"
)

// table is a bucket of records, which is created at its first write. Every write of a record must go through a
// table, because the table keeps the checksum and the backup in step.
type table struct {
	bolt    *bbolt.Tx
	changes *changes
	// path has the names of the nested buckets, from the top of the file.
	path [][]byte
	// bundle is the bundle that the records belong to, or backup.Site.
	bundle     string
	isBackedUp bool
}

// numberKey encodes a number so that keys sort in numeric order.
func numberKey(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

// bucket returns nil if the table has never been written.
func (t table) bucket() *bbolt.Bucket {
	bucket := t.bolt.Bucket(t.path[0])
	for _, name := range t.path[1:] {
		if bucket == nil {
			return nil
		}
		bucket = bucket.Bucket(name)
	}
	return bucket
}

func (t table) createBucket() (*bbolt.Bucket, error) {
	bucket, err := t.bolt.CreateBucketIfNotExists(t.path[0])
	for _, name := range t.path[1:] {
		if err != nil {
			return nil, err
		}
		bucket, err = bucket.CreateBucketIfNotExists(name)
	}
	return bucket, err
}

// get returns nil if there is no such record.
func (t table) get(key []byte) []byte {
	if bucket := t.bucket(); bucket != nil {
		return bucket.Get(key)
	}
	return nil
}

func (t table) each(fn func(key, value []byte) error) error {
	if bucket := t.bucket(); bucket != nil {
		return bucket.ForEach(fn)
	}
	return nil
}

func (t table) put(key, value []byte) error {
	old := t.get(key)
	if bytes.Equal(old, value) {
		return nil
	}
	bucket, err := t.createBucket()
	if err != nil {
		return err
	}
	if err := bucket.Put(key, value); err != nil {
		return err
	}
	t.recordChange(key, old, value)
	return nil
}

func (t table) delete(key []byte) error {
	old := t.get(key)
	if old == nil {
		return nil
	}
	if err := t.bucket().Delete(key); err != nil {
		return err
	}
	t.recordChange(key, old, nil)
	return nil
}

// recordChange notes that a record goes from one value to another. A nil value means no record.
func (t table) recordChange(key, before, after []byte) {
	t.changes.isDirty = true
	t.changes.checksumDelta += checksum.Delta(t.path, key, before, after)
	if t.isBackedUp {
		t.changes.staleBackups[t.bundle] = true
	}
}

func (t table) copyFrom(source *bbolt.Bucket) error {
	bucket, err := t.createBucket()
	if err != nil {
		return err
	}
	if err := bucket.SetSequence(source.Sequence()); err != nil {
		return err
	}
	return source.ForEach(t.put)
}

func (t table) nextSequence() (uint64, error) {
	bucket, err := t.createBucket()
	if err != nil {
		return 0, err
	}
	return bucket.NextSequence()
}

// describe names a record for an error message.
func (t table) describe(key []byte) string {
	switch {
	case t.bundle != backup.Site:
		return fmt.Sprintf("a record in %s of bundle %s", t.path[len(t.path)-1], t.bundle)
	case string(t.path[0]) == clustersBucket:
		return "the record of a cluster"
	default:
		return fmt.Sprintf("the site's record %q", key)
	}
}

// record is a type that the store keeps as JSON.
type record interface {
	State | Revision | Entry | Run | Cluster | Feed | Report | []Import | json.RawMessage
}

func decode[R record](t table, key, data []byte) (R, error) {
	var r R
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%s is %w: %w", t.describe(key), errDamagedRecord, err)
	}
	return r, nil
}

// load returns ErrNotFound if there is no such record.
func load[R record](t table, key []byte) (R, error) {
	data := t.get(key)
	if data == nil {
		var zero R
		return zero, ErrNotFound
	}
	return decode[R](t, key, data)
}

func loadOrZero[R record](t table, key []byte) (R, error) {
	data := t.get(key)
	if data == nil {
		var zero R
		return zero, nil
	}
	return decode[R](t, key, data)
}

// loadAll returns the records in the order of their keys.
func loadAll[R record](t table) ([]R, error) {
	var all []R
	// bbolt's count of keys leaves out the changes of a write transaction.
	if bucket := t.bucket(); bucket != nil && !bucket.Writable() {
		all = slices.Grow(all, bucket.Stats().KeyN)
	}
	err := t.each(func(key, data []byte) error {
		r, err := decode[R](t, key, data)
		all = append(all, r)
		return err
	})
	return all, err
}

// loadMatching is loadAll for a few records of a large table. It does not hold the others in memory.
func loadMatching[R record](t table, matches func(R) bool) ([]R, error) {
	var found []R
	err := t.each(func(key, data []byte) error {
		r, err := decode[R](t, key, data)
		if matches(r) {
			found = append(found, r)
		}
		return err
	})
	return found, err
}

func save[R record](t table, key []byte, r R) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return t.put(key, data)
}
