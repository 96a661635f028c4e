package config

import (
	"fmt"

	"github.com/tender-edge/tender/internal/render"
)

// Local is a fingerprint of the settings that a bundle gets from the site's own files, and not from a channel.
type Local struct {
	// Rendering changes with anything that decides which objects a revision has.
	Rendering string
	// Pruning changes with the settings that hold deletes back.
	Pruning string
}

// local must be called before a channel's values or settings are added to the bundle.
func (b *Bundle) local() Local {
	return Local{
		Rendering: b.Namespace + " " + b.Path + " " + b.Rendering().Sum(render.All),
		Pruning:   fmt.Sprint(b.Prune, " ", b.MaxPrune),
	}
}
