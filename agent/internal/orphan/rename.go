package orphan

import (
	"slices"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// FollowRename gives a bundle that is new to the store the records of the one orphan that ran the same thing.
// So a renamed bundle can still roll back, and works offline.
func FollowRename(env *env.Env, next *desired.Site, settings *desired.Bundle) error {
	stored, err := env.Store.Bundles()
	if err != nil || slices.Contains(stored, settings.Name) || settings.IsDryRun() {
		return err
	}
	// The orphans are read from the store, so no bundle need be open.
	site := view.NewSite(env, next, view.Clients{}, nil)
	former := slices.DeleteFunc(site.InCluster(settings.Cluster.Name, site.Orphans()), func(name string) bool {
		return !ranTheSame(settings, site.State(name))
	})
	if len(former) != 1 {
		return nil
	}
	env.Log.Info("the bundle was renamed", "bundle", settings.Name, "from", former[0])
	// No collection may find the copied renders before the records name them.
	return env.GC.Suspend(func() error {
		if err := env.Renders.Copy(former[0], settings.Name); err != nil {
			env.Log.Warn("cannot copy the rendered manifests to the new name", "bundle", settings.Name, "error", err)
		}
		return env.Store.UpdateBestEffort(former[0], func(tx *store.Tx) error { return rename(tx, settings.Name) })
	})
}

func ranTheSame(settings *desired.Bundle, orphan store.State) bool {
	good := orphan.Good.Release
	hasSameSource := policy.WantedRelease(settings, orphan) != policy.NoRelease
	return hasSameSource && good.Path == settings.Path && good.Namespace == settings.Namespace
}

func rename(old *store.Tx, name string) error {
	renamed, err := old.CopyTo(name)
	if err != nil {
		return err
	}
	inventory, err := renamed.Inventory()
	if err != nil {
		return err
	}
	for i := range inventory {
		inventory[i].Found = true // a rename deletes nothing, even together with a revision that would
	}
	if err := renamed.SetInventory(inventory); err != nil {
		return err
	}
	return old.Forget()
}
