package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/publish"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/source"
)

type exportOptions struct {
	publish.ExportOptions
	preview previewFlags
	output  format
}

func newExportCommand(c *console) *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export oci://REF... --file FILE",
		Short: "Write an update for a USB stick",
		Long: `Each REF is a bundle, a channel or a list of keys. A channel comes with all of its bundles, and
each REF with its signatures and with the list of keys beside it. The file is an OCI layout tar.

To find a bundle's images, --images renders it as "tender render" does, and takes the same flags.
A channel's bundles are rendered with its settings, and with the values of each of its groups and
sites, unless --site names one.`,
		Example: lines(
			"tender export oci://registry.example.com/apps/pos:1.8.0 --file pos.tar",
			"tender export oci://registry.example.com/fleet/ships:stable --file week-2.tar "+
				"--platform linux/arm64 --since week-1.tar",
		),
		Args:              argCount(1, manyArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.File, "file", "", "the `file` to write")
	flags.BoolVar(&o.Images, "images", false, "add the images, which must be pinned")
	flags.StringSliceVar(&o.Platforms, "platform", nil,
		"add the images, only for this `platform`, such as linux/arm64; may be repeated")
	flags.BoolVar(&o.AllowUnpinned, "allow-unpinned", false,
		"add images that are named by a tag too; importing those takes --all-images")
	flags.StringArrayVar(&o.Since, "since", nil,
		"leave out the layers that this earlier `file` has carried; may be repeated")
	o.preview.addFlags(cmd)
	o.output.addFlag(cmd)
	return cmd
}

func (o *exportOptions) run(ctx context.Context, c *console, args []string) error {
	o.Preview = o.preview.options(c)
	o.OnRead = func(ref source.Ref) { c.progress.Show("reading " + ref.String()) }
	o.OnWrite = func(done, total int64) { c.progress.Show(describeBytes("writing", done, total)) }
	result, err := publish.Export(ctx, o.ExportOptions, args)
	c.clearProgress()
	if err != nil {
		return err
	}
	return show(c, o.output, result, printExported)
}

func printExported(p term.Printer, result publish.Exported) {
	var rows [][]term.Cell
	for _, item := range result.Items {
		rows = append(rows, []term.Cell{
			plain(string(item.Kind)), plain(shortName(item.Name)), orDash(item.Version), plain(term.Size(item.Size)),
		})
	}
	p.Table([]string{"KIND", "NAME", "VERSION", "SIZE"}, rows)
	line := fmt.Sprintf("\nWrote %s to %s.", term.Size(result.Size), term.Safe(result.File))
	if result.LeftOut > 0 {
		line += fmt.Sprintf(" It leaves out %s, which the site must have already.", term.Size(result.LeftOut))
	}
	p.Line(line)
}
