package main

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
)

type encryptOptions struct {
	dispatchFlags
	keepsNewline bool
}

func newSiteEncryptCommand(c *console) *cobra.Command {
	var o encryptOptions
	cmd := &cobra.Command{
		Use:   "encrypt SITE",
		Short: "Encrypt a value so that only one site's machine can read it",
		Long: `This command reads a value from standard input, and prints one line of text. Put that text among the
site's values, under "sites" in the channel file, and push the channel. On a terminal, the command
asks for the value and does not show what you type. One line break at the end is removed.

The value is encrypted for the age key in the site's latest report. The report must be signed with
the site key that the channel has recorded, or with the site's key in --site-keys. After you replace
the site's machine, encrypt its values again.`,
		Annotations: exitCodes{
			"0": "The encrypted value was printed.",
			"1": "The site is not enrolled, its report cannot be trusted, or the registry could not be read.",
			"2": "The command line or the value is invalid.",
		},
		Example: lines(
			`tender site encrypt shop-0421 --channel "$CHANNEL" --trusted cosign.pub`,
			`tender site encrypt shop-0421 --channel "$CHANNEL" --trusted cosign.pub <password.txt`,
		),
		Args:              encryptArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	o.addReadingFlags(cmd)
	cmd.Flags().BoolVar(&o.keepsNewline, "keep-newline", false, "keep a line break at the end of the value")
	return cmd
}

// encryptArgs does not quote a further argument, which is likely to be the secret.
func encryptArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return problem.Usage("the value cannot be an argument, because other users and the shell's history see those",
			"give only the site's name, and pass the value on standard input")
	}
	return argCount(1, 1)(cmd, args)
}

func (o *encryptOptions) run(ctx context.Context, c *console, args []string) error {
	name := args[0]
	if !config.IsSiteName(name) { // checkSiteName would quote the argument, which may be the secret.
		return problem.Usage("the argument is not a valid site name", "use the site's name as `tender fleet` shows it")
	}
	o.readOnly(name)
	var site *overview.Site
	err := o.withDispatcher(ctx, c, func(d publisher.Dispatcher) (err error) {
		site, err = d.VerifiedSite(ctx, name)
		return err
	})
	if err != nil {
		return err
	}
	if site.Silent {
		c.note("Warning: " + site.Reason + ". If it has a new machine since then, that machine cannot read the value.")
	}
	value, err := o.readValue(ctx, c, name)
	if err != nil {
		return err
	}
	encrypted, err := publisher.EncryptFor(site, value)
	if err == nil {
		c.out.Line(term.Safe(encrypted))
	}
	return err
}

func (o *encryptOptions) readValue(ctx context.Context, c *console, site string) (value []byte, err error) {
	if c.canAsk() {
		value, err = c.askSecret(ctx, "Value for "+site+": ")
	} else {
		value, err = io.ReadAll(io.LimitReader(c.in, variables.MaxEncryptedBytes+1))
	}
	isTooLarge := len(value) > variables.MaxEncryptedBytes
	value, bad := text.Decode(value)
	if !o.keepsNewline {
		value = bytes.TrimSuffix(value, []byte("\n"))
	}
	switch {
	case err != nil:
		return nil, err
	case isTooLarge:
		return nil, problem.Usage(fmt.Sprintf("the value is larger than %d KiB", variables.MaxEncryptedBytes>>10),
			"put large secrets in the bundle, encrypted with SOPS")
	case len(value) == 0:
		return nil, problem.Usage("the value is empty", "pass the value on standard input")
	case bad != nil:
		return nil, problem.Usage("the value is not UTF-8 text", "save text as UTF-8; "+
			"encode binary data with base64 first, and use the placeholder under a Secret's data with no filter")
	case !o.keepsNewline && len(bytes.TrimSpace(value)) < len(value):
		c.note("Warning: the value starts or ends with a space or a blank line, which is encrypted too.")
	}
	return value, nil
}
