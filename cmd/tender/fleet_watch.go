package main

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/notify"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/watch"
)

// watchOptions are the flags of `tender fleet` for watching and for notifications.
type watchOptions struct {
	isOn                              bool
	interval                          time.Duration
	listen                            string
	hosts                             []string
	webhook, webhookFormat, stateFile string
	rules                             notify.Rules
	flags                             *pflag.FlagSet
}

// The limits for the time between two reads, and between two updates of a served page.
const (
	minWatchInterval = 100 * time.Millisecond
	minPageRefresh   = 2 * time.Second
	maxPageRefresh   = 30 * time.Second
)

func (o *watchOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	o.flags = flags
	flags.BoolVar(&o.isOn, "watch", false, "keep running, and read the reports again after each --interval")
	flags.DurationVar(&o.interval, "interval", time.Minute, "the `duration` between two reads, for --watch")
	flags.StringVar(&o.listen, "listen", "",
		"serve the page and /metrics at this `address`, without a login; :9475 is for this machine only, and "+
			"0.0.0.0:9475 for every network; implies --watch")
	flags.StringSliceVar(&o.hosts, "listen-host", nil,
		"the host `names` by which clients may reach --listen, besides localhost and IP addresses")
	flags.StringVar(&o.webhook, "notify", "",
		"post to the webhook at this `URL` when a site fails, goes silent or recovers, and when a rollout halts or "+
			"ends; to keep the URL secret, pass env://NAME or file://PATH")
	flags.StringVar(&o.webhookFormat, "notify-format", "",
		"the webhook's `format`: slack, teams or json (default: chosen by the URL's host)")
	completeFlag(cmd, "notify-format", string(notify.Slack), string(notify.Teams), string(notify.Plain))
	flags.DurationVar(&o.rules.Wait, "notify-wait", 0,
		"send a message once no further site with the same cause has appeared for this `duration` (default: twice "+
			"--interval with --watch, and otherwise 0)")
	flags.DurationVar(&o.rules.Every, "notify-every", 30*time.Minute,
		"the shortest `duration` between a message and the next one about further sites with the same cause")
	flags.StringVar(&o.stateFile, "state-file", "",
		"remember in this `file` what --notify has sent, so that the next run does not send it again")
	groupFlags(cmd, watchFlags, "watch", "interval", "listen", "listen-host", "notify", "notify-format", "notify-wait",
		"notify-every", "state-file")
}

// notifies is true even for an empty URL, so that a CI secret that is not set is an error.
func (o *watchOptions) notifies() bool { return o.flags.Changed("notify") }

func (o *watchOptions) parse() error {
	o.isOn = o.isOn || o.listen != ""
	if o.isOn && !o.flags.Changed("notify-wait") {
		o.rules.Wait = 2 * o.interval
	}
	switch {
	case o.interval < minWatchInterval:
		return problem.Usage("--interval must be at least "+minWatchInterval.String(), "")
	case min(o.rules.Wait, o.rules.Every) < 0:
		return problem.Usage("--notify-wait and --notify-every must not be negative", "")
	case !o.isOn && o.flags.Changed("interval"):
		return problem.Usage("--interval needs --watch", "")
	case o.listen == "" && len(o.hosts) > 0:
		return problem.Usage("--listen-host needs --listen", "")
	case !o.notifies() &&
		slices.ContainsFunc([]string{"notify-format", "notify-wait", "notify-every", "state-file"}, o.flags.Changed):
		return problem.Usage("--state-file, --notify-format, --notify-wait and --notify-every need --notify", "")
	case o.notifies() && !o.isOn && o.stateFile == "":
		return problem.Usage("--notify needs --watch or --state-file, or it would repeat its messages at every run",
			"add --state-file FILE, and keep the file between runs")
	default:
		return nil
	}
}

func (o *fleetOptions) checkWatchFlags() error {
	w := &o.watch
	switch err := w.parse(); {
	case err != nil:
		return err
	case w.isOn && (o.check || format(o.output) != asText):
		return problem.Usage("--watch and --listen cannot be used with --check or --output",
			"for monitoring, scrape /metrics from --listen")
	case (w.isOn || w.notifies()) && o.reports.Enroll && o.reports.SiteList == "":
		return problem.Usage("with --watch or --notify, --enroll needs --sites, or any site could enroll made-up sites",
			"pass the list of your sites with --sites")
	case w.notifies() && !o.verifies():
		return problem.Usage("--notify needs verified reports, or any site could write the reports of all others",
			"add --channel URL --key FILE, or --site-keys DIR")
	case w.notifies() && o.filtersByState():
		return problem.Usage(
			"--notify cannot be used with --state, --version, --condition or --fact, which hide events",
			"to be told about a part of the fleet, filter with --site or --bundle")
	default:
		return nil
	}
}

func (o *fleetOptions) openNotifier(c *console, from string) (*notify.Notifier, error) {
	webhook, err := notify.NewWebhook(o.watch.webhook, notify.Format(o.watch.webhookFormat))
	if err != nil {
		return nil, err
	}
	if o.channel == "" {
		c.note("To be told of rollouts too, pass --channel and --key.")
	}
	if o.watch.stateFile == "" {
		c.note("Without --state-file, a restart sends the messages about current problems again.")
	}
	note := c.note
	if o.watch.isOn {
		note = func(text string) { c.note(logTime() + text) }
	}
	return notify.Open(notify.Options{
		Rules: o.watch.rules, Webhook: webhook, Fleet: from, StateFile: o.watch.stateFile, Note: note,
	})
}

func (o *fleetOptions) keepWatching(ctx context.Context, c *console, watcher watch.Watcher) (err error) {
	page := o.page(watcher.Fleet.From)
	printer := &watchPrinter{console: c, table: o.write}
	var server *watch.Server
	if o.watch.listen != "" {
		served := page
		served.Refresh = min(max(o.watch.interval, minPageRefresh), maxPageRefresh)
		if server, err = watch.Listen(o.watch.listen, o.watch.hosts, served); err != nil {
			return err
		}
		defer server.Close()
		printer.announce(server.Address)
	}
	reader := &watcher.Fleet.Reader
	reader.Note = printer.note
	reader.Cache = &overview.Cache{}
	if reader.Seen == nil {
		reader.Seen = map[string]overview.SeenReport{}
	}
	return watcher.Run(ctx, func(status watch.Status) {
		if server != nil {
			server.Show(status)
		}
		if o.htmlFile != "" && !status.View.At.IsZero() {
			printer.fail("Cannot write the page", replacePage(o.htmlFile, status.Page(page)))
		}
		printer.print(status)
	})
}

// replacePage never lets a web server find half of a page.
func replacePage(path string, page overview.Page) error {
	if err := writePage(path+".new", page); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
