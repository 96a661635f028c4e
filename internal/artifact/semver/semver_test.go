package semver

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHighest(t *testing.T) {
	tags := []string{
		"latest", "1.2", "20240101", "1.9.0", "1.10.0", "v1.10.0", "1.11.0-rc.1", "2.0.0_build.7", "sha256-abc.sig",
	}
	for text, want := range map[string]string{
		"1.x": "v1.10.0", "*": "2.0.0_build.7", ">=1.0.0-0 <2.0.0-0": "1.11.0-rc.1", "~1.9": "1.9.0", "3.x": "",
	} {
		within, err := ParseRange(text)
		require.NoError(t, err)
		require.Equal(t, want, within.Highest(tags), text)
		slices.Reverse(tags)
		require.Equal(t, want, within.Highest(tags), "the order of the list must not matter")
	}
}
