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
		Short: "Take a rollout's next step if its sites are healthy, or halt it",
		Long: `It reads the sites' reports, and moves each rollout by one step at most. It halts one that a site
has rolled back, has failed at, or runs Degraded. Silent sites do not hold a step back, and are
never counted as healthy. Rollouts that began in one push advance and halt together.

Without --site-keys it remembers each site's key when it first sees it, also when there is no
rollout. A report under another key holds the rollout until "channel accept" takes that key.

It exits with 1 if a rollout is halted, and else with 0, so a schedule can call it again and again.
With --wait it goes on until the last step is healthy, and exits with 3 if the time runs out.`,
		Example: lines(
			"tender channel advance "+exampleChannel+" --key cosign.key --steps 1,10,50,100",
			"tender channel advance "+exampleChannel+" --key env://KEY --site-keys keys --soak 1h --wait 5h",
		),
		Args:              argCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.steps, "steps", []string{"1", "10", "50", "100"}, "the `percents` to go through")
	flags.StringVar(&o.Bundle, "bundle", "", bundleUsage)
	flags.StringVar(&o.Reports, "reports", "", reportsUsage)
	flags.StringVar(&o.healthy, "healthy", "90", "the `percent` of a step's sites that must be healthy")
	flags.IntVar(&o.Rules.MinSites, "min-sites", 1, "the least `number` of healthy sites, unless the rollout has fewer")
	flags.IntVar(&o.Rules.MaxFailed, "max-failed", 0, "the `number` of sites that may fail without halting it")
	flags.DurationVar(&o.Rules.Soak, "soak", 0, "the least `duration` of a step")
	flags.DurationVar(&o.Rules.SyncTimeout, "patience", 30*time.Minute,
		"the `duration` after which a site that has not heard of a step is silent")
	flags.DurationVar(&o.wait.Timeout, "wait", 0,
		"go on for this `duration`, until the rollouts are done or one is halted")
	flags.DurationVar(&o.wait.Interval, "interval", time.Minute, "the `duration` between looks, with --wait")
	flags.BoolVar(&o.DryRun, "dry-run", false, "only say what it would do")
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
	const stepsHint = "give rising percents, as in 1,10,50,100"
	rules := &o.Rules
	for _, step := range o.steps {
		percent, expected := config.ParsePercent(step)
		if expected != "" || (len(rules.Steps) > 0 && percent <= slices.Max(rules.Steps)) {
			return problem.Usage(fmt.Sprintf("--steps cannot have %q", step), stepsHint)
		}
		rules.Steps = append(rules.Steps, percent)
	}
	var expected string
	rules.Healthy, expected = config.ParsePercent(o.healthy)
	shortest := min(o.wait.Timeout, rules.Soak, rules.SyncTimeout)
	switch {
	case expected != "":
		return problem.Usage("--healthy must be "+expected, "")
	case len(o.steps) == 0:
		return problem.Usage("--steps is empty", stepsHint)
	case rules.MinSites < 1 || rules.MaxFailed < 0 || o.wait.Interval <= 0 || shortest < 0:
		return problem.Usage("--min-sites and --interval must be above 0, and no number or time below 0", "")
	case o.DryRun && o.wait.Timeout > 0:
		return problem.Usage("--dry-run takes no step, so --wait would have nothing to wait for", "")
	default:
		return nil
	}
}

func printDecisions(p term.Printer, result publisher.Advanced) {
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
			detail += fmt.Sprintf(" (%d silent)", d.Step.Silent)
		}
		p.Line(term.Safe(d.Bundle+" "+d.Version+": "), painted(p, d.Outcome), term.Safe(detail))
	}
}
