package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/diagnose"
	"github.com/tender-edge/tender/cmd/tender/internal/install"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/doctor"
)

type doctorOptions struct {
	siteFlags
	archive string
}

func newDoctorCommand(c *console) *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this site's setup, and suggest a fix for each problem",
		Long: `Run this command after an installation, or when something is wrong and "tender status" does not show
why. It changes nothing, and downloads no bundle. It checks:

- the config, the keys, and the programs that tender runs, such as helm and git
- the API server, and tender's permissions in the cluster
- each registry, from the connection to the bundle's signature
- the clock, the disk and the service

If the daemon is running, the daemon runs the checks, so they use its files, credentials, proxy and
sandbox. If the service is stopped, the checks run in a copy of the service's sandbox.`,
		Annotations: exitCodes{
			"0": "No check found an error. There may be warnings.",
			"1": "At least one check found an error.",
			"2": "The command line or the config is invalid.",
		},
		Example:           lines("tender doctor", "tender doctor --support support.tar.gz"),
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().StringVar(&o.archive, "support", "",
		"also write a support archive to this `file`, with the results, status, history, config and log; secrets "+
			"are redacted")
	return cmd
}

func (o *doctorOptions) run(ctx context.Context, c *console, _ []string) error {
	// Another `tender doctor` has started this process in the service's sandbox, and reads its output.
	if os.Getenv(install.SandboxVariable) != "" {
		return json.NewEncoder(c.out).Encode(diagnose.InProcess(ctx, o.config.host(c)))
	}
	if _, err := os.Lstat(o.archive); err == nil {
		return problem.Usage(o.archive+" already exists", "pass another file name to --support")
	}
	c.progress.Show("running checks")
	report := diagnose.Run(ctx, o.config.client(c), o.config.host(c))
	c.clearProgress()
	if err := show(c, o.output, report, printFindings); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if o.archive != "" {
		err := diagnose.WriteSupportArchive(ctx, o.config.client(c), o.config.host(c), report, o.archive)
		if err != nil {
			return err
		}
		c.note("Wrote " + o.archive + ". " +
			"The archive contains names, URLs and network addresses, but no keys, passwords or manifests.")
	}
	if _, err := config.Load(o.config.path()); err != nil {
		return exitUsage
	}
	if report.Count(doctor.Error) > 0 {
		return exitFailure
	}
	return nil
}

var levelStyles = map[doctor.Level]term.Style{
	doctor.OK:      term.Green,
	doctor.Warning: term.Yellow,
	doctor.Error:   term.Red,
}

func printFindings(p term.Printer, report doctor.Report) {
	for _, f := range report.Findings {
		level := p.Paint(levelStyles[f.Level], fmt.Sprintf("%-8s", f.Level))
		p.Line(level, term.Safe(fmt.Sprintf("%-9s %s", f.Check, f.Message)))
		if f.Fix != "" {
			p.Line(fmt.Sprintf("%18s", ""), p.Paint(term.Bold, "fix: "), term.Safe(f.Fix))
		}
	}
	p.Line(fmt.Sprintf("\nErrors: %d. Warnings: %d.", report.Count(doctor.Error), report.Count(doctor.Warning)))
}
