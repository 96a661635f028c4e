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
		Short: "Check, pack, push and sign a bundle, and tag it last",
		Long: `It refuses what every site would refuse, and prints REPOSITORY@DIGEST. It leaves out .git, signing
keys, age identities, and what .sourceignore files list. With no tag in REF, it moves none.

The same content gives the same digest when the time is fixed: by SOURCE_DATE_EPOCH, or else by
the Git commit. The registry login is that of "docker login".

With --pin-images, each image gets a tag "tender-keep-*" where the login may push, so that its
registry does not collect it.`,
		Example: lines(
			"tender push ./manifests oci://registry.example.com/apps/pos:1.8.0 --key cosign.key",
			"helm template ./chart | tender push - oci://registry.example.com/apps/pos:stable --key env://KEY",
			"tender push . oci://registry.example.com/apps/pos:stable --key cosign.key --path sites/north",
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
	flags.BoolVar(&o.Unsigned, "unsigned", false, "do not sign; for signing afterwards with cosign and a KMS")
	flags.StringArrayVarP(&o.Annotations, "annotation", "a", nil, annotationUsage)
	flags.StringArrayVar(&o.Paths, "path", nil,
		"check only this `folder`, as a site's path would; all is still packed; may be repeated")
	_ = cmd.MarkFlagDirname("path") // It fails only for a flag that does not exist.
	flags.BoolVar(&o.PinImages, "pin-images", false,
		"give each image the digest that its tag has now, so that the signature covers the images too")
	flags.StringVar(&o.Metadata.Name, "name", "", "the `name` to sign (default the last element of the repository)")
	flags.StringVar(&o.Metadata.Version, "version", "",
		"the `version` to record (default the tag, if it is like 1.2.3)")
	flags.StringVar(&o.Metadata.Source, "source", "", "the `url` of the sources (default Git's origin)")
	flags.StringVar(&o.Metadata.Revision, "revision", "", "the `commit` of the sources (default Git's HEAD)")
	flags.BoolVar(&o.Metadata.AllowMassPrune, "allow-mass-prune", false,
		"let this revision delete more than a site's maxPrune")
	flags.BoolVar(&o.Metadata.ForwardOnly, "forward-only", false,
		"never roll this revision back, as after a schema migration")
	addRegistryFlags(cmd, &o.Registry)
	output.addFlag(cmd)
	return cmd
}

func printPushed(p term.Printer, pushed publish.Pushed) { p.Line(pushed.Reference) }
