package main

import (
	"context"

	"github.com/spf13/cobra"
)

type reloadOptions struct {
	siteFlags
	quiet bool
}

func newReloadCommand(c *console) *cobra.Command {
	var o reloadOptions
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have the daemon read its config again",
		Long: `The daemon does so by itself within two seconds of a change; this waits for the outcome. It is
what "systemctl reload tender" runs, and SIGHUP does the same. A config that cannot be used
changes nothing, and exits with 2.`,
		Example:           "tender reload",
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVarP(&o.quiet, "quiet", "q", false, "do not print the status")
	return cmd
}

func (o *reloadOptions) run(ctx context.Context, c *console, _ []string) error {
	site, err := o.config.client(c).Reload(ctx)
	if err != nil || o.quiet {
		return err
	}
	return show(c, o.output, site, printSite)
}
