package store

import (
	"errors"

	"go.etcd.io/bbolt"
)

// ErrNotFound means that the store has no such revision or run.
var ErrNotFound = errors.New("not found in the state folder")

// Tx is a transaction on the records of one bundle. It also reaches the records of the whole site: feeds, the last
// report and imports. For those alone, the bundle may be "".
//
// A Tx is valid only inside the function that it was passed to.
type Tx struct {
	siteTx
	bundle string
}

// changes sums up the writes of one bbolt transaction, which may cover several bundles.
type changes struct {
	isDirty       bool
	checksumDelta uint64
	// staleBackups has the bundles whose backup file may need an update.
	staleBackups map[string]bool
}

func newTx(bolt *bbolt.Tx, bundle string) *Tx {
	return &Tx{siteTx: siteTx{bolt: bolt, changes: &changes{staleBackups: map[string]bool{}}}, bundle: bundle}
}

func (tx *Tx) table(name string) table {
	return table{
		bolt:       tx.bolt,
		changes:    tx.changes,
		path:       [][]byte{[]byte(bundlesBucket), []byte(tx.bundle), []byte(name)},
		bundle:     tx.bundle,
		isBackedUp: name != runsTable && name != resultsTable && name != evidenceTable,
	}
}

// Bundles returns the names of all bundles that have records, sorted.
func (s *Store) Bundles() ([]string, error) { return s.folder.bundles() }

func (f *folder) bundles() ([]string, error) {
	var names []string
	err := f.read(func(bolt *bbolt.Tx) error {
		return bolt.Bucket([]byte(bundlesBucket)).ForEachBucket(func(name []byte) error {
			names = append(names, string(name))
			return nil
		})
	})
	return names, err
}

// CopyTo copies all of the bundle's records to a bundle that has none. It returns a Tx on that other bundle, which
// is part of the same transaction.
func (tx *Tx) CopyTo(bundle string) (*Tx, error) {
	bundles := tx.bolt.Bucket([]byte(bundlesBucket))
	source := bundles.Bucket([]byte(tx.bundle))
	if source == nil {
		return nil, ErrNotFound
	}
	if _, err := bundles.CreateBucket([]byte(bundle)); err != nil {
		return nil, err
	}
	target := &Tx{siteTx: tx.siteTx, bundle: bundle}
	err := source.ForEachBucket(func(name []byte) error {
		return target.table(string(name)).copyFrom(source.Bucket(name))
	})
	return target, err
}

// Forget removes all of the bundle's records.
func (tx *Tx) Forget() error {
	bundles := tx.bolt.Bucket([]byte(bundlesBucket))
	bucket := bundles.Bucket([]byte(tx.bundle))
	if bucket == nil {
		return nil
	}
	err := bucket.ForEachBucket(func(name []byte) error {
		t := tx.table(string(name))
		return t.each(func(key, value []byte) error {
			t.recordChange(key, value, nil)
			return nil
		})
	})
	if err != nil {
		return err
	}
	if err := bundles.DeleteBucket([]byte(tx.bundle)); err != nil {
		return err
	}
	tx.changes.isDirty = true
	return nil
}
