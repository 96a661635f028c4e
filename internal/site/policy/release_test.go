package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

func withValues(values variables.Set) *desired.Bundle {
	settings := newBundle("app")
	settings.Variables = values
	return settings
}

func TestWantedRelease(t *testing.T) {
	red := withValues(variables.Set{"colour": "red"})
	blue := withValues(variables.Set{"colour": "blue"})
	redV2 := NewRelease("v2", red.Rendering(), "colour")
	blueV2 := NewRelease("v2", blue.Rendering(), render.All)
	moved := newBundle("app")
	moved.Ref.Tag = "beta"
	ranged := newBundle("app")
	ranged.Semver = "1.x"
	running := func(s *store.State) { s.Good.Release = redV2 }
	rejected := func(reason store.Reason) edit {
		return func(s *store.State) { s.Rejected = store.Rejection{Release: redV2, Reason: reason} }
	}
	for name, c := range map[string]struct {
		settings *desired.Bundle
		given    edit
		want     store.Release
	}{
		"the same values": {red, running, redV2},
		"a value that the release never reads": {
			withValues(variables.Set{"colour": "red", "size": "9"}), running, redV2,
		},
		"a value that the release reads":      {blue, running, blueV2},
		"another url":                         {moved, running, NoRelease},
		"another range":                       {ranged, running, NoRelease},
		"new values after a failure":          {blue, rejected(store.Failed), blueV2},
		"new values after a rollback by hand": {blue, rejected(store.ByHand), redV2},
		"new values after a removal":          {blue, rejected(store.Removed), redV2},
	} {
		state := syncedStateWith(c.given)
		state.Wanted.Digest = "v2"
		assert.Equal(t, c.want, WantedRelease(c.settings, state), name)
	}
}

func TestOnlyAReleaseThatMayStartIsPrefetchedAsNext(t *testing.T) {
	settings := newBundle("app")
	state := syncedStateWith(runningV3)
	state.Wanted.Digest = "v4"
	assert.Zero(t, PrefetchSetOf(settings, state))

	settings.PrefetchImages = true
	assert.Equal(t, PrefetchSet{Next: unrendered("v4"), Good: v3, Previous: v2}, PrefetchSetOf(settings, state))

	settings.BlockedReason = "a key was withdrawn"
	assert.Zero(t, PrefetchSetOf(settings, state).Next)

	settings.BlockedReason = ""
	state.Rejected = store.Rejection{Release: rendered("v4"), Reason: store.Failed}
	assert.Zero(t, PrefetchSetOf(settings, state).Next)
}

func TestForwardMode(t *testing.T) {
	reinstalling := syncedStateWith(func(s *store.State) { s.IsReinstalling = true })
	assert.Equal(t, apply.Install, ForwardMode(store.State{}, false))
	assert.Equal(t, apply.Update, ForwardMode(syncedStateWith(), false))
	assert.Equal(t, apply.Update, ForwardMode(store.State{}, true), "the cluster already has the chart")
	assert.Equal(t, apply.Install, ForwardMode(reinstalling, true))
}
