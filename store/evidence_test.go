package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/store"
)

func TestEvidenceIsBoundedAndGoesWithItsRun(t *testing.T) {
	kept := func(tx *store.Tx) (ids []uint64) {
		for id := range uint64(100) {
			if tx.Evidence(id) != nil {
				ids = append(ids, id)
			}
		}
		return ids
	}
	require.NoError(t, open(t, t.TempDir()).Update("pos", func(tx *store.Tx) error {
		for range 20 {
			id, err := tx.AddRun(store.Run{Kind: "update"}, nil)
			require.NoError(t, err)
			require.NoError(t, tx.SetEvidence(id, []byte("sealed")))
		}
		require.Equal(t, []uint64{16, 17, 18, 19, 20}, kept(tx))
		_, err := tx.Trim(1)
		require.Equal(t, []uint64{17, 18, 19, 20}, kept(tx))
		return err
	}))
}
