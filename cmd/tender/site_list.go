package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/fleet/dispatch"
	"github.com/tender-edge/tender/internal/fleet/publisher"
)

// actionList has the newest action first.
type actionList struct {
	Actions []dispatch.Progress `json:"actions"`
}

func newSiteListCommand(c *console) *cobra.Command {
	var o dispatchFlags
	cmd := &cobra.Command{
		Use:   "list [SITE]",
		Short: "List pending and past actions, with their signers and outcomes",
		Long: `This command shows the actions that the channel carries, and what the sites have reported of them. A
channel keeps all pending actions, and the last 50 of the others.`,
		Example:           `tender site list --channel "$CHANNEL" --trusted cosign.pub`,
		Args:              argCount(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.list),
	}
	o.addReadingFlags(cmd)
	o.output.addFlag(cmd)
	return cmd
}

func (f *dispatchFlags) list(ctx context.Context, c *console, args []string) error {
	site := optionalArg(args)
	if site != "" {
		f.readOnly(site)
	}
	return f.withDispatcher(ctx, c, func(d publisher.Dispatcher) error {
		fleet, err := d.Fleet(ctx)
		if err != nil {
			return err
		}
		actions := slices.DeleteFunc(d.Progress(fleet), func(p dispatch.Progress) bool {
			return site != "" && p.Site != site && len(p.Results) == 0 && (p.Site != "" || len(p.Awaited) == 0)
		})
		if site != "" && len(actions) == 0 {
			if _, err := fleet.Reported(site); err != nil {
				return err
			}
		}
		slices.Reverse(actions)
		return show(c, f.output, actionList{actions}, printActionList)
	})
}

func newSiteCancelCommand(c *console) *cobra.Command {
	var o dispatchFlags
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Cancel an action that a site has not received yet",
		Long: `Use this command when an action is no longer needed, for example at a site that is offline. It does
not undo the action at a site that has already received it. "tender site list" shows the IDs.`,
		Example:           "tender site cancel 3f9a1c0b7e52" + exampleSigning,
		Args:              argCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.cancel),
	}
	o.addChannelFlag(cmd)
	o.addReportFlags(cmd)
	o.addSigningFlags(cmd)
	o.addIfSequenceFlag(cmd)
	return cmd
}

func (f *dispatchFlags) cancel(ctx context.Context, c *console, args []string) error {
	return f.withDispatcher(ctx, c, func(d publisher.Dispatcher) error {
		progress, err := d.Cancel(ctx, args[0])
		if err != nil {
			return err
		}
		return show(c, f.output, progress, printCancelledAction)
	})
}
