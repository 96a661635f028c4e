package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/convert"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
)

type convertOptions struct{ output format }

func newConvertCommand(c *console) *cobra.Command {
	var o convertOptions
	cmd := &cobra.Command{
		Use:   "convert [DIR|FILE|-]...",
		Short: "Turn Flux's Kustomizations and their sources into a config",
		Long: `It reads manifests, from standard input if no file is named, and prints a config with a bundle
for each Kustomization. ConfigMaps in the input give the values of substituteFrom; Secrets are
never read. What it could not carry over is listed on standard error, and at the config's top.

A bundle that may not give the objects that Flux did gets dryRun. It exits with 1 if there is no bundle.`,
		Example: lines(
			"kubectl get ocirepositories,gitrepositories,kustomizations,configmaps -A -o yaml | "+
				"tender convert >config.yaml",
			"tender convert ./clusters/shop",
		),
		Args: argCount(0, manyArgs),
		RunE: c.action(o.run),
	}
	o.output.addFlag(cmd)
	return cmd
}

func (o *convertOptions) run(_ context.Context, c *console, args []string) error {
	if len(args) == 0 {
		args = []string{"-"}
	}
	result, err := convert.Files(args, c.in)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		c.note(note.String())
	}
	if result.Bundles == 0 {
		return problem.WithHint(errors.New("found no Kustomization with its OCIRepository or GitRepository"),
			"give it both kinds, as in `tender help convert`")
	}
	return show(c, o.output, result, func(p term.Printer, result convert.Result) { fmt.Fprint(p, result.Config) })
}
