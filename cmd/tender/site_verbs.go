package main

import (
	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/fleet/channel"
)

// exampleSigning is the flags that every example of an action needs.
const exampleSigning = ` --channel "$CHANNEL" --key cosign.key`

func newSiteRetryCommand(c *console) *cobra.Command {
	var o actionOptions
	cmd := &cobra.Command{
		Use:   "retry SITE BUNDLE",
		Short: "Have a site try again to apply a revision that failed",
		Long: `Use this command after you have fixed the cause of a failure. The site does what "tender retry"
does, but only if the channel still gives it the revision that the action names. The update window
and a hold still apply.`,
		Example: lines(
			"tender site retry shop-0421 pos --wait"+exampleSigning,
			"tender site retry pos --selector region=north --revision 1.8.0"+exampleSigning,
		),
	}
	o.addRevisionFlag(cmd)
	cmd.Flags().StringSliceVar(&o.request.Overrules, "overrule", nil,
		"also lift the safety stops with these `codes`: StateOutdated, OwnershipConflict, WrongCluster or Removed")
	o.complete(c, cmd, channel.Retry)
	return cmd
}

func newSiteHoldCommand(c *console) *cobra.Command {
	var o actionOptions
	cmd := &cobra.Command{
		Use:   "hold SITE [BUNDLE]",
		Short: "Stop a site from applying new revisions for a set time",
		Long: `The site does what "tender hold" does. Without a BUNDLE, the hold applies to every bundle that the
site gets from the channel.

The time in --for counts from now, and not from when the site receives the action.`,
		Example: `tender site hold shop-0421 --for 6h --reason "stocktaking"` + exampleSigning,
	}
	cmd.Flags().DurationVar(&o.request.For, "for", 0, "the `duration` of the hold, such as 6h (required)")
	o.complete(c, cmd, channel.Hold)
	return cmd
}

func newSiteResumeCommand(c *console) *cobra.Command {
	var o actionOptions
	cmd := &cobra.Command{
		Use:   "resume SITE [BUNDLE]",
		Short: "End a hold at a site",
		Long: `The site does what "tender resume" does. If somebody at the site sets a hold after you have run this
command, that hold stays.`,
		Example: "tender site resume shop-0421" + exampleSigning,
	}
	o.complete(c, cmd, channel.Resume)
	return cmd
}

func newSiteRollbackCommand(c *console) *cobra.Command {
	var o actionOptions
	cmd := &cobra.Command{
		Use:   "rollback SITE BUNDLE",
		Short: "Have a site roll a bundle back to an earlier good revision",
		Long: `Use this command when a revision passed its health check but does not work at a site. The site does
what "tender rollback" does, but only if it still runs the revision that the action names.

To take a revision back from the whole fleet, change the channel instead.`,
		Example: "tender site rollback shop-0421 pos --wait" + exampleSigning,
	}
	o.addRevisionFlag(cmd)
	cmd.Flags().StringVar(&o.request.To, "to", "",
		"the `revision` to roll back to: a version or a digest (default: the last good revision before it)")
	o.complete(c, cmd, channel.Rollback)
	return cmd
}

func newSiteSyncCommand(c *console) *cobra.Command {
	var o actionOptions
	cmd := &cobra.Command{
		Use:   "sync SITE [BUNDLE]",
		Short: "Have a site do at once what is due, and report",
		Long: `The site does what "tender sync" does, for the bundles that it gets from the channel. Use this
command to end a site's backoff, or to get a fresh report.`,
		Example: lines(
			"tender site sync shop-0421 --wait"+exampleSigning,
			"tender site sync shop-0421 pos --now"+exampleSigning,
		),
	}
	cmd.Flags().BoolVar(&o.request.Now, "now", false,
		"ignore the update window and the download window, for one revision of BUNDLE")
	o.addRevisionFlag(cmd)
	o.complete(c, cmd, channel.Sync)
	return cmd
}

func newSitePruneCommand(c *console) *cobra.Command {
	var o actionOptions
	cmd := &cobra.Command{
		Use:   "prune SITE BUNDLE",
		Short: "Confirm the blocked deletes of a bundle at a site",
		Long: `Use this command when a site reports the problem PruneHeld. It lists the objects from the site's
report, and asks for confirmation.

The site deletes only those objects. It deletes nothing if its list, or any of its bundles, has
changed since that report.`,
		Example: "tender site prune shop-0421 pos --wait" + exampleSigning,
	}
	o.complete(c, cmd, channel.Prune)
	return cmd
}

func newSiteSupportCommand(c *console) *cobra.Command {
	var o actionOptions
	cmd := &cobra.Command{
		Use:   "support SITE",
		Short: "Ask a site for an encrypted support archive",
		Long: `The site makes a support archive, encrypts it to the recipients in the channel, and sends it with
its report. Save the archive with "tender site show --support".`,
		Example: "tender site support shop-0421 --wait" + exampleSigning,
	}
	o.complete(c, cmd, channel.Support)
	return cmd
}
