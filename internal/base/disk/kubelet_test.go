package disk

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpaceIsLeftForTheKubelet(t *testing.T) {
	half := Space{Total: Usage{1000, 1000}, Free: Usage{500, 500}}
	for name, c := range map[string]struct {
		space Space
		need  Usage
		fits  bool
	}{
		"exactly its share is left": {half, Usage{350, 450}, true},
		"a byte too many":           {half, Usage{351, 0}, false},
		"an inode too many":         {half, Usage{0, 451}, false},
		"no limit on inodes":        {Space{Total: Usage{1000, 0}, Free: Usage{500, 0}}, Usage{1, 1e6}, true},
	} {
		err := c.space.FitsBesideKubelet(c.need)
		require.Equal(t, c.fits, err == nil, name)
		require.Equal(t, !c.fits, IsFull(err), name)
	}
}
