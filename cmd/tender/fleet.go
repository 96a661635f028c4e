package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/remote"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/fleet/watch"
	"github.com/tender-edge/tender/source"
)

type fleetOptions struct {
	reports          reportFlags
	registry         source.Registry
	filter           overview.Filter
	conditions       []string
	facts, groupBy   []string
	groupFacts       []overview.Fact
	watch            watchOptions
	channel          string
	channelKeys      []string
	output, htmlFile string
	all, check       bool
}

func newFleetCommand(c *console) *cobra.Command {
	var o fleetOptions
	cmd := &cobra.Command{
		Use:   "fleet oci://REPO|DIR",
		Short: "Show what each site runs, and which sites need attention",
		Long: `This command reads the latest report of each site, with one request per site. Give the repository
that the sites report to, or a folder of SITE.json files that your webhook has saved.

A site that has stopped reporting is silent. A silent site never counts as healthy, whatever its
last report said.

With --watch, the command keeps running, and needs only read access to the registry. It can serve
the page and Prometheus metrics, and send notifications. With --notify and --state-file, a single
run sends what has changed since the run before.

Without --check, the exit code is 0 whenever the reports could be read, even if sites are failing.
It is 1 if a notification could not be sent. The exit codes below apply to --check.`,
		Annotations: exitCodes{
			"0": "There is at least one site, every site is ok or has only warnings, and nothing is halted.",
			"1": "A site is in another condition, a push or rollout is halted, there are no sites, or the " +
				"reports could not be read.",
			"2": "The command line is invalid.",
		},
		Example: lines(
			"tender fleet oci://registry.example.com/fleet/reports --sites sites.txt",
			"tender fleet oci://registry.example.com/fleet/reports --site-keys keys --enroll",
			`tender fleet oci://registry.example.com/fleet/reports --channel "$CHANNEL" --key cosign.pub`,
			"tender fleet oci://registry.example.com/fleet/reports --bundle pos --version 1.7.2 -o csv",
			"tender fleet oci://registry.example.com/fleet/reports --html fleet.html --check",
			"tender fleet oci://registry.example.com/fleet/reports --fact 'diskFree<2Gi' --group-by os",
			`tender fleet "$REPORTS" --site-keys keys --watch --listen :9475 --notify env://WEBHOOK`,
		),
		Args: argCount(1, 1),
		RunE: c.action(o.run),
	}
	o.reports.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.reports.Enroll, "enroll", false,
		"for each expected site that has no key in --site-keys, save the key from its report; existing keys are "+
			"never replaced")
	flags.StringVar(&o.channel, "channel", "",
		"the `URL` of the channel, for its rings and for notifications of its rollouts; without --site-keys, the "+
			"site keys that are recorded for it verify the reports")
	flags.StringArrayVar(&o.channelKeys, "key", nil,
		"a `file` with a public key to verify the channel in --channel; can be repeated")
	flags.StringSliceVar(&o.filter.Sites, "site", nil,
		"show only the sites whose names match these `patterns`, such as \"shop-04*\"")
	flags.StringVar(&o.filter.Bundle, "bundle", "", "show only the bundle with this `name`")
	flags.StringVar(&o.filter.Version, "version", "", "show only the bundles that are running this `version`")
	flags.StringVar(&o.filter.State, "state", "",
		"show only the bundles with this `state` or health, such as RolledBack or Degraded")
	flags.StringSliceVar(&o.conditions, "condition", nil,
		"show only the sites in these `conditions`, such as failing,silent")
	flags.StringArrayVar(&o.facts, "fact", nil,
		"show only the sites for which this `comparison` is true, such as 'diskFree<2Gi', 'clockOffset>5m' or "+
			"'kubernetes<1.33'; can be repeated")
	flags.StringSliceVar(&o.groupBy, "group-by", nil,
		"count the sites by these `facts`: "+strings.Join(overview.FactNames(overview.Facts), ", "))
	completeFlag(cmd, "group-by", overview.FactNames(overview.Facts)...)
	o.watch.addFlags(cmd)
	flags.BoolVar(&o.all, "all", false, "list every site, not only the first 50 that need attention")
	flags.BoolVar(&o.check, "check", false,
		"exit with a non-zero code if something is wrong, for scripts and monitoring")
	flags.StringVar(&o.htmlFile, "html", "", "also write the result to this `file`, as a self-contained HTML page")
	aliasFlag(cmd, "trusted", "key")
	addRegistryFlags(cmd, &o.registry)
	flags.StringVarP(&o.output, "output", "o", string(asText), "the output `format`: text, json or csv")
	completeFlag(cmd, "output", string(asText), string(asJSON), string(asCSV))
	return cmd
}

func (o *fleetOptions) run(ctx context.Context, c *console, args []string) error {
	if err := o.parseFlags(); err != nil {
		return err
	}
	fleet, err := o.fleet(ctx, c, args[0])
	if err != nil {
		return err
	}
	watcher := watch.Watcher{Fleet: fleet, Interval: o.watch.interval}
	if o.watch.notifies() {
		if watcher.Notifier, err = o.openNotifier(c, args[0]); err != nil {
			return err
		}
		defer watcher.Notifier.Close()
		watcher.Fleet.Reader.Seen = watcher.Notifier.Seen()
	}
	if o.watch.isOn {
		return o.keepWatching(ctx, c, watcher)
	}
	return o.runOnce(ctx, c, watcher)
}

func (o *fleetOptions) runOnce(ctx context.Context, c *console, watcher watch.Watcher) error {
	watcher.Fleet.Reader.Progress = c.reportProgress()
	status := watcher.Once(ctx, watch.Status{})
	c.clearProgress()
	if err := cmp.Or(status.ReadError, ctx.Err()); err != nil {
		return err
	}
	if err := o.write(c.out, status.View); err != nil {
		return err
	}
	if o.htmlFile != "" {
		if err := writePage(o.htmlFile, status.Page(o.page(watcher.Fleet.From))); err != nil {
			return err
		}
	}
	if status.NotifyError == nil && o.check && !status.View.Passes() {
		return exitFailure
	}
	return status.NotifyError
}

func (o *fleetOptions) parseFlags() error {
	for _, condition := range o.conditions {
		o.filter.Conditions = append(o.filter.Conditions, overview.Condition(condition))
	}
	o.reports.Wants = o.filter.MatchesName
	if err := cmp.Or(o.filter.Validate(), o.parseFacts()); err != nil {
		return err
	}
	switch {
	case !slices.Contains([]format{asText, asJSON, asCSV}, format(o.output)):
		return problem.Usage("--output must be text, json or csv", "")
	case o.channel != "" && len(o.channelKeys) == 0:
		return problem.Usage("--channel needs --key to verify the channel",
			"pass the publisher's public key, such as --key cosign.pub")
	case o.channel == "" && len(o.channelKeys) > 0:
		return problem.Usage("--key verifies a channel, but --channel is not set",
			"remove --key, or pass the channel's URL with --channel")
	case o.check && o.filtersByState():
		return problem.Usage(
			"--check cannot be used with --state, --version, --condition or --fact, which hide failures",
			"to check a part of the fleet, filter with --site or --bundle")
	default:
		return o.checkWatchFlags()
	}
}

func (o *fleetOptions) parseFacts() error {
	for _, text := range o.facts {
		filter, err := overview.ParseFactFilter(text)
		if err != nil {
			return err
		}
		o.filter.Facts = append(o.filter.Facts, filter)
	}
	for _, name := range o.groupBy {
		fact, err := overview.FindFact("--group-by", name)
		if err != nil {
			return err
		}
		o.groupFacts = append(o.groupFacts, fact)
	}
	return nil
}

func (o *fleetOptions) filtersByState() bool {
	return o.filter.State != "" || o.filter.Version != "" || len(o.conditions) > 0 || len(o.facts) > 0
}

// verifies reports whether the reports are checked against known site keys.
func (o *fleetOptions) verifies() bool { return o.reports.KeyDir != "" || o.channel != "" }

// fleet makes no request.
func (o *fleetOptions) fleet(ctx context.Context, c *console, from string) (fleet watch.Fleet, err error) {
	fleet = watch.Fleet{From: from, Reader: o.reports.Reader, Filter: o.filter, GroupBy: o.groupFacts}
	fleet.Reader.Note = c.note
	if strings.Contains(from, "://") {
		endpoint, err := remote.Parse(from, o.registry)
		if err != nil {
			return fleet, err
		}
		// All reads share the connections and the token.
		host := endpoint.Host(endpoint.Ref.Host, overview.Concurrency)
		fleet.Reader.Host = func(string) *registry.Host { return host }
	}
	if o.channel != "" {
		flags := channelFlags{registry: o.registry, publicKeys: o.channelKeys}
		err = flags.withPublisher(ctx, c, o.channel, func(p publisher.Publisher) error {
			fleet.Channel = &publisher.Follower{Publisher: p, WithBlobs: remote.WithTempBlobs}
			return nil
		})
	}
	return fleet, err
}

func (o *fleetOptions) write(p term.Printer, view overview.View) error {
	switch format(o.output) {
	case asCSV:
		return view.WriteCSV(p)
	case asJSON:
		return view.WriteJSON(p)
	default:
		isFiltered := len(o.filter.Sites) > 0 || o.filtersByState()
		fleetPrinter{
			Printer: p, verified: o.verifies(), listHealthy: o.all || isFiltered, unlimited: o.all,
			filters: o.filter.Facts, groupBy: o.groupFacts,
		}.print(view)
		return nil
	}
}

func (o *fleetOptions) page(title string) overview.Page {
	return overview.Page{Title: title, Verified: o.verifies()}
}

func writePage(path string, page overview.Page) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	return cmp.Or(page.Write(file), file.Close())
}
