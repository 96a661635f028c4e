package main

import (
	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/keyfile"
)

func newKeygenCommand(c *console) *cobra.Command {
	var prefix string
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a signing key pair",
		Long: `It writes PREFIX.key, which stays with the publisher, and PREFIX.pub, which goes on each box.
Both are in cosign's format. The password comes from COSIGN_PASSWORD, or else from a prompt.
It never overwrites a key.`,
		Example:           lines("tender keygen", "COSIGN_PASSWORD= tender keygen --output-key-prefix release"),
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			privateFile := prefix + ".key"
			publicFile := prefix + ".pub"
			if err := keyfile.Generate(cmd.Context(), privateFile, publicFile, c.askPassword); err != nil {
				return err
			}
			c.note("Wrote " + privateFile + " (keep it secret) and " + publicFile + " (put it on each box).")
			return nil
		},
	}
	cmd.Flags().StringVar(&prefix, "output-key-prefix", "cosign", "the `prefix` of the two files")
	return cmd
}
