package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/store"
)

func TestInventoryCheckFor(t *testing.T) {
	var (
		none        = apply.InventoryCheck{}
		onProof     = apply.InventoryCheck{StopOnProof: true}
		copyNoStop  = apply.InventoryCheck{IsCopy: true}
		copyOnProof = apply.InventoryCheck{IsCopy: true, StopOnProof: true}
		copyOnSign  = apply.InventoryCheck{IsCopy: true, StopOnProof: true, StopOnSign: true}
	)
	wantsV2 := func(s *store.State) { s.Wanted.Digest = "v2" }
	rejectedV2 := func(s *store.State) {
		wantsV2(s)
		s.Rejected = store.Rejection{Release: v2, Reason: store.Failed}
	}
	for name, c := range map[string]struct {
		given                edit
		release              store.Release
		isWantedCurrent      bool
		ofOriginal, ofBackup apply.InventoryCheck
	}{
		"a repair, with no word from the source":      {nil, v1, false, onProof, copyOnSign},
		"a repair of what the source offers":          {nil, v1, true, onProof, copyOnProof},
		"a repair while a newer revision waits":       {wantsV2, v1, true, onProof, copyOnSign},
		"a repair while the newest one is rejected":   {rejectedV2, v1, true, onProof, copyOnProof},
		"a new release, with no word from the source": {wantsV2, v2, false, onProof, copyOnSign},
		"a new release that the source offers":        {wantsV2, v2, true, none, copyNoStop},
		"an attempt that was cut off, with no word":   {attemptingV2, v2, false, none, copyOnSign},
	} {
		state := syncedStateWith(c.given)
		assert.Equal(t, c.ofOriginal, InventoryCheckFor(newBundle("app"), state, c.release, c.isWantedCurrent), name)
		state.IsCopy = true
		assert.Equal(t, c.ofBackup, InventoryCheckFor(newBundle("app"), state, c.release, c.isWantedCurrent), name)
	}
}

func TestOnlyAnInventoryOfTheFirstFormatHasUnknownOrigins(t *testing.T) {
	inventory := []apply.Entry{{Name: "old"}, {Name: "new", New: true}}
	MarkUnknownOrigins(syncedStateWith(func(s *store.State) { s.PruneGuards.Limits = "limits" }), inventory)
	MarkUnknownOrigins(syncedStateWith(neverInstalled), inventory)
	assert.False(t, inventory[0].TakenOver)

	MarkUnknownOrigins(syncedStateWith(), inventory)
	assert.True(t, inventory[0].TakenOver)
	assert.False(t, inventory[1].TakenOver)
}
