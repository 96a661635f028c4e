package main

import (
	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/publish"
)

func newSignCommand(c *console) *cobra.Command {
	o := publish.SignOptions{AskPassword: c.askPassword, Note: c.note}
	cmd := &cobra.Command{
		Use:   "sign oci://REPO@DIGEST",
		Short: "Add a signature to what has been pushed",
		Long: `It is for a second signer, a new key, or going back. The signature holds the time, so sites take
an old revision again once you have signed it and moved the tag to it. It takes a digest, since a
tag would have it sign whatever the registry serves.`,
		Example: lines(
			"tender sign oci://registry.example.com/apps/pos@$DIGEST --key cosign.key",
			"tender sign oci://registry.example.com/apps/pos@$DIGEST --key new.key --no-publish",
		),
		Args:              argCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := publish.Sign(cmd.Context(), o, args[0])
			if err == nil {
				c.note("Signed " + ref.String() + ".")
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.Keys, "key", nil, privateKeyUsage)
	flags.StringArrayVarP(&o.Annotations, "annotation", "a", nil, annotationUsage)
	flags.BoolVar(&o.NoPublish, "no-publish", false, "take no site back to this revision; for rotating keys")
	addRegistryFlags(cmd, &o.Registry)
	return cmd
}
