package main

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/remote"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/source"
)

type fleetOptions struct {
	reports          reportFlags
	registry         source.Registry
	filter           overview.Filter
	conditions       []string
	channel          string
	channelKeys      []string
	output, htmlFile string
	all, check       bool
}

func newFleetCommand(c *console) *cobra.Command {
	var o fleetOptions
	cmd := &cobra.Command{
		Use:   "fleet oci://REPO|DIR",
		Short: "Show which site runs what, and which need a person",
		Long: `It reads each site's last report with one request, or from a folder of SITE.json files that a
webhook has kept. A silent site never counts as well, whatever it last said.

It exits with 0 whenever it could answer. With --check it exits with 1 unless there are sites, each
is ok or has only warnings, and no rollout is halted.`,
		Example: lines(
			"tender fleet oci://registry.example.com/fleet/reports --sites sites.txt",
			"tender fleet oci://registry.example.com/fleet/reports --site-keys keys --enroll",
			`tender fleet oci://registry.example.com/fleet/reports --channel "$CHANNEL" --key cosign.pub`,
			"tender fleet oci://registry.example.com/fleet/reports --bundle pos --version 1.7.2 -o csv",
			"tender fleet oci://registry.example.com/fleet/reports --html fleet.html --check",
		),
		Args: argCount(1, 1),
		RunE: c.action(o.run),
	}
	o.reports.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.reports.Enroll, "enroll", false,
		"take the key of each expected site that has none in --site-keys; no key is ever replaced")
	flags.StringVar(&o.channel, "channel", "", "take the site keys on record for this channel's `address`")
	flags.StringArrayVar(&o.channelKeys, "key", nil, "a `file` with a public key of that channel; may be repeated")
	flags.StringSliceVar(&o.filter.Sites, "site", nil, "only the sites that match these `patterns`, such as shop-04*")
	flags.StringVar(&o.filter.Bundle, "bundle", "", "only the bundle of this `name`")
	flags.StringVar(&o.filter.Version, "version", "", "only where this `version` runs")
	flags.StringVar(&o.filter.State, "state", "", "only bundles in this `state`, or of this health")
	flags.StringSliceVar(&o.conditions, "condition", nil, "only sites in these `conditions`, such as failing,silent")
	flags.BoolVar(&o.all, "all", false, "list every site, and not just the first 50 that need a person")
	flags.BoolVar(&o.check, "check", false, "let the exit code say whether all is well")
	flags.StringVar(&o.htmlFile, "html", "", "also write one self-contained page to this `file`")
	addRegistryFlags(cmd, &o.registry)
	flags.StringVarP(&o.output, "output", "o", string(asText), "the `form`: text, json or csv")
	completeFlag(cmd, "output", string(asText), string(asJSON), string(asCSV))
	return cmd
}

func (o *fleetOptions) run(ctx context.Context, c *console, args []string) error {
	if err := o.parseFlags(); err != nil {
		return err
	}
	sites, err := o.readSites(ctx, c, args[0])
	if err != nil {
		return err
	}
	view := overview.NewView(o.filter.Apply(sites), time.Now())
	if err := o.write(c.out, view); err != nil {
		return err
	}
	if o.htmlFile != "" {
		if err := o.writeHTML(view, args[0]); err != nil {
			return err
		}
	}
	if o.check && !view.Passes() {
		return exitFailure
	}
	return nil
}

func (o *fleetOptions) parseFlags() error {
	for _, condition := range o.conditions {
		o.filter.Conditions = append(o.filter.Conditions, overview.Condition(condition))
	}
	o.reports.Wants = o.filter.MatchesName
	if err := o.filter.Validate(); err != nil {
		return err
	}
	switch {
	case !slices.Contains([]format{asText, asJSON, asCSV}, format(o.output)):
		return problem.Usage("--output must be text, json or csv", "")
	case (o.channel == "") != (len(o.channelKeys) == 0), o.channel != "" && o.reports.KeyDir != "":
		return problem.Usage("--channel needs --key, and cannot go with --site-keys", "")
	case o.check && o.filtersByState():
		return problem.Usage("--state, --version and --condition would hide from --check what it looks for",
			"narrow it with --site or --bundle")
	default:
		return nil
	}
}

func (o *fleetOptions) filtersByState() bool {
	return o.filter.State != "" || o.filter.Version != "" || len(o.conditions) > 0
}

// verifies reports whether the reports are checked against known site keys.
func (o *fleetOptions) verifies() bool { return o.reports.KeyDir != "" || o.channel != "" }

func (o *fleetOptions) readSites(ctx context.Context, c *console, from string) (_ []*overview.Site, err error) {
	var endpoint remote.Endpoint
	if strings.Contains(from, "://") {
		if endpoint, err = remote.Parse(from, o.registry); err != nil {
			return nil, err
		}
	}
	var keyring *overview.Keyring
	if o.channel != "" {
		flags := channelFlags{registry: o.registry, publicKeys: o.channelKeys}
		err = flags.withPublisher(ctx, c, o.channel, func(p publisher.Publisher) (err error) {
			keyring, err = p.Keyring(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return o.reports.reader(c, endpoint)(ctx, from, keyring)
}

func (o *fleetOptions) write(p term.Printer, view overview.View) error {
	switch format(o.output) {
	case asCSV:
		return view.WriteCSV(p)
	case asJSON:
		return view.WriteJSON(p)
	default:
		isFiltered := len(o.filter.Sites) > 0 || o.filtersByState()
		fleetPrinter{Printer: p, verified: o.verifies(), listHealthy: o.all || isFiltered, unlimited: o.all}.print(view)
		return nil
	}
}

func (o *fleetOptions) writeHTML(view overview.View, title string) error {
	var page bytes.Buffer
	if err := view.WritePage(&page, title, o.verifies()); err != nil {
		return err
	}
	return os.WriteFile(o.htmlFile, page.Bytes(), 0o644)
}
