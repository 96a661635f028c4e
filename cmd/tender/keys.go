package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/publish"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/internal/trust/keylist"
	"github.com/tender-edge/tender/source"
)

// maxListedKeys is far above what a fleet needs.
const maxListedKeys = 32

func newKeysCommand(c *console) *cobra.Command {
	return newParentCommand("keys", "Sign and publish a list of release keys",
		newKeysSignCommand(c), newKeysPushCommand(c))
}

func newKeysSignCommand(c *console) *cobra.Command {
	o := publish.KeyListOptions{AskPassword: c.askPassword}
	cmd := &cobra.Command{
		Use:   "sign oci://REF KEY...",
		Short: "Sign a list of release keys with the root key, offline",
		Long: `It prints the list, and asks no registry. REF is where sites look for it: their keyList, or else the
tag "keys" beside their channel. Each KEY is a file or folder of public keys. They take the place of
the sites' top-level keys, so one that is left out is revoked.`,
		Example: "tender keys sign oci://registry.example.com/fleet/shops:keys old.pub new.pub " +
			"--key root.key --number 1 >keys.json",
		Args: argCount(2, 1+maxListedKeys),
		RunE: func(cmd *cobra.Command, args []string) error {
			envelope, err := publish.SignKeyList(cmd.Context(), o, args[0], args[1:])
			if err == nil {
				c.out.Line(string(envelope))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.RootKey, "key", "", "the private root `key`: a cosign or PKCS#8 file, or env://NAME")
	cmd.Flags().Uint64Var(&o.Number, "number", 0, "the list's `number`, which must be above that of the last")
	return cmd
}

func newKeysPushCommand(c *console) *cobra.Command {
	var settings source.Registry
	var newRoot bool
	cmd := &cobra.Command{
		Use:   "push FILE",
		Short: "Publish a signed list of release keys",
		Long: `It goes to the address that was signed into it, and needs no key. It replaces only an earlier
list of the same root.`,
		Example: "tender keys push keys.json",
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			list, err := publish.PushKeyList(cmd.Context(), args[0], settings, newRoot)
			if err == nil {
				printKeyList(c.out, list)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&newRoot, "new-root", false, "replace a list that another root has signed")
	addRegistryFlags(cmd, &settings)
	return cmd
}

func printKeyList(p term.Printer, list keylist.List) {
	p.Line(term.Safe(list.Address), fmt.Sprintf(", number %d:", list.Number))
	for _, fingerprint := range cosign.Fingerprints(list.Keys...) {
		p.Line("  ", fingerprint)
	}
}
