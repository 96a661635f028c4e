package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/dispatch"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/status"
)

const (
	defaultExpiry = 30 * 24 * time.Hour
	maxExpiry     = 365 * 24 * time.Hour
	// maxReasonLength keeps the channel small.
	maxReasonLength = 200
	// A wait for one site reads one report each time. A wait for a selector reads them all.
	sitePollInterval  = 2 * time.Second
	fleetPollInterval = 10 * time.Second
)

// errDryRun ends a dry run where the real command would publish.
var errDryRun = errors.New("dry run")

// actionOptions are the options of the `tender site` commands that send an action.
type actionOptions struct {
	dispatchFlags
	request      dispatch.Request
	selectors    []string
	wait, dryRun bool
	timeout      time.Duration
}

// complete adds to cmd what all actions share.
func (o *actionOptions) complete(c *console, cmd *cobra.Command, verb channel.Verb) {
	o.request.Verb = verb
	cmd.Args = argCount(0, 2)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = c.action(o.run)
	cmd.Annotations = exitCodes{
		"0": "The action is published. With --wait, it has also succeeded at every site that has reported it.",
		"1": "The command failed. Or, with --wait, the action did not succeed in time.",
		"2": "The command line is invalid.",
	}
	flags := cmd.Flags()
	o.addChannelFlag(cmd)
	yesUsage := "do not ask for confirmation"
	if verb != channel.Prune {
		yesUsage = "allow a selector that excludes sites by a variable which the channel does not mention"
		flags.StringArrayVarP(&o.selectors, "selector", "l", nil,
			"instead of SITE, send the action to the sites whose values match this label `selector`")
		flags.BoolVar(&o.request.IsUnreported, "no-report", false,
			"send the action although the site has no report, such as a site with no network")
	}
	flags.BoolVarP(&o.request.IsConfirmed, "yes", "y", false, yesUsage)
	flags.StringVar(&o.request.Reason, "reason", "",
		"a `text` that explains the action, shown in \"tender site list\"; every site can read it")
	flags.BoolVar(&o.wait, "wait", false, "wait until the sites have reported the outcome")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Minute, "with --wait, stop waiting after this `duration`")
	flags.DurationVar(&o.request.Expires, "expires", defaultExpiry,
		"sites ignore the action if they receive it after this `duration`")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the action, and publish nothing")
	o.addReportFlags(cmd)
	o.addSigningFlags(cmd)
	o.addIfSequenceFlag(cmd)
}

func (o *actionOptions) addRevisionFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.request.Revision, "revision", "",
		"the `revision` that the action is meant for: a version or a digest (default: the one in the site's report)")
}

// parseArgs reads [SITE] [BUNDLE].
func (o *actionOptions) parseArgs(args []string) error {
	r := &o.request
	r.Selector = strings.TrimSpace(optionalArg(o.selectors))
	switch {
	case len(o.selectors) > 1, len(o.selectors) == 1 && r.Selector == "":
		return problem.Usage("--selector must be given once, and must not be empty",
			`for several sites, write a selector such as "name in (shop-1, shop-2)"`)
	case r.Selector != "" && channel.CheckSelector(r.Selector) != nil:
		return problem.Usage(fmt.Sprintf("%.80q is not a label selector", r.Selector),
			`write a selector such as "region=north"; "name" matches every site`)
	case r.Selector == "" && len(args) == 0:
		return problem.Usage("the command needs a SITE", "name the site, as `tender fleet` shows it")
	case r.Selector == "":
		r.Site = args[0]
		args = args[1:]
		if err := checkSiteName(r.Site); err != nil {
			return err
		}
	}
	switch {
	case len(args) > 1 || (len(args) == 1 && r.Verb == channel.Support):
		return problem.Usage("the command has too many arguments", "with --selector, leave out SITE")
	case len(args) == 0 && r.NeedsBundle():
		return problem.Usage("the command needs a BUNDLE", "name the bundle after the site, or after the selector")
	}
	r.Bundle = optionalArg(args)
	return nil
}

func (o *actionOptions) checkFlags() error {
	switch r := o.request; {
	case r.Verb == channel.Hold && (r.For < time.Second || r.For > maxExpiry):
		return problem.Usage("--for is required, and must be between 1s and 8760h",
			"pass the duration of the hold, such as --for 6h")
	case r.Expires < time.Second || r.Expires > maxExpiry:
		return problem.Usage("--expires must be between 1s and 8760h", "")
	case len(r.Reason) > maxReasonLength:
		return problem.Usage("--reason is longer than 200 bytes", "shorten it, or give a ticket's number")
	case r.Verb == channel.Sync && r.Revision != "" && !r.Now:
		return problem.Usage("--revision has no effect without --now", "add --now, or leave out --revision")
	case len(r.Overrules) > 0 && r.Site == "":
		return problem.Usage("--overrule cannot be used with --selector", "check each site, and name it")
	default:
		return dispatch.CheckOverrules(r.Overrules)
	}
}

func (o *actionOptions) run(ctx context.Context, c *console, args []string) error {
	if err := o.parseArgs(args); err != nil {
		return err
	}
	if err := o.checkFlags(); err != nil {
		return err
	}
	o.reports.KeepsReportOf = o.request.Site
	return o.withDispatcher(ctx, c, func(d publisher.Dispatcher) error {
		var prepared dispatch.Prepared
		progress, err := d.Send(ctx, o.request, func(p dispatch.Prepared) error {
			prepared = p
			return o.confirm(ctx, c, p)
		})
		switch {
		case errors.Is(err, errDryRun):
			return show(c, o.output, dispatch.Progress{Action: prepared.Action}, printDryRunAction)
		case err != nil:
			return err
		case o.wait:
			return o.await(ctx, c, d, progress)
		default:
			return show(c, o.output, progress, printSentAction)
		}
	})
}

// confirm returns nil if the action may be published.
func (o *actionOptions) confirm(ctx context.Context, c *console, p dispatch.Prepared) error {
	for _, note := range p.Notes {
		c.note(note)
	}
	if p.Verb == channel.Prune {
		printDeletion(c.err, status.Deletion{Name: p.Bundle, DryRun: true, Objects: p.Deletes.Objects})
	}
	if p.Deletes.More > 0 {
		c.note(fmt.Sprintf("%d more deletes are blocked. Prune again after this action.", p.Deletes.More))
	}
	switch {
	case o.dryRun:
		return errDryRun
	case o.wait && !p.HasReports:
		return problem.Usage("--wait needs the sites' reports", "pass --reports URL, or leave out --wait")
	case p.Verb != channel.Prune || o.request.IsConfirmed:
		return nil
	}
	return c.confirmDeletes(ctx, "Delete "+term.Plural(len(p.Objects), "object")+" at the site "+p.Site)
}

func (o *actionOptions) await(ctx context.Context, c *console, d publisher.Dispatcher, sent dispatch.Progress) error {
	c.note("Published the action " + sent.ID + ": " + describeAction(sent.Action) + ". Waiting for the outcome.")
	interval := fleetPollInterval
	if sent.Site != "" {
		interval = sitePollInterval
		o.readOnly(sent.Site)
		d.Reports = o.reports.reader(c, o.endpoint())
	}
	limited, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	last, err := d.Await(limited, sent, interval)
	if shownErr := show(c, o.output, last, printActionResults); shownErr != nil {
		return shownErr
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return problem.WithHint(fmt.Errorf("the action has not ended everywhere after %s, and goes on", o.timeout),
			"check later with `tender site list`; to keep it from the sites that have not received it, "+
				"run `tender site cancel "+sent.ID+"`")
	case err == nil && !last.HasSucceeded():
		return exitFailure
	default:
		return err
	}
}

func checkSiteName(name string) error {
	if config.IsSiteName(name) {
		return nil
	}
	return problem.Usage(fmt.Sprintf("%.80q is not a valid site name", name),
		"use the site's name as `tender fleet` shows it")
}
