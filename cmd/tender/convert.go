package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tender-edge/tender/cmd/tender/internal/convert"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
)

type convertOptions struct {
	folder convert.FolderOptions
	output format
	flags  *pflag.FlagSet
}

func newConvertCommand(c *console) *cobra.Command {
	var o convertOptions
	cmd := &cobra.Command{
		Use:   "convert [DIR|FILE|-]...",
		Short: "Convert what Flux or Argo CD deploys to bundles, or to a config",
		Long: `Use this command to move a cluster from Flux or Argo CD to tender. It changes no cluster.

With --out, it converts every Kustomization, HelmRelease, Application and ApplicationSet. Pass the
cluster's folder in a checkout, or the output of "kubectl get -o yaml". tender downloads the charts,
and writes bundle folders, a channel file, a site's config, a script that publishes them, and a
README with the next steps. It lists what it cannot carry over, by cause. It never decrypts a file,
and never writes the data of a Secret from a dump.

Without --out, it reads Flux manifests from files, folders or standard input, and prints a config
with one bundle for each Kustomization. Those bundles keep their sources. The values for
"substituteFrom" come from the ConfigMaps in the input. Secrets are never read. Settings that cannot
be converted are listed on standard error, and at the top of the config.

If a bundle might produce different objects than before, it gets "dryRun", so that you can review it
first.`,
		Annotations: exitCodes{
			"0": "The folder was written, or a config was printed. Some apps or settings may not be converted.",
			"1": "The input could not be read, nothing in it can be converted, or --out cannot be used.",
			"2": "The command line is invalid.",
		},
		Example: lines(
			"tender convert ./clusters/shop --out ../shop --registry oci://registry.example.com/shop",
			"kubectl get applications.argoproj.io,applicationsets -A -o yaml | tender convert - --out ../shop",
			"kubectl get ocirepositories,gitrepositories,kustomizations,configmaps -A -o yaml | "+
				"tender convert >config.yaml",
		),
		Args: argCount(0, manyArgs),
		RunE: c.action(o.run),
	}
	o.flags = cmd.Flags()
	addFolderFlag(cmd, &o.folder.Out, "out", "write bundles, a channel file and a script to this new or empty `folder`")
	o.flags.StringVar(&o.folder.Registry, "registry", "",
		"the `URL` that the script publishes under, as oci://HOST/PREFIX (default: the script reads $TENDER_REGISTRY)")
	o.flags.StringVar(&o.folder.Site, "site", "",
		"the site's `name`, which is also the tag to publish (default: the name of the cluster's folder)")
	addFolderFlag(cmd, &o.folder.Input.Root, "root", "the top `folder` of the checkout (default: the folder with .git)")
	o.flags.StringArrayVar(&o.folder.Input.Checkouts, "checkout", nil,
		"read another repository or artifact from a folder, as `URL=DIR`; can be repeated")
	o.flags.BoolVar(&o.folder.NoDownload, "no-download", false, "download no charts; the script downloads them later")
	addRegistryFlags(cmd, &o.folder.Connection)
	o.output.addFlag(cmd)
	return cmd
}

func (o *convertOptions) run(ctx context.Context, c *console, args []string) error {
	if len(args) == 0 {
		args = []string{"-"}
	}
	if o.folder.Out != "" {
		return o.writeFolder(ctx, c, args)
	}
	var err error
	o.flags.Visit(func(flag *pflag.Flag) {
		if flag.Name != "output" {
			err = problem.Usage("--"+flag.Name+" needs a folder as --out", "add a flag such as --out ../converted")
		}
	})
	if err != nil {
		return err
	}
	return o.printConfig(c, args)
}

func (o *convertOptions) writeFolder(ctx context.Context, c *console, args []string) error {
	if len(args) > 1 {
		return problem.Usage("--out takes one source", "pass one cluster's folder, or one file with the whole dump")
	}
	o.folder.Input.Stdin = c.in
	o.folder.Input.Note = c.note
	o.folder.Progress = c.progress.Show
	report, err := convert.ToFolder(ctx, o.folder, args[0])
	c.clearProgress()
	if err != nil {
		printCauses(c.err, report.Causes)
		return err
	}
	return show(c, o.output, report, printConversion)
}

func (o *convertOptions) printConfig(c *console, args []string) error {
	result, err := convert.Files(args, c.in)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		c.note(note.String())
	}
	if result.Bundles == 0 {
		err := errors.New("the input contains no Flux Kustomization together with its OCIRepository or GitRepository")
		return problem.WithHint(err,
			"include the Kustomizations and their sources in the input; to convert HelmReleases, "+
				"Argo CD's Applications or a whole repository, add --out DIR")
	}
	return show(c, o.output, result, func(p term.Printer, result convert.Result) { fmt.Fprint(p, result.Config) })
}
