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
		Short: "Stop a change from reaching more sites",
		Long: `Use this command when you suspect that a new revision is bad. Without --bundle, it halts every
rollout in the channel, or every push that is on its way through the rings. After it exits with 0,
no push, advance or resume that was already running can undo the halt.

Sites that are running the new revision, or have started to apply it, keep that revision. All other
sites stay on the previous revision, including sites that were waiting for their update window.

To return every site to the previous revision, run "tender channel revert". Without rings, remove
the rollout from the channel file instead, and run "tender channel push".`,
		Example:           "tender channel halt " + exampleChannel + ` --key cosign.key --reason "checkout is slow"`,
		Args:              argCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.halt),
	}
	cmd.Flags().StringVar(&o.reason, "reason", "",
		"a `text` that explains the halt, shown in \"tender status\" and \"tender fleet\"")
	o.addFlags(cmd)
	return cmd
}

func newChannelResumeCommand(c *console) *cobra.Command {
	var o haltOptions
	cmd := &cobra.Command{
		Use:   "resume oci://REF",
		Short: "Continue after a halt",
		Long: `Use this command when you have found that the new revision is safe. Without --bundle, it resumes
every halted rollout or push in the channel.

A site that has rolled back the revision does not try it again, and still counts as failed, so the
next advance halts the rollout again. Use "tender site retry" for such sites, or allow for them with
"tender channel advance --max-failed".`,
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
