package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/status"
)

type importOptions struct {
	siteFlags
	request control.Request
}

func newImportCommand(c *console) *cobra.Command {
	o := importOptions{request: control.Request{Verb: control.Import}}
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Take an update from a file, and wait for the outcome",
		Long: `FILE is what "tender export" wrote, or an OCI layout from "oras cp -r" or "cosign save", as a tar or
a folder. It is held to the rules of the network, and is taken whole or not at all. Images go into
this box's containerd and are unpacked there, if a signed bundle names them by their digest.

The exit code is 0 when each bundle in it is then Synced, DryRun or Waiting, and none is Degraded;
2 for bad usage or config; and 1 otherwise.`,
		Example: lines("tender import /media/stick/update.tar", "tender import ./layout --bundle pos --now"),
		Args:    argCount(1, 1),
		RunE:    c.action(o.run),
	}
	o.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.request.Now, "now", false, "ignore the window; a hold still counts")
	flags.StringVar(&o.request.Name, "bundle", "",
		"the `name` of the bundle that it is for, where the file does not tell")
	flags.BoolVar(&o.request.AllowDowngrade, "allow-downgrade", false,
		"take a bundle that is older than the site's; a channel never goes back")
	flags.BoolVar(&o.request.AllImages, "all-images", false,
		"also load the images for which no signature vouches, under their tags")
	flags.BoolVar(&o.request.DryRun, "dry-run", false, "check it, and change nothing")
	return cmd
}

func (o *importOptions) run(ctx context.Context, c *console, args []string) error {
	result, err := o.config.client(c).Import(ctx, args[0], o.request, func(p status.Progress) {
		c.progress.Show(describeBytes(string(p.Phase), p.Done, p.Total))
	})
	c.clearProgress()
	if err != nil {
		return err
	}
	if err := show(c, o.output, result, o.print); err != nil {
		return err
	}
	isOutOfSync := func(b status.Bundle) bool { return b.Verdict() == status.OutOfSync }
	if !o.request.DryRun && slices.ContainsFunc(result.Bundles, isOutOfSync) {
		return exitFailure
	}
	return nil
}

func (o *importOptions) print(p term.Printer, result status.Import) {
	var rows [][]term.Cell
	for _, item := range result.Imported {
		rows = append(rows, []term.Cell{
			plain(item.Kind), plain(shortName(item.Name)), orDash(item.Version),
			styled(item.Outcome), plain(item.Message),
		})
	}
	p.Table([]string{"KIND", "NAME", "VERSION", "OUTCOME", ""}, rows)
	if o.request.DryRun {
		p.Line("\nThis was a dry run, and nothing was changed.")
	} else if len(result.Bundles) > 0 {
		p.Line()
		printBundles(p, result.Site)
	}
}
