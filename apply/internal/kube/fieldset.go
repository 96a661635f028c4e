package kube

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
)

// FieldPath names a field as managedFields does: ["f:spec", `k:{"name":"app"}`, …].
type FieldPath []string

func isOneOf(paths []FieldPath) func(FieldPath) bool {
	return func(path FieldPath) bool {
		return slices.ContainsFunc(paths, func(other FieldPath) bool { return slices.Equal(path, other) })
	}
}

// fieldSet is the tree in the fieldsV1 of a managedFields entry. A node with no children is a field in the set.
// A node with children is itself in the set only if it has the child ".".
type fieldSet map[string]fieldSet

func parseFields(raw []byte) (s fieldSet) {
	_ = json.Unmarshal(raw, &s) // An unreadable entry owns nothing.
	return s
}

func (s fieldSet) encode() []byte {
	raw, _ := json.Marshal(s) // Nested maps always encode.
	return raw
}

// add makes s the union of s and more. The two may share nodes afterwards.
func (s fieldSet) add(more fieldSet) {
	for key, theirs := range more {
		ours, known := s[key]
		if !known {
			s[key] = theirs
			continue
		}
		if (len(ours) == 0) != (len(theirs) == 0) {
			ours["."] = fieldSet{}
		}
		ours.add(theirs)
	}
}

// remove also drops a parent that it leaves empty, which would otherwise count as a field of its own.
func (s fieldSet) remove(path FieldPath) {
	key := path[0]
	if len(path) == 1 {
		delete(s, key)
		return
	}
	inner := s[key]
	if len(inner) == 0 {
		return
	}
	inner.remove(path[1:])
	if len(inner) == 0 {
		delete(s, key)
	}
}

// split separates the fields for which keep is true from the rest. at is the path of s itself.
func (s fieldSet) split(at FieldPath, keep func(FieldPath) bool) (kept, rest fieldSet) {
	kept = fieldSet{}
	rest = fieldSet{}
	for key, inner := range s {
		path := append(slices.Clip(at), key)
		switch {
		case len(inner) > 0:
			some, others := inner.split(path, keep)
			if len(some) > 0 {
				kept[key] = some
			}
			if len(others) > 0 {
				rest[key] = others
			}
		case key != "." && keep(path):
			kept[key] = inner
		default:
			rest[key] = inner
		}
	}
	// The node itself must stay with its kept children, or its removal would take them along.
	if self, owned := rest["."]; owned && len(kept) > 0 {
		kept["."] = self
		delete(rest, ".")
	}
	return kept, rest
}

// difference returns the fields of s that other lacks, sorted. at is the path of s itself.
func (s fieldSet) difference(at FieldPath, other fieldSet) (paths []FieldPath) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		path := append(slices.Clip(at), key)
		_, isShared := other[key]
		switch {
		case len(s[key]) > 0:
			paths = append(paths, s[key].difference(path, other[key])...)
		case !isShared && key != "." && (len(other) == 0 || !path.isListKey()):
			paths = append(paths, path)
		}
	}
	return paths
}

// isListKey reports whether the field is part of the key of a list's item. A manager that owns the item also owns
// that field, even if it left the field to its default, as is common for a port's protocol.
func (p FieldPath) isListKey() bool {
	if len(p) < 2 {
		return false
	}
	var keys map[string]json.RawMessage
	item, isItem := strings.CutPrefix(p[len(p)-2], "k:")
	field := strings.TrimPrefix(p[len(p)-1], "f:")
	return isItem && json.Unmarshal([]byte(item), &keys) == nil && keys[field] != nil
}

// hashFields hashes a fieldsV1 tree. Inventories store the result, so the algorithm must not change.
//
// The order of keys does not matter, because the server orders them differently in a whole object and in its metadata.
// This runs for every object that is read, so it builds no tree: it scans the text, and sums a hash of each path.
func hashFields(raw []byte, salt string) string {
	var sum, last uint64
	parents := make([]uint64, 1, 16)
	hasher := fnv.New64a()
	word := make([]byte, 8)
	hash := func(parent uint64, key []byte) uint64 {
		hasher.Reset()
		binary.BigEndian.PutUint64(word, parent)
		_, _ = hasher.Write(word)
		_, _ = hasher.Write(key)
		h := hasher.Sum64() * 0x9e3779b97f4a7c15 // With FNV alone, two changes could cancel out in the sum.
		return h ^ h>>32
	}
	for i := 0; i < len(raw); i++ {
		switch raw[i] {
		case '{':
			parents = append(parents, last)
		case '}':
			parents = parents[:max(len(parents)-1, 1)]
		case '"':
			var key []byte
			key, i = scanString(raw, i)
			last = hash(parents[len(parents)-1], key)
			sum += last
		}
	}
	return hex.EncodeToString(binary.BigEndian.AppendUint64(nil, hash(sum, []byte(salt))))
}

// scanString returns the JSON string that starts at start, and where it ends.
func scanString(raw []byte, start int) (text []byte, end int) {
	escaped := false
	for end = start + 1; end < len(raw)-1 && raw[end] != '"'; end++ {
		if raw[end] == '\\' {
			escaped = true
			end++
		}
	}
	end = min(end, len(raw)-1)
	var plain string
	if escaped && json.Unmarshal(raw[start:end+1], &plain) == nil {
		return []byte(plain), end
	}
	return raw[min(start+1, end):end], end
}
