package store

import (
	"encoding/json"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/tender-edge/tender/store/internal/backup"
	"github.com/tender-edge/tender/store/internal/checksum"
)

// backupRecords is the content of one backup file: what neither the blobs nor the live objects can give back.
type backupRecords struct {
	// Clusters and Site are only in the site's file.
	Clusters map[string]Cluster         `json:"clusters,omitempty"`
	Site     map[string]json.RawMessage `json:"site,omitempty"`

	State     State      `json:"state,omitzero"`
	Revisions []Revision `json:"revisions,omitempty"`
	// Entries is the part of the inventory for which needsBackup is true.
	Entries []Entry `json:"entries,omitempty"`
	// Attestation is the newest one, from which the chain of provenance continues.
	Attestation json.RawMessage `json:"attestation,omitempty"`
}

// needsBackup reports whether an entry records something that the live object does not show.
func needsBackup(e Entry) bool { return e.RunOnce || e.Pinned || e.Hook || e.Adopted }

// writeBackup updates the stale backup files. It does nothing while the records are in memory,
// because the backup must never be newer than the file on disk.
func (f *folder) writeBackup() error {
	if f.db.Fault() != nil {
		return nil
	}
	return f.backup.Sync(func(bundle string) (records []byte, commit uint64, err error) {
		err = f.db.View(func(bolt *bbolt.Tx) error {
			commit = readMeta[checksum.Checksum](bolt, checksumKey).Commit
			records, err = encodeBackup(newTx(bolt, bundle))
			return err
		})
		return records, commit, err
	})
}

// refreshBackup compares every backup file with the records, and updates those that differ.
func (f *folder) refreshBackup() {
	names, _ := f.bundles() // The next read of the store reports the same error.
	f.backup.MarkAllStale(names)
	_ = f.writeBackup() // Flush tries again, and reports the error.
}

// encodeBackup returns nil if there is nothing to back up.
func encodeBackup(tx *Tx) ([]byte, error) {
	collect := collectBundleBackup
	if tx.bundle == backup.Site {
		collect = collectSiteBackup
	}
	records, err := collect(tx)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(records)
	if string(data) == "{}" {
		return nil, nil
	}
	return data, err
}

func collectSiteBackup(tx *Tx) (backupRecords, error) {
	clusters, err := tx.clusters()
	return backupRecords{Clusters: clusters, Site: tx.siteRecords()}, err
}

func collectBundleBackup(tx *Tx) (backupRecords, error) {
	state, err := tx.State()
	if err != nil {
		return backupRecords{}, err
	}
	// These change often, and the next poll and health check produce them again.
	state.Poll = Poll{}
	state.Check = Check{Objects: state.Check.Objects}

	revisions, err := tx.Revisions()
	if err != nil {
		return backupRecords{}, err
	}
	entries, err := loadMatching(tx.table(inventoryTable), needsBackup)
	if err != nil {
		return backupRecords{}, err
	}
	attestation := tx.table(provenanceTable).get(numberKey(state.Provenance.Number))
	return backupRecords{State: state, Revisions: revisions, Entries: entries, Attestation: attestation}, nil
}

// restoreBackup writes the records of one backup file.
func restoreBackup(tx *Tx, data []byte) error {
	var records backupRecords
	if err := json.Unmarshal(data, &records); err != nil {
		return err
	}
	if tx.bundle == backup.Site {
		return restoreSite(tx, records)
	}
	return restoreBundle(tx, records)
}

func restoreSite(tx *Tx, records backupRecords) error {
	for name, cluster := range records.Clusters {
		if err := tx.setCluster(name, cluster); err != nil {
			return err
		}
	}
	for key, record := range records.Site {
		if err := save(tx.topTable(siteBucket), []byte(key), record); err != nil {
			return err
		}
	}
	return tx.ForgetActionLogs()
}

func restoreBundle(tx *Tx, records backupRecords) error {
	if records.Attestation != nil {
		if err := tx.AddAttestation(records.State.Provenance.Number, records.Attestation); err != nil {
			return err
		}
	}
	for _, revision := range slices.Backward(records.Revisions) {
		if err := tx.PutRevision(revision); err != nil {
			return err
		}
	}
	records.State.InventoryLost = true
	if err := tx.SetState(records.State); err != nil {
		return err
	}
	return tx.SetInventory(records.Entries)
}
