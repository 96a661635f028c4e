package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/agent"
	"github.com/tender-edge/tender/cmd/tender/internal/daemon"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/systemd"
)

type runOptions struct {
	siteFlags
	once bool
}

func newRunCommand(c *console) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long: `Each bundle is polled at its interval, verified, stored and applied, independently of the
others. The daemon starts from its store when the registry is down, waits for the API server,
follows changes of its config, and exits cleanly on SIGTERM. The log goes to standard error.

With --once it makes one pass, prints the status, and exits with the codes of "tender sync".
It gives up on a registry or an API server after about 15 seconds with no progress.`,
		Example:           lines("tender run", "tender run --once --config ./config.yaml"),
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		// The daemon never returns from cobra's Execute, so it would keep all other commands in memory.
		PreRun: func(cmd *cobra.Command, _ []string) { cmd.Root().ResetCommands() },
		RunE:   c.action(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&o.once, "once", false, "make one pass over every bundle, and exit")
	return cmd
}

func (o *runOptions) run(ctx context.Context, c *console, _ []string) error {
	file := o.config.path()
	stopProgress := c.showDaemonProgress(ctx, config.StateDir(file))
	defer stopProgress()
	if !o.once {
		return runDaemon(ctx, c, file)
	}
	site, err := agent.RunOnce(ctx, agent.Options{ConfigFile: file, Log: c.progress})
	stopProgress()
	if err != nil {
		return err
	}
	return showSyncResult(c, o.output, site)
}

func runDaemon(ctx context.Context, c *console, file string) error {
	log := systemd.Journal(c.progress)
	if log != c.progress {
		// In the journal, errors get a priority like the lines of the log.
		c.err = term.NewPrinter(log)
	}
	return daemon.Run(ctx, daemon.Options{ConfigFile: file, Log: log, StatusLine: statusLine, Warn: c.note})
}

// maxBundlesInLine is the number of bundles that statusLine names.
const maxBundlesInLine = 3

// statusLine summarizes a status for `systemctl status`. The worst comes first, because systemctl cuts long lines.
func statusLine(site status.Site) string {
	var parts []string
	for _, p := range site.Problems {
		parts = append(parts, p.Code)
	}
	worstFirst := func(a, b status.Bundle) int { return cmp.Compare(b.Verdict(), a.Verdict()) }
	bundles := slices.SortedStableFunc(slices.Values(site.Bundles), worstFirst)
	for _, b := range bundles[:min(len(bundles), maxBundlesInLine)] {
		parts = append(parts, summarizeBundle(b))
	}
	if more := len(bundles) - maxBundlesInLine; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	} else if len(bundles) == 0 {
		parts = append(parts, "no bundles are configured")
	}
	return term.Safe(strings.Join(parts, "; "))
}

func summarizeBundle(b status.Bundle) string {
	text := fmt.Sprintf("%s %s", b.Name, b.State)
	if b.Running != nil {
		text += fmt.Sprintf(" at %.40s, %s", shortRevision(b.Running), b.Health)
	}
	if b.Progress != nil && b.State == policy.Syncing {
		text += " (" + string(b.Progress.Phase) + ")"
	} else if len(b.Problems) > 0 {
		text += " (" + b.Problems[0].Code + ")"
	}
	return text
}
