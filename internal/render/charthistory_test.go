package render

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheRevisionIsReadFromAName(t *testing.T) {
	for _, c := range []struct {
		live, rendered string
		want           int
	}{
		{"schema-17", "schema-1", 17},
		{"s3-sync-4", "s3-sync-1", 4},
		{"port-8080", "port-9090", 0},
		{"other-7", "schema-1", 0},
		{"a-12345678901", "a-1", 0},
	} {
		require.Equal(t, c.want, revisionIn(c.live, c.rendered, 1), c.live)
	}
}
