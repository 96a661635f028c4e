package main

import (
	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/site/control"
)

func newRollbackCommand(c *console) *cobra.Command {
	var o siteFlags
	var to string
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Go back to an earlier good revision",
		Long: `It needs no link, ignores windows and holds, and cancels a revision that is on its way in. The
bundle stays there until a newer revision comes, or "tender retry". What only the later revision
has is deleted once the earlier one is healthy. It exits with 0 when that one is in place.`,
		Example:           lines("tender rollback pos", "tender rollback pos --to 1.7.2"),
		Args:              argCount(1, 1),
		ValidArgsFunction: completeBundleName,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.doAndShow(cmd.Context(), c, control.Request{Verb: control.Rollback, Name: args[0], To: to})
		},
	}
	o.addFlags(cmd)
	cmd.Flags().StringVar(&to, "to", "",
		"the `revision`: a version, or a digest or its start (default the last good one)")
	return cmd
}

func newRetryCommand(c *console) *cobra.Command {
	var o siteFlags
	cmd := &cobra.Command{
		Use:   "retry NAME",
		Short: "Try a revision again that was rolled back, refused or removed",
		Long: `It needs no link, and waits for the outcome, with the exit codes of "tender sync". The window
and a hold still count. Hooks that succeeded for this revision do not run again.`,
		Example:           "tender retry pos",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeBundleName,
		RunE: func(cmd *cobra.Command, args []string) error {
			site, err := o.config.client(c).Do(cmd.Context(), control.Request{Verb: control.Retry, Name: args[0]})
			if err != nil {
				return err
			}
			return showSyncResult(c, o.output, site)
		},
	}
	o.addFlags(cmd)
	return cmd
}
