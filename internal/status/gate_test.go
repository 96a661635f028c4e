package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/store"
)

func TestAHoldEndsEvenWhenTheClockFallsBack(t *testing.T) {
	since := time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC)
	hold := store.Hold{Since: since, Until: since.Add(6 * time.Hour)}
	require.Equal(t, hold.Until, holdAt(hold, since.Add(time.Hour)).Until)
	require.Nil(t, holdAt(hold, hold.Until))
	require.Nil(t, holdAt(store.Hold{}, since))
	require.WithinDuration(t, time.Unix(6*3600, 0), holdAt(hold, time.Unix(0, 0)).Until, time.Hour)
}
