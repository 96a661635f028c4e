package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
)

// describeSettingChanges returns a line for each change, and one that says who gets them.
func describeSettingChanges(changes []channel.SettingChange) (notes []string) {
	for _, change := range changes {
		notes = append(notes, fmt.Sprintf("The setting %s changes from %s to %s.",
			change.Key, cmp.Or(change.From, "(not set)"), cmp.Or(change.To, "(not set)")))
	}
	if len(notes) > 0 {
		notes = append(notes, "Such a change goes to all sites at once. Rings, rollouts and halts do not delay it.")
	}
	return notes
}

// printSettings prints nothing for a channel that has no settings and no recipients.
func printSettings(p term.Printer, state published) {
	all := channel.Operations{Settings: state.Settings, Recipients: state.Recipients}.FleetSettings()
	all = slices.DeleteFunc(all, func(setting channel.Setting) bool { return setting.Value == "" })
	if len(all) > 0 {
		p.Line("\nFor all sites at once, whatever their ring:")
	}
	for _, setting := range all {
		p.Line("  ", setting.Key, ": ", term.Safe(setting.Value))
	}
}
