package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/preview"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/plan"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/site/config"
)

type channelPushOptions struct {
	channelFlags
	publisher.PushOptions
	plan planFlags
}

// pushedChannel is what a push prints.
type pushedChannel struct {
	published
	// Plan is set only with --sites.
	Plan *plan.Plan `json:"plan,omitempty"`
}

func newChannelPushCommand(c *console) *cobra.Command {
	var o channelPushOptions
	cmd := &cobra.Command{
		Use:   "push FILE oci://REF",
		Short: "Sign and publish a channel from a channel file",
		Long: `Use this command to change which bundles, revisions and values a fleet gets, or to start a rollout.
tender pins each tag in FILE to its current digest, and signs the result with the channel's URL and
the next sequence number. It prints which values change, and for which sites. Each pinned revision
gets a "tender-keep-*" tag, so that its registry does not garbage-collect it.

If FILE has rings, the push goes to the first ring, and "tender channel advance" takes it further.
Changes to report, download, maxAge and recipients always go to all sites at once.

If FILE does not change a rollout, the rollout keeps its current percentage, and stays halted if it
was halted. Rollouts that start in the same push advance and halt together.

With --sites, tender first makes the checks of "tender channel plan", and prints its summary.

The push fails in these cases:

- The current channel is not signed by the keys in --key or --trusted.
- A site's report shows that the registry has lost a newer version of the channel.
- Another publisher changes the channel during the push.
- With --sites: a site would refuse the change.`,
		Example: lines(
			"tender channel push channel.yaml oci://registry.example.com/fleet/shops:stable --key cosign.key",
			"tender channel push channel.yaml "+exampleChannel+" --key new.key --trusted old.pub",
		),
		Args: argCount(2, 2),
		RunE: c.action(o.run),
	}
	o.addSigningFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.DryRun, "dry-run", false,
		"show what would be published, and publish nothing; with --trusted, this needs no --key")
	o.plan.addFlags(cmd, "check the change for these sites first")
	flags.BoolVar(&o.Split, "split", false,
		"let each rollout that this push starts, changes or ends advance and halt separately")
	flags.BoolVar(&o.AllRings, "all-rings", false, "give this push to every ring at once, instead of the first ring")
	o.addIfSequenceFlag(cmd)
	flags.Uint64Var(&o.Sequence, "sequence", 0,
		"publish with this sequence `number`, even if the current channel cannot be verified; all rollouts then "+
			"start halted")
	return cmd
}

func (o *channelPushOptions) run(ctx context.Context, c *console, args []string) error {
	if o.DryRun && len(o.privateKeys) == 0 {
		if len(o.publicKeys) == 0 {
			return problem.Usage("--trusted or --key is required to verify the channel",
				"pass the publisher's public key, such as --trusted cosign.pub")
		}
		o.signs = false
	}
	next, err := readChannelFile(args[0])
	if err != nil {
		return err
	}
	return o.withPublisher(ctx, c, args[1], func(p publisher.Publisher) error {
		var result pushedChannel
		if o.plan.hasSites() {
			planner, err := o.plan.newPlanner(c, &p)
			if err != nil {
				return err
			}
			result.Plan = &plan.Plan{}
			o.Check = checkWithPlan(c, planner, result.Plan)
		}
		pushed, err := p.Push(ctx, next, o.PushOptions)
		if !o.signs {
			err = withTrustedHint(err)
		}
		if err != nil {
			return err
		}
		printValueChanges(c, pushed.Values, next.Rings != nil)
		for _, note := range describeSettingChanges(pushed.Settings) {
			c.note(note)
		}
		if o.DryRun {
			c.note("This was a dry run. Nothing was published.")
		}
		result.published = newPublished(p.Ref, pushed.State)
		result.ValueChanges = pushed.Values
		result.SettingChanges = pushed.Settings
		return show(c, o.output, result, func(p term.Printer, r pushedChannel) { printPublished(p, r.published) })
	})
}

func readChannelFile(path string) (*channel.Document, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, problem.AsUsage(fmt.Errorf("cannot read the channel file: %w", err))
	}
	return config.ParseChannel(path, raw)
}

// checkWithPlan returns a check that fills in result, prints its summary, and stops a push that a site would refuse.
func checkWithPlan(
	c *console, planner *preview.ChannelPlanner, result *plan.Plan,
) func(context.Context, channel.Change) error {
	return func(ctx context.Context, change channel.Change) (err error) {
		*result, err = planner.Plan(ctx, change)
		c.clearProgress()
		if err != nil {
			return err
		}
		printPlanText(c.err, *result, false)
		if len(result.Failures) > 0 {
			return problem.WithHint(errors.New("nothing was published, because a site would refuse the change"),
				"fix the errors above; to publish without these checks, leave out --sites")
		}
		return nil
	}
}

func printValueChanges(c *console, changes []channel.ValueChange, hasRings bool) {
	for _, change := range changes {
		c.note(describeValueChange(change))
	}
	if len(changes) > 0 && !hasRings {
		c.note("The affected sites get these values immediately, even while a rollout is halted. " +
			"To stage changes to values, add rings to the channel file.")
	}
}

func describeValueChange(change channel.ValueChange) string {
	if change.Edit == channel.Reordered {
		return fmt.Sprintf("The groups that set the variable %s are reordered, so its value may change for %s.",
			change.Variable, describeScope(change))
	}
	return fmt.Sprintf("The variable %s is %s for %s.", change.Variable, change.Edit, describeScope(change))
}

func describeScope(change channel.ValueChange) string {
	shown, more := firstFew(change.For)
	switch change.Scope {
	case channel.ForAll:
		return "all sites that do not override it"
	case channel.ForGroup:
		return `the sites that match "` + strings.Join(shown, `" or "`) + `"` + more
	case channel.ForBundle:
		return "the sites that run " + strings.Join(shown, ", ") + more
	default:
		return strings.Join(shown, ", ") + more
	}
}
