package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/fleet/publisher"
)

// haltOptions are the options of channel halt and channel resume.
type haltOptions struct {
	channelFlags
	bundle, reason string
}

func newChannelHaltCommand(c *console) *cobra.Command {
	var o haltOptions
	cmd := &cobra.Command{
		Use:   "halt oci://REF",
		Short: "Stop a rollout from spreading",
		Long: `Sites that run the new revision, or have begun it, keep it. All others stay on the entry's url,
those too that were waiting for their window. To take it back everywhere, push the channel without
the rollout.

Once it has exited with 0, no push, advance or resume that was under way can undo the halt.`,
		Example:           "tender channel halt " + exampleChannel + ` --key cosign.key --reason "tills freeze"`,
		Args:              argCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.halt),
	}
	cmd.Flags().StringVar(&o.reason, "reason", "", "a `text` that sites and the fleet view show")
	o.addFlags(cmd)
	return cmd
}

func newChannelResumeCommand(c *console) *cobra.Command {
	var o haltOptions
	cmd := &cobra.Command{
		Use:   "resume oci://REF",
		Short: "Let a halted rollout go on",
		Long: `A site that has rolled the revision back does not try it again, and halts the next
"channel advance" unless --max-failed allows for it.`,
		Example:           "tender channel resume " + exampleChannel + " --key cosign.key --bundle pos",
		Args:              argCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.resume),
	}
	o.addFlags(cmd)
	return cmd
}

func (o *haltOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.bundle, "bundle", "", bundleUsage)
	o.addSigningFlags(cmd)
	o.addIfSequenceFlag(cmd)
}

func (o *haltOptions) halt(ctx context.Context, c *console, args []string) error {
	return o.withPublisher(ctx, c, args[0], func(p publisher.Publisher) error {
		state, err := p.Halt(ctx, o.bundle, o.reason)
		if err != nil {
			return err
		}
		return show(c, o.output, newPublished(p.Ref, state), printPublished)
	})
}

func (o *haltOptions) resume(ctx context.Context, c *console, args []string) error {
	return o.withPublisher(ctx, c, args[0], func(p publisher.Publisher) error {
		state, err := p.Resume(ctx, o.bundle)
		if err != nil {
			return err
		}
		return show(c, o.output, newPublished(p.Ref, state), printPublished)
	})
}
