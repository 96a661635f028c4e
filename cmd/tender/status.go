package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/tender-edge/tender/internal/control"
	"github.com/tender-edge/tender/internal/status"
)

func statusCommand() command {
	return command{
		name: "status", args: "[NAME]", maxArgs: 1, group: onBox,
		summary: "Show what runs, what waits, and why",
		about: `It works with the daemon, the API server or the link down, and asks neither of the last two.
With a NAME it shows that bundle in full.

It exits with 0 whenever it could answer. With --check it has the exit codes of "tender sync",
and a stopped daemon is 1.`,
		examples: "tender status\ntender status pos\ntender status --check -o json",
		define: func(flags *pflag.FlagSet) runner {
			file, output := configFlag(flags), outputFlag(flags)
			check := flags.Bool("check", false, "let the exit code say whether all is well")
			return func(ctx context.Context, c *console, args []string) error {
				site, err := readStatus(ctx, file(), optional(args))
				if err != nil {
					return err
				}
				err = show(c, *output, site, func() { printSite(c.out, site, len(args) > 0) })
				switch {
				case err != nil || !*check:
					return err
				case site.Daemon == status.Stopped:
					return exit(exitFailure)
				default:
					return exitFor(site)
				}
			}
		},
	}
}

func readStatus(ctx context.Context, file, name string) (status.Site, error) {
	site, err := ask(file, func(c control.Client) (status.Site, error) { return c.Site(ctx) }, status.Reader.Site)
	if err != nil {
		return site, err
	}
	return site.Only(name)
}
