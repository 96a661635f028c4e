package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/keyfile"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/publisher"
)

type acceptOptions struct {
	channelFlags
	siteKey, reportsAddress string
	forget                  bool
}

func newChannelAcceptCommand(c *console) *cobra.Command {
	var o acceptOptions
	cmd := &cobra.Command{
		Use:   "accept oci://REF SITE",
		Short: "Accept a site's new key after its machine was replaced",
		Long: `By default, "tender channel advance" records each site's key from the first report that it sees. A
replaced machine has a new key, so its reports then show as forged.

This command replaces the recorded key of SITE with the key in that site's latest report, and prints
the new key's fingerprint. If you have the key from the site itself, pass it with --site-key.

If you keep the site keys in a folder, for "tender channel advance --site-keys", replace the site's
file in that folder instead.`,
		Example: lines(
			"tender channel accept oci://registry.example.com/fleet/shops:stable shop-0421 --key cosign.key",
			"tender channel accept "+exampleChannel+" shop-0007 --key cosign.key --forget",
		),
		Args:              argCount(2, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.siteKey, "site-key", "",
		"accept the public key in this `file`, from \"tender site-key\", instead of the key in the report")
	flags.BoolVar(&o.forget, "forget", false, "delete the site's recorded key; use this for a retired site")
	flags.StringVar(&o.reportsAddress, "reports", "", reportsUsage)
	o.addSigningFlags(cmd)
	return cmd
}

// accepted is the key that is on record for a site. A forgotten site has no key.
type accepted struct {
	Site string `json:"site"`
	Key  string `json:"key,omitempty"`
}

func (o *acceptOptions) run(ctx context.Context, c *console, args []string) error {
	result := accepted{Site: args[1]}
	if err := checkSiteName(result.Site); err != nil {
		return err
	}
	fingerprint, err := o.givenFingerprint()
	if err != nil {
		return err
	}
	o.reports.Wants = func(site string) bool { return site == result.Site }
	err = o.withPublisher(ctx, c, args[0], func(p publisher.Publisher) (err error) {
		if o.forget {
			return p.Forget(ctx, result.Site)
		}
		result.Key, err = p.Accept(ctx, result.Site, fingerprint, o.reportsAddress)
		return err
	})
	if err != nil {
		return err
	}
	return show(c, o.output, result, printAccepted)
}

// givenFingerprint returns the fingerprint of --site-key, or "" if that flag is not set.
func (o *acceptOptions) givenFingerprint() (string, error) {
	switch {
	case o.siteKey == "":
		return "", nil
	case o.forget:
		return "", problem.Usage("--forget and --site-key cannot be used together",
			"use --site-key for a replaced machine, or --forget for a retired site")
	default:
		return keyfile.SiteFingerprint(o.siteKey)
	}
}

func printAccepted(p term.Printer, result accepted) {
	if result.Key == "" {
		p.Line("Deleted the recorded key of site ", result.Site, ".")
	} else {
		p.Line("The recorded key of site ", result.Site, " is now ", result.Key, ".")
	}
}
