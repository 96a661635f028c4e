package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/site/config"
)

// exitUnfinished means that --wait has timed out.
const exitUnfinished exitCode = 3

type advanceOptions struct {
	channelFlags
	publisher.AdvanceOptions
	// parseRules turns steps and healthy into Rules.
	steps   []string
	healthy string
	wait    publisher.Wait
}

func newChannelAdvanceCommand(c *console) *cobra.Command {
	var o advanceOptions
	cmd := &cobra.Command{
		Use:   "advance oci://REF",
		Short: "Take each change to its next ring or step, or halt it if sites have failed",
		Long: `Run this command from CI on a schedule, or once with --wait. It reads the sites' reports, and
advances each rollout by at most one step if enough sites are healthy. With --wait, it repeats this
until the last step is healthy.

With rings, it promotes each push by at most one ring instead, by the same rules. Only the sites
that the push changes count, and --steps is not used.

A rollout is halted if the new revision was rolled back, has failed or is Degraded at more sites
than --max-failed. Silent sites, which have stopped reporting, do not block a step and never count
as healthy. Rollouts that started in the same push advance and halt together.

If the channel has a maxAge and half of that time has passed, the command signs the channel again,
even if nothing else changes.

Without --site-keys, tender records each site's key from the first report that it sees, even if
there is no rollout. If a later report is signed with a different key, the rollout waits until you
accept that key with "tender channel accept".`,
		Annotations: exitCodes{
			"0": "Nothing is halted. With --wait: every push and rollout has reached all sites.",
			"1": "A push or rollout is halted, or the command failed.",
			"2": "The command line is invalid.",
			"3": "The time in --wait ran out before every push and rollout was done.",
		},
		Example: lines(
			"tender channel advance "+exampleChannel+" --key cosign.key --steps 1,10,50,100",
			"tender channel advance "+exampleChannel+" --key env://KEY --site-keys keys --soak 1h --wait 5h",
		),
		Args:              argCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.steps, "steps", []string{"1", "10", "50", "100"},
		"the steps of a rollout, as increasing `percentages` of the sites")
	flags.StringVar(&o.Bundle, "bundle", "", bundleUsage)
	flags.StringVar(&o.Reports, "reports", "", reportsUsage)
	flags.StringVar(&o.healthy, "healthy", "90",
		"the `percentage` of a step's sites that must be healthy before the next step")
	flags.IntVar(&o.Rules.MinSites, "min-sites", 1,
		"the minimum `number` of healthy sites before the next step; a rollout with fewer sites needs all of them")
	flags.IntVar(&o.Rules.MaxFailed, "max-failed", 0,
		"the `number` of sites that may fail without halting the rollout (default: 0)")
	flags.DurationVar(&o.Rules.Soak, "soak", 0, "the minimum `duration` of each step")
	flags.DurationVar(&o.Rules.SyncTimeout, "patience", 30*time.Minute,
		"count a site as silent if it has not reported the current step after this `duration`")
	flags.DurationVar(&o.wait.Timeout, "wait", 0,
		"keep advancing for up to this `duration`, until all rollouts are done or one is halted")
	flags.DurationVar(&o.wait.Interval, "interval", time.Minute,
		"with --wait, the `duration` between two readings of the reports")
	flags.BoolVar(&o.DryRun, "dry-run", false, "show what would happen, and publish nothing")
	o.reports.addFlags(cmd)
	o.addSigningFlags(cmd)
	return cmd
}

func (o *advanceOptions) run(ctx context.Context, c *console, args []string) error {
	if err := o.parseRules(); err != nil {
		return err
	}
	o.HasSiteKeys = o.reports.KeyDir != ""
	o.wait.OnProgress = func(result publisher.Advanced) { printDecisions(c.err, result) }
	o.wait.OnRetry = c.printError
	return o.withPublisher(ctx, c, args[0], func(p publisher.Publisher) error {
		result, err := o.wait.Run(ctx, func() (publisher.Advanced, error) { return p.Advance(ctx, o.AdvanceOptions) })
		if err == nil {
			err = show(c, o.output, result, printDecisions)
		}
		switch {
		case err != nil:
			return err
		case result.Has(overview.Halted):
			return exitFailure
		case o.wait.Timeout > 0 && result.InProgress():
			return exitUnfinished
		default:
			return nil
		}
	})
}

func (o *advanceOptions) parseRules() error {
	const stepsHint = "pass increasing percentages from 0 to 100, with at most two decimals, as in --steps 1,10,50,100"
	rules := &o.Rules
	for _, step := range o.steps {
		percent, expected := config.ParsePercent(step)
		if expected != "" || (len(rules.Steps) > 0 && percent <= slices.Max(rules.Steps)) {
			return problem.Usage(fmt.Sprintf("invalid step %q in --steps", step), stepsHint)
		}
		rules.Steps = append(rules.Steps, percent)
	}
	var expected string
	rules.Healthy, expected = config.ParsePercent(o.healthy)
	switch {
	case expected != "":
		return problem.Usage("--healthy must be "+expected, "")
	case len(o.steps) == 0:
		return problem.Usage("--steps is empty", stepsHint)
	case rules.MinSites < 1:
		return problem.Usage("--min-sites must be at least 1", "")
	case rules.MaxFailed < 0:
		return problem.Usage("--max-failed cannot be negative", "")
	case o.wait.Interval <= 0:
		return problem.Usage("--interval must be greater than 0", "")
	case min(o.wait.Timeout, rules.Soak, rules.SyncTimeout) < 0:
		return problem.Usage("--wait, --soak and --patience cannot be negative", "")
	case o.DryRun && o.wait.Timeout > 0:
		return problem.Usage("--dry-run and --wait cannot be used together, because a dry run advances nothing",
			"remove one of the two flags")
	default:
		return nil
	}
}

func printDecisions(p term.Printer, result publisher.Advanced) {
	if result.Renewed {
		p.Line("Half of the channel's maxAge has passed, so the channel is signed again.")
	}
	if result.States != nil {
		printRingDecisions(p, result)
		return
	}
	if len(result.Rollouts) == 0 {
		p.Line("The channel has no rollout.")
	}
	for _, d := range result.Rollouts {
		preposition := "at"
		if d.Outcome == overview.Advanced {
			preposition = "to"
		}
		detail := fmt.Sprintf(" %s %g%%: %s", preposition, d.Percent, d.Reason)
		if d.Step.Silent > 0 {
			detail += fmt.Sprintf(" (%s in this step)", term.Plural(d.Step.Silent, "silent site"))
		}
		p.Line(term.Safe(d.Bundle+" "+d.Version+": "), painted(p, d.Outcome), term.Safe(detail))
	}
}
