package main

import (
	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/support"
)

func newVersionCommand(c *console) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version of tender",
		Long:              `The output also shows the Go version and the platform. Include it when you report a bug.`,
		Example:           "tender version -o json",
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			return show(c, output, support.ThisBuild(), printBuild)
		},
	}
	output.addFlag(cmd)
	return cmd
}

func printBuild(p term.Printer, b support.Build) {
	p.Line("tender ", b.Version, " (", b.Go, ", ", b.Platform, ")")
}
