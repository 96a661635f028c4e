package main

import (
	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/publish"
	"github.com/tender-edge/tender/internal/base/term"
)

func newPushCommand(c *console) *cobra.Command {
	o := publish.PushOptions{Stdin: c.in, AskPassword: c.askPassword, Note: c.note, Progress: c.progress.Show}
	var output format
	cmd := &cobra.Command{
		Use:   "push DIR|FILE|- oci://REF",
		Short: "Check, sign and upload a new revision of a bundle",
		Long: `Use this command to publish an app from a folder, a file, a packaged Helm chart or standard input
("-"). It uses the registry credentials from "docker login", and prints REPOSITORY@DIGEST.

tender first checks the content, and refuses content that every site would refuse. It moves the tag
last, after the revision is uploaded and signed. If the URL has no tag, no tag is moved.

The revision does not include ".git", private signing keys, age identities, or the files that a
".sourceignore" file lists.

Each revision records a time, which affects its digest. The time comes from SOURCE_DATE_EPOCH, or
else from the Git commit, or else from the clock. Unless the time comes from the clock, repeating a
push gives the same digest.

With --pin-images, tender also adds a "tender-keep-*" tag to each image, so that the image's
registry does not garbage-collect it. tender skips this tag, with a warning, where your credentials
cannot push.

With --render, tender publishes a chart's objects in place of the chart, for sites that have no
Helm. It refuses a chart that needs the cluster or a site's values.

With --dry-run, tender makes the same checks, and prints the size that a site would download. It
needs no key, and writes to no registry.`,
		Annotations: exitCodes{
			"0": "The revision was published. With --dry-run: the content passed the checks.",
			"1": "The content was refused, or the upload failed.",
			"2": "The command line is invalid.",
		},
		Example: lines(
			"tender push ./manifests oci://registry.example.com/apps/pos:1.8.0 --key cosign.key",
			"tender push ./chart oci://registry.example.com/apps/pos:stable --key env://KEY --render -n shop",
			"tender push . oci://registry.example.com/apps/pos:stable --key cosign.key --path sites/north",
			"tender push ./manifests oci://registry.example.com/apps/pos:1.8.0 --dry-run",
		),
		Args: argCount(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			pushed, err := publish.Push(cmd.Context(), o, args[0], args[1])
			if err != nil {
				return c.printAllButLast(err)
			}
			return show(c, output, pushed, printPushed)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.Keys, "key", nil, privateKeyUsage)
	flags.BoolVar(&o.Unsigned, "unsigned", false,
		"upload without a signature, to sign afterwards with cosign, for example with a KMS key")
	flags.StringArrayVarP(&o.Annotations, "annotation", "a", nil, annotationUsage)
	flags.StringArrayVar(&o.Paths, "path", nil,
		"check only this `folder` of the bundle, as a site with that path would; all files are still uploaded; can "+
			"be repeated")
	_ = cmd.MarkFlagDirname("path") // It fails only for a flag that does not exist.
	flags.StringVar(&o.Substitute, "substitute", "",
		"check the bundle as a site with this `syntax` of variables would: site, flux or none")
	flags.BoolVar(&o.PinImages, "pin-images", false,
		"pin each container image to the digest that its tag has now, so that the signature also covers the images")
	flags.StringVar(&o.Metadata.Name, "name", "",
		"the bundle `name` to put in the signature (default: the last part of the repository's path)")
	flags.StringVar(&o.Metadata.Version, "version", "",
		"the revision's `version` (default: the tag, if it is a version such as 1.2.3)")
	flags.StringVar(&o.Metadata.Source, "source", "",
		"the `URL` of the source code, to record in the revision (default: the Git remote origin)")
	flags.StringVar(&o.Metadata.Revision, "revision", "",
		"the `commit` of the source code, to record in the revision (default: the Git HEAD)")
	flags.BoolVar(&o.Metadata.AllowMassPrune, "allow-mass-prune", false,
		"allow this revision to delete more objects than a site's maxPrune setting allows")
	flags.BoolVar(&o.Metadata.ForwardOnly, "forward-only", false,
		"forbid sites to roll back from this revision, for example because it migrates a database")
	flags.BoolVar(&o.DryRun, "dry-run", false, "check the bundle and print its size, and publish nothing")
	addRenderFlags(cmd, &o.Render)
	addRegistryFlags(cmd, &o.Registry)
	output.addFlag(cmd)
	return cmd
}

func addRenderFlags(cmd *cobra.Command, o *publish.RenderOptions) {
	flags := cmd.Flags()
	flags.BoolVar(&o.IsOn, "render", false, "publish the chart's rendered objects, so that sites need no Helm")
	flags.StringVarP(&o.Namespace, "namespace", "n", "",
		"the `namespace` to render the chart for; required with --render")
	flags.StringVar(&o.ReleaseName, "release-name", "", releaseNameUsage)
	flags.StringArrayVarP(&o.ValuesFiles, "values", "f", nil, valuesUsage)
	flags.StringVar(&o.Target.KubeVersion, "kube-version", "",
		"the Kubernetes `version` of your clusters, for a chart whose objects depend on it")
	flags.StringSliceVar(&o.Target.APIVersions, "api-versions", nil, apiVersionsUsage)
	flags.StringSliceVar(&o.AbsentAPIs, "absent-api-versions", nil,
		"API `versions` that the chart asks for, and that your clusters do not have")
	groupFlags(cmd, chartFlags, "release-name", "values", "kube-version", "api-versions", "absent-api-versions")
}

func printPushed(p term.Printer, pushed publish.Pushed) {
	if !pushed.DryRun {
		p.Line(pushed.Reference)
		return
	}
	files := term.Plural(pushed.Files, "file")
	objects := term.Plural(pushed.Objects, "object")
	if pushed.Objects == 0 {
		objects = "objects not counted" // a bundle that has none is refused, so this one needs a site to render
	}
	p.Line("Would publish ", pushed.Reference)
	p.Line("A site would download ", term.Size(pushed.Size), " (", files, ", ", objects, ").")
	p.Line("This was a dry run. Nothing was published.")
}
