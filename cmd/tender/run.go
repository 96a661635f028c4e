package main

import (
	"context"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/tender-edge/tender/agent"
	"github.com/tender-edge/tender/internal/config"
	"github.com/tender-edge/tender/systemd"
)

func runCommand() command {
	return command{
		name: "run", group: onBox,
		summary: "Run the daemon",
		about: `Each bundle is polled at its interval, verified, stored and applied, independently of the
others. The daemon starts from its store when the registry is down, waits for the API server,
and exits cleanly on SIGTERM. The log goes to standard error.

With --once it makes one pass, prints the status, and exits with the codes of "tender sync".
It gives up on a registry or an API server after about 15 seconds with no progress.`,
		examples: "tender run\ntender run --once --config ./config.yaml",
		define: func(flags *pflag.FlagSet) runner {
			file, output := configFlag(flags), outputFlag(flags)
			once := flags.Bool("once", false, "make one pass over every bundle, and exit")
			return func(ctx context.Context, c *console, _ []string) error {
				stop := c.watchProgress(ctx, config.StateDir(file()))
				defer stop()
				options := agent.Options{ConfigFile: file(), Log: c.progress}
				if !*once {
					return runDaemon(ctx, c, options)
				}
				site, err := agent.RunOnce(ctx, options)
				stop()
				return c.showOutcome(*output, site, err)
			}
		},
	}
}

func runDaemon(ctx context.Context, c *console, options agent.Options) error {
	tell := func(notify func() error) func() {
		return func() {
			if err := notify(); err != nil {
				c.err.Line("tender: cannot notify systemd: ", err.Error())
			}
		}
	}
	// A hangup is the usual way to ask for a reload, and must not end the daemon.
	signal.Ignore(syscall.SIGHUP)
	options.OnReady = tell(systemd.Ready)
	defer context.AfterFunc(ctx, tell(systemd.Stopping))()
	return agent.Run(ctx, options)
}
