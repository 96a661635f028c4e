package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/store"
)

// In each row, the bundle runs version 2.0.0 of app:stable.
func TestANewURLInTheConfig(t *testing.T) {
	running := store.Revision{Digest: "v1", Version: "2.0.0"}
	for name, c := range map[string]struct {
		repository, tag, version string
		// isRetargeted lets the site go back. isRedirected holds the deletes of the next release.
		isRetargeted, isRedirected bool
	}{
		"the same url":                      {"app", "stable", "1.0.0", false, false},
		"a mirror":                          {"mirror/app", "stable", "3.0.0", false, false},
		"a moving tag with a lower version": {"app", "lts", "1.0.0", false, true},
		"a higher version tag":              {"app", "3.0.0", "3.0.0", true, false},
		"a lower version tag":               {"app", "1.0.0", "1.0.0", true, true},
		"another app":                       {"db", "stable", "3.0.0", true, true},
	} {
		settings := newBundle("app")
		state := Transition(syncedState(settings), SettingsSeen{Settings: settings}, noon)
		settings.Ref.Repository = c.repository
		settings.Ref.Tag = c.tag
		next := store.Revision{Digest: "v2", Version: c.version}
		isRedirected := HasNewAddress(settings, state, v2) && IsRedirected(settings, state, running, next)
		assert.Equal(t, c.isRedirected, isRedirected, name)
		assert.Equal(t, c.isRetargeted, HistoryOf(settings, state, nil).IsRetargeted, name)
		assert.False(t, HasNewAddress(settings, state, v1), "%s, with the running revision", name)
	}
}

func TestOnlyUnconfirmedLocalValuesChangeAReleaseLocally(t *testing.T) {
	settings := newBundle("app")
	settings.Local.Rendering = "new"
	assert.Zero(t, LocallyChangedRelease(settings, syncedStateWith()), "the release reads none of them")

	settings.Path = "overlay"
	assert.Equal(t, "overlay", LocallyChangedRelease(settings, syncedStateWith()).Path)
	assert.Zero(t, LocallyChangedRelease(settings, syncedStateWith(func(s *store.State) { s.Confirmed = "new" })))
	fromChannel := syncedStateWith(func(s *store.State) { s.Good.Local = "new" })
	assert.Zero(t, LocallyChangedRelease(settings, fromChannel))
}

func TestHasLostPruneGuard(t *testing.T) {
	dropDB := func(s *testSite) { s.Site.Bundles = s.Site.Bundles[1:] }
	for name, c := range map[string]struct {
		change func(*testSite)
		want   bool
	}{
		"nothing has changed":      {func(*testSite) {}, false},
		"the limits have changed":  {func(s *testSite) { s.app.Local.Pruning = "other" }, true},
		"a channel has dropped db": {dropDB, false},
		"db has left the config": {func(s *testSite) {
			dropDB(s)
			s.db.state.Wanted.Channel = ""
		}, true},
		"db has been uninstalled": {func(s *testSite) {
			dropDB(s)
			s.db.state = store.State{}
		}, false},
	} {
		s := newTestSite()
		s.app.Local.Pruning = "limits"
		s.app.state.PruneGuards = store.PruneGuards{Limits: "limits", Bundles: []string{"db"}}
		c.change(s)
		assert.Equal(t, c.want, HasLostPruneGuard(s.Snapshot, s.app.Bundle), name)
	}
}
