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
		Short: "Check the box, and give a fix for each fault",
		Long: `It checks the config, the keys, the programs that tender runs, the API server and tender's rights
there, each registry up to the signature, the clock, the disk and the service. A running daemon
makes the checks itself, so they see its files, credentials, proxy and sandbox. If the service is
down, they run in a copy of its sandbox. Nothing is changed, and no bundle is downloaded.

It exits with 0 if there are at most warnings, 1 for an error, and 2 for a bad config.`,
		Example:           lines("tender doctor", "tender doctor --support support.tar.gz"),
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().StringVar(&o.archive, "support", "",
		"also write a redacted archive to this `file`: findings, status, history, config and log")
	return cmd
}

func (o *doctorOptions) run(ctx context.Context, c *console, _ []string) error {
	// Another `tender doctor` has started this process in the service's sandbox, and reads its output.
	if os.Getenv(install.SandboxVariable) != "" {
		return json.NewEncoder(c.out).Encode(diagnose.InProcess(ctx, o.config.path()))
	}
	if _, err := os.Lstat(o.archive); err == nil {
		return problem.Usage(o.archive+" exists already", "choose another name for --support")
	}
	c.progress.Show("checking")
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
		c.note("Wrote " + o.archive + ". It has names and addresses, and no keys, passwords or manifests.")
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
