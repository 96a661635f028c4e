// Package checksum detects records that were lost or changed on the disk.
//
// bbolt has a checksum only for its header. A page that flash memory has lost often holds an older page, which looks
// valid. So each commit also stores the sum of the hashes of all records. Because it is a sum, a commit can update it
// from the changed records alone.
package checksum

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
)

// Checksum describes the records of a file after one commit. Its JSON is stored.
type Checksum struct {
	// Commit counts the commits.
	Commit uint64 `json:"commit"`
	// Sum adds up Record over all records, and wraps around.
	Sum uint64 `json:"sum"`
}

// Next returns the checksum after a commit whose changes add up to delta.
func (c Checksum) Next(delta uint64) Checksum {
	return Checksum{Commit: c.Commit + 1, Sum: c.Sum + delta}
}

// Record hashes the record with the given key in the bucket at path. A nil value means no record, and gives 0.
func Record(path [][]byte, key, value []byte) uint64 {
	if value == nil {
		return 0
	}
	hash := fnv.New64a()
	for _, part := range append(slices.Clip(path), key, value) {
		hash.Write(binary.BigEndian.AppendUint32(nil, uint32(len(part))))
		hash.Write(part)
	}
	return hash.Sum64()
}

// Delta returns what a change of one record's value adds to the sum. A nil value means no record.
func Delta(path [][]byte, key, before, after []byte) uint64 {
	return Record(path, key, after) - Record(path, key, before)
}
