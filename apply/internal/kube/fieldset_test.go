package kube

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheHashOfFieldsIgnoresOnlyTheirOrderAndSpelling(t *testing.T) {
	hash := func(raw string) string { return hashFields([]byte(raw), "") }
	require.Equal(t,
		hash(`{"f:a":{"f:<":{},"k:{\"n\":\"}\"}":{}},"f:b":{}}`),
		hash(`{"f:b": {}, "f:a": {"k:{\"n\":\"}\"}": {}, "f:\u003c": {}}}`))
	seen := map[string]bool{hashFields([]byte(`{}`), "later"): true}
	for _, raw := range []string{
		`{}`, `{"a":{}}`, `{"a":{},"b":{}}`, `{"a":{"b":{}}}`, `{"b":{"a":{}}}`,
		`{"a":{"1":{}},"b":{"2":{}}}`, `{"a":{"2":{}},"b":{"1":{}}}`, `{"`,
	} {
		require.False(t, seen[hash(raw)], raw)
		seen[hash(raw)] = true
	}
}
