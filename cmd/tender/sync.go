package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/tender-edge/tender/agent"
	"github.com/tender-edge/tender/internal/config"
	"github.com/tender-edge/tender/internal/control"
	"github.com/tender-edge/tender/internal/status"
)

func syncCommand() command {
	return command{
		name: "sync", args: "[NAME]", maxArgs: 1, group: onBox,
		summary: "Poll now, apply or repair, and wait for the outcome",
		about: `It asks the daemon or, when none runs, makes the pass itself.

The exit code is 0 when every bundle is Synced and none is Degraded; 3 when that holds, but a
source gave no answer and what is stored was used; 2 for bad usage or config; and 1 otherwise.`,
		examples: "tender sync\ntender sync pos -o json",
		define: func(flags *pflag.FlagSet) runner {
			file, output := configFlag(flags), outputFlag(flags)
			return func(ctx context.Context, c *console, args []string) error {
				cfg, err := config.Load(file())
				if err != nil {
					return err
				}
				stop := c.watchProgress(ctx, cfg.StateDir)
				site, err := control.Client{StateDir: cfg.StateDir}.Sync(ctx, optional(args, 0))
				if errors.Is(err, control.ErrNoDaemon) {
					site, err = agent.RunOnce(ctx, agent.Options{ConfigFile: file(), Log: c.progress}, optional(args, 0))
				}
				stop()
				return c.showOutcome(*output, site, err)
			}
		},
	}
}

// showOutcome prints the status after a pass, and ends with its exit code.
func (c *console) showOutcome(f format, site status.Site, err error) error {
	if err != nil {
		return err
	}
	if err := show(c, f, site, func() { printBundles(c.out, site) }); err != nil {
		return err
	}
	return exitFor(site)
}

func exitFor(site status.Site) error {
	switch site.Verdict() {
	case status.InSync:
		return nil
	case status.Offline:
		return exit(exitOffline)
	default:
		return exit(exitFailure)
	}
}
