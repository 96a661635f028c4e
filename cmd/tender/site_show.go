package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/keyfile"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/dispatch"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/fleet/report"
)

type siteShowOptions struct {
	dispatchFlags
	identityFiles []string
	archive       string
}

func newSiteShowCommand(c *console) *cobra.Command {
	var o siteShowOptions
	cmd := &cobra.Command{
		Use:   "show SITE",
		Short: "Show a site's status, facts and history, and why a revision failed",
		Long: `This command prints a site's latest report. If a revision has failed there, the report has the
evidence: the last log lines of the failing containers, and their warning events.

Logs can contain secrets, so the site encrypts the evidence to the recipients in the channel. To
read it, pass the private key of one recipient with --identity.`,
		Example: lines(
			`tender site show shop-0421 --channel "$CHANNEL" --trusted cosign.pub --identity ops.agekey`,
			`tender site show shop-0421 --channel "$CHANNEL" --trusted cosign.pub -i ops.agekey --support s.tar.gz`,
		),
		Args:              argCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	cmd.Flags().StringArrayVarP(&o.identityFiles, "identity", "i", nil,
		"a `file` with an age private key, to decrypt the evidence and the support archive; can be repeated")
	cmd.Flags().StringVar(&o.archive, "support", "",
		"also save the site's support archive, decrypted, to this `file`; see \"tender site support\"")
	o.addReadingFlags(cmd)
	o.output.addFlag(cmd)
	return cmd
}

func (o *siteShowOptions) run(ctx context.Context, c *console, args []string) error {
	if err := checkSiteName(args[0]); err != nil {
		return err
	}
	identities, err := o.readIdentities()
	if err != nil {
		return err
	}
	o.readOnly(args[0])
	return o.withDispatcher(ctx, c, func(d publisher.Dispatcher) error {
		fleet, site, err := d.Site(ctx, args[0])
		if err != nil {
			return err
		}
		details, unreadable := fleet.Details(site, identities)
		if err := errors.Join(show(c, o.output, details, printSiteDetails), unreadable); err != nil || o.archive == "" {
			return err
		}
		return o.saveArchive(ctx, c, d, fleet, site, identities)
	})
}

func (o *siteShowOptions) readIdentities() (all []age.Identity, _ error) {
	if o.archive != "" && len(o.identityFiles) == 0 {
		return nil, problem.Usage("--support needs --identity, because the archive is encrypted",
			"pass the private key of one of the channel's recipients")
	}
	if _, err := os.Lstat(o.archive); err == nil {
		return nil, problem.Usage(o.archive+" already exists", "pass another file name to --support")
	}
	for _, file := range o.identityFiles {
		identities, err := keyfile.LoadIdentities(file)
		if err != nil {
			return nil, err
		}
		all = append(all, identities...)
	}
	return all, nil
}

func (o *siteShowOptions) saveArchive(
	ctx context.Context, c *console, d publisher.Dispatcher, fleet dispatch.Fleet, site *overview.Site,
	identities []age.Identity,
) error {
	sealed, err := d.Archive(ctx, fleet, site, func(name string) *registry.Host { return o.endpoint().Host(name, 0) })
	if err != nil {
		return err
	}
	content, err := report.Decrypt(sealed, identities)
	if err != nil {
		return fmt.Errorf("cannot read the support archive: %w", err)
	}
	if err := os.WriteFile(o.archive, content, 0o600); err != nil {
		return err
	}
	c.note("Wrote " + o.archive + ". It can contain log lines of the site's apps.")
	return nil
}
