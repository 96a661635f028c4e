package store

import "bytes"

// evidenceKept is how many of a bundle's runs keep their evidence. A stalled sync may be retried for weeks.
const evidenceKept = 5

// SetEvidence stores or replaces a run's evidence, which the caller must have encrypted.
// Only the five newest runs that have evidence keep it.
func (tx *Tx) SetEvidence(run uint64, sealed []byte) error {
	t := tx.table(evidenceTable)
	if err := t.put(numberKey(run), sealed); err != nil {
		return err
	}
	var keys [][]byte
	err := t.each(func(key, _ []byte) error {
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	for ; err == nil && len(keys) > evidenceKept; keys = keys[1:] {
		err = t.delete(keys[0])
	}
	return err
}

// Evidence returns what SetEvidence has stored for a run, or nil. The bytes are valid only as long as the Tx is.
func (tx *Tx) Evidence(run uint64) []byte { return tx.table(evidenceTable).get(numberKey(run)) }
