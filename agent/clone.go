package agent

import (
	"fmt"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/internal/base/hardware"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/trust/sitekey"
)

func ownerUnder(cfg *config.Config) sitekey.Owner {
	return sitekey.Owner{Site: cfg.Site, Hardware: hardware.This().Fingerprint()}
}

// dropClonedKeys sets aside the keys that have come with another site's disk image. It must run before
// any key is used, and before the state folder is marked as an original.
func dropClonedKeys(env *env.Env, cfg *config.Config) error {
	recorded := sitekey.OwnerOf(cfg.StateDir)
	if ownerUnder(cfg).IsCloneOf(recorded, env.Store.IsCopy()) && sitekey.Exist(cfg.StateDir) {
		folder, err := sitekey.SetAside(cfg.StateDir)
		if err != nil {
			return fmt.Errorf("this disk is a clone of the site %s, and its keys cannot be replaced: %w",
				recorded.Site, err)
		}
		env.Log.Warn("this disk is a clone of another site's disk, so the site gets new keys",
			"clonedFrom", recorded.Site, "oldKeys", folder)
	}
	recordOwner(cfg)
	return nil
}

// recordOwner must follow each rename, or a later move of the disk would look like a clone.
func recordOwner(cfg *config.Config) {
	_ = ownerUnder(cfg).Record(cfg.StateDir) // a disk that refuses the record keeps the keys as they are
}
