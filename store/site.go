package store

import (
	"encoding/json"
	"time"

	"go.etcd.io/bbolt"

	"github.com/tender-edge/tender/store/internal/backup"
)

// The keys in siteBucket.
const (
	feedKeyPrefix = "feed "
	reportKey     = "report"
	importsKey    = "imports"
)

// siteTx is the part of a Tx that reads and writes the records which belong to no bundle.
type siteTx struct {
	bolt    *bbolt.Tx
	changes *changes
}

// topTable returns siteBucket or clustersBucket.
func (tx siteTx) topTable(name string) table {
	path := [][]byte{[]byte(name)}
	return table{bolt: tx.bolt, changes: tx.changes, path: path, bundle: backup.Site, isBackedUp: true}
}

// siteRecords returns all of siteBucket, undecoded.
func (tx siteTx) siteRecords() map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	_ = tx.topTable(siteBucket).each(func(key, value []byte) error { // Only this function could return an error.
		all[string(key)] = value
		return nil
	})
	return all
}

// Report describes the last status report that the site has delivered to its registry.
type Report struct {
	// Sequence rises with each report, so that a reader can detect a replay.
	Sequence uint64    `json:"sequence"`
	SentAt   time.Time `json:"sentAt"`
	// Sum is a hash of the report's content. It shows whether anything has changed since.
	Sum string `json:"sum"`
}

// Report returns the site's last report, or the zero value.
func (tx siteTx) Report() (Report, error) {
	return loadOrZero[Report](tx.topTable(siteBucket), []byte(reportKey))
}

// SetReport replaces the site's last report.
func (tx siteTx) SetReport(report Report) error {
	return save(tx.topTable(siteBucket), []byte(reportKey), report)
}

// Import is a file in the config's importDir that the site has imported or refused.
type Import struct {
	Name string `json:"name"`
	// Stamp is made of the file's size and modification time. A file with a new stamp is read again.
	Stamp string `json:"stamp"`
	// Refusal is the zero value if the file was imported.
	Refusal Problem `json:"refusal,omitzero"`
	// KnownBundles is set if the file has a bundle that the site did not follow. It lists the site's bundles at that
	// time, separated by spaces, so that the file is read again once the site has a new bundle.
	KnownBundles string `json:"among,omitempty"`
}

// Imports returns the files that the site has imported or refused.
func (tx siteTx) Imports() ([]Import, error) {
	return loadOrZero[[]Import](tx.topTable(siteBucket), []byte(importsKey))
}

// SetImports replaces the list of those files.
func (tx siteTx) SetImports(all []Import) error {
	return save(tx.topTable(siteBucket), []byte(importsKey), all)
}
