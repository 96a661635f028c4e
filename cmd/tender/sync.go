package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/status"
)

// exitOffline means that all is in sync with the stored revisions, but a source gave no answer.
const exitOffline exitCode = 3

type syncOptions struct {
	siteFlags
	now, repair bool
}

func newSyncCommand(c *console) *cobra.Command {
	var o syncOptions
	cmd := &cobra.Command{
		Use:   "sync [NAME]",
		Short: "Poll now, apply or repair, and wait for the outcome",
		Long: `The bundles that NAME depends on are synced first.

The exit code is 0 when every bundle is Synced, DryRun or Waiting, and none is Degraded; 3 when
that holds, but a source gave no answer and what is stored was used; 2 for bad usage or config;
and 1 otherwise.`,
		Example:           lines("tender sync", "tender sync pos --now"),
		Args:              argCount(0, 1),
		ValidArgsFunction: completeBundleName,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&o.now, "now", false, "ignore the window and the download window; a hold still counts")
	cmd.Flags().BoolVar(&o.repair, "repair", false, "repair drift also where the config says report or ignore")
	return cmd
}

func (o *syncOptions) run(ctx context.Context, c *console, args []string) error {
	name := optionalArg(args)
	request := control.Request{Verb: control.Sync, Name: name, Now: o.now, Repair: o.repair}
	site, err := o.config.client(c).Do(ctx, request)
	if err != nil {
		return err
	}
	if name == "" || len(site.Bundles) > 0 {
		return showSyncResult(c, o.output, site)
	}
	c.note(name + " has been removed.")
	if err := show(c, o.output, site, printSiteProblems); err != nil {
		return err
	}
	return syncExitCode(site)
}

// showSyncResult prints the status after a sync, and returns the exit code for it.
func showSyncResult(c *console, output format, site status.Site) error {
	err := show(c, output, site, func(p term.Printer, site status.Site) {
		printBundles(p, site)
		printSiteProblems(p, site)
	})
	if err != nil {
		return err
	}
	return syncExitCode(site)
}

// syncExitCode returns nil or an exitCode.
func syncExitCode(site status.Site) error {
	if slices.ContainsFunc(site.Problems, func(p status.Problem) bool { return p.Code == problem.InvalidConfig }) {
		return exitUsage
	}
	switch site.Verdict() {
	case status.InSync:
		return nil
	case status.Offline:
		return exitOffline
	default:
		return exitFailure
	}
}
