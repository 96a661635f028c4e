package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/site/config"
)

type channelPushOptions struct {
	channelFlags
	publisher.PushOptions
}

func newChannelPushCommand(c *console) *cobra.Command {
	var o channelPushOptions
	cmd := &cobra.Command{
		Use:   "push FILE oci://REF",
		Short: "Sign and publish the list of a fleet's bundles",
		Long: `It pins each tag to its digest, and adds the channel's address and the next sequence. A rollout
that the file has not changed stays where "channel advance" or "channel halt" has put it.
Rollouts that begin in one push advance and halt together. It says which values change, and for whom.
Each pinned revision gets a tag "tender-keep-*", so that its registry does not collect it.

It builds only on a channel that --key or --trusted has signed, and that no site's report shows to
be out of date. It fails if another publisher moves the channel meanwhile.`,
		Example: lines(
			"tender channel push channel.yaml oci://registry.example.com/fleet/shops:stable --key cosign.key",
			"tender channel push channel.yaml "+exampleChannel+" --key new.key --trusted old.pub",
		),
		Args: argCount(2, 2),
		RunE: c.action(o.run),
	}
	o.addSigningFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.DryRun, "dry-run", false, "show what would be published")
	flags.BoolVar(&o.Split, "split", false, "let each rollout that begins, changes or ends go by itself")
	o.addIfSequenceFlag(cmd)
	flags.Uint64Var(&o.Sequence, "sequence", 0,
		"use this `number`, and replace even a channel that cannot be verified; rollouts then start halted")
	return cmd
}

func (o *channelPushOptions) run(ctx context.Context, c *console, args []string) error {
	raw, err := os.ReadFile(args[0])
	if err != nil {
		return problem.AsUsage(err)
	}
	next, err := config.ParseChannel(args[0], raw)
	if err != nil {
		return err
	}
	return o.withPublisher(ctx, c, args[1], func(p publisher.Publisher) error {
		pushed, err := p.Push(ctx, next, o.PushOptions)
		if err != nil {
			return err
		}
		printValueChanges(c, pushed.Values)
		if o.DryRun {
			c.note("Nothing is published.")
		}
		result := newPublished(p.Ref, pushed.State)
		result.ValueChanges = pushed.Values
		return show(c, o.output, result, printPublished)
	})
}

func printValueChanges(c *console, changes []channel.ValueChange) {
	for _, change := range changes {
		c.note(fmt.Sprintf("The value %s is %s for %s.", change.Variable, change.Edit, describeScope(change)))
	}
	if len(changes) > 0 {
		c.note("Values are not staged: those sites get them at once, also while a rollout is halted.")
	}
}

func describeScope(change channel.ValueChange) string {
	shown, more := firstFew(change.For)
	switch change.Scope {
	case channel.ForAll:
		return "all sites that do not override it"
	case channel.ForGroup:
		return `the sites that match "` + strings.Join(shown, `" or "`) + `"` + more
	case channel.ForBundle:
		return "the sites that have " + strings.Join(shown, ", ") + more
	default:
		return strings.Join(shown, ", ") + more
	}
}
