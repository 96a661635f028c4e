package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/control"
)

type holdOptions struct {
	siteFlags
	duration time.Duration
	reason   string
}

func newHoldCommand(c *console) *cobra.Command {
	var o holdOptions
	cmd := &cobra.Command{
		Use:   "hold [NAME]",
		Short: "Keep new revisions from starting, for a while",
		Long: `Revisions are still fetched. Drift repair and rollback go on, and so does a revision that has
begun. A hold survives a restart, and ends by itself: nobody may be there to lift it.`,
		Example:           lines(`tender hold --for 6h --reason "stocktaking"`, "tender hold pos --for 30m"),
		Args:              argCount(0, 1),
		ValidArgsFunction: completeBundleName,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().DurationVar(&o.duration, "for", 0, "how long, as a `duration` such as 6h; required")
	cmd.Flags().StringVar(&o.reason, "reason", "", "a `text` for status to show")
	return cmd
}

func (o *holdOptions) run(ctx context.Context, c *console, args []string) error {
	if o.duration < time.Second {
		return problem.Usage("a hold needs an end", "pass --for, as in --for 6h")
	}
	request := control.Request{Verb: control.Hold, Name: optionalArg(args), For: o.duration, Reason: o.reason}
	return o.doAndShow(ctx, c, request)
}

func newResumeCommand(c *console) *cobra.Command {
	var o siteFlags
	cmd := &cobra.Command{
		Use:               "resume [NAME]",
		Short:             "Lift a hold",
		Long:              `It does not wait for the revision that may then start; "tender sync" does.`,
		Example:           lines("tender resume", "tender resume pos"),
		Args:              argCount(0, 1),
		ValidArgsFunction: completeBundleName,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.doAndShow(cmd.Context(), c, control.Request{Verb: control.Resume, Name: optionalArg(args)})
		},
	}
	o.addFlags(cmd)
	return cmd
}

// doAndShow sends a request, and prints the bundles afterwards. Their state does not affect the exit code.
func (f *siteFlags) doAndShow(ctx context.Context, c *console, request control.Request) error {
	site, err := f.config.client(c).Do(ctx, request)
	if err != nil {
		return err
	}
	return show(c, f.output, site, printBundles)
}
