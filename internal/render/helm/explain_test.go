package helm

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/mask"
)

func TestOnlyARefusedTakeoverIsAnOwnershipError(t *testing.T) {
	for stderr, want := range map[string]bool{
		`Error: Secret "hunter2" exists and cannot be imported into the current release`: true,
		`Error: execution error at (pos/templates/a.yaml:1:3): hunter2`:                  false,
	} {
		err := Release{}.explain(stderr, errors.New("exit status 1"))
		_, isOwnership := errors.AsType[ownershipError](err)
		require.Equal(t, want, isOwnership, stderr)
		var quoting *mask.Error
		require.ErrorAs(t, err, &quoting)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
