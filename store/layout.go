package store

import (
	"encoding/json"

	"go.etcd.io/bbolt"

	"github.com/tender-edge/tender/store/internal/checksum"
)

// format rises only when an older release could misread what this release writes.
const format = 1

// The buckets at the top of the file.
const (
	// metaBucket describes the file itself. The checksum does not cover it.
	metaBucket     = "meta"
	clustersBucket = "clusters"
	// bundlesBucket has a bucket for each bundle, which holds the bundle's tables.
	bundlesBucket = "bundles"
	// siteBucket is created at its first write.
	siteBucket = "site"
)

var requiredBuckets = []string{metaBucket, clustersBucket, bundlesBucket}

// The tables of a bundle.
const (
	stateTable      = "head"
	revisionsTable  = "revisions"
	inventoryTable  = "inventory"
	runsTable       = "runs"
	resultsTable    = "results"
	evidenceTable   = "evidence"
	provenanceTable = "provenance"
)

// The keys in metaBucket.
const (
	formatKey   = "format"
	checksumKey = "seal"
	trafficKey  = "traffic"
	rebuildKey  = "rebuilt"
)

type metaRecord interface {
	int | checksum.Checksum | Traffic | rebuildRecord
}

// readMeta returns the zero value for a record that is absent or unreadable.
func readMeta[R metaRecord](tx *bbolt.Tx, key string) R {
	var record R
	_ = json.Unmarshal(tx.Bucket([]byte(metaBucket)).Get([]byte(key)), &record)
	return record
}

func writeMeta[R metaRecord](tx *bbolt.Tx, key string, record R) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return tx.Bucket([]byte(metaBucket)).Put([]byte(key), data)
}
