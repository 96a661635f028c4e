package overview

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/site/status"
)

func TestAWatcherLimitsWhatSitesCanMakeItKeep(t *testing.T) {
	dir := t.TempDir()
	save := func(name string, envelope []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".json"), envelope, 0o600))
	}
	for i := range maxStrangers + 5 {
		save(fmt.Sprint("a", i), nil)
	}
	save("long", sign(status.Site{Site: "long", Daemon: status.Daemon(strings.Repeat("x", maxSiteBytes))}, 0))
	save("many", sign(status.Site{Site: "many", Bundles: make([]status.Bundle, 20_000)}, 0))
	save("well", sign(status.Site{Site: "well"}, 0))
	c := Collector{Evaluator: Evaluator{Now: now}, Expected: []string{"long", "many", "well"}, Cache: &Cache{}}
	sites, err := c.Collect(t.Context(), Folder(dir))
	require.NoError(t, err)
	require.Equal(t, map[Condition]int{Unreadable: 2, OK: 1}, NewView(sites, now).Conditions)
	require.Equal(t, 5, c.Cache.Skipped)
	// A single run has no limit on the size, but has one on the number of items.
	items := status.Site{Site: "items", Bundles: []status.Bundle{{Tree: make([]status.Node, 30_000)}}}
	require.Equal(t, Unreadable, c.Site("items", sign(items, 0)).Condition)
}
