package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/evidence"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/status"
)

// printEvidence prints a run's evidence after an empty line, or nothing if e is nil.
// It trusts no field, because the evidence may come from a site's report.
func printEvidence(p term.Printer, e *status.Evidence) {
	if e == nil {
		return
	}
	title := "Evidence"
	if !e.GatheredAt.IsZero() {
		title += ", gathered at " + e.GatheredAt.Format(time.RFC3339)
	}
	p.Line()
	p.Line(p.Paint(term.Bold, title+":"))
	if len(e.Containers)+len(e.Events)+len(e.Gaps) == 0 {
		p.Line("  There were no failing containers and no warning events.")
	}
	for _, c := range e.Containers {
		printContainer(p, c)
	}
	if len(e.Events) > 0 {
		p.Line("  Warning events:")
	}
	for _, event := range e.Events {
		p.Line("    ", term.Safe(fmt.Sprintf("%s %s: %s (%s): %s", event.LastSeenAt.Format(time.RFC3339),
			event.Object, event.Reason, term.Plural(event.Count, "time"), event.Message)))
	}
	for _, gap := range e.Gaps {
		p.Line("  ", p.Paint(term.Yellow, "Incomplete: "+gap.Message))
	}
}

func printContainer(p term.Printer, c evidence.Container) {
	kind := "container"
	if c.IsInit {
		kind = "init container"
	}
	state := strings.ToLower(string(c.State))
	if c.ExitCode != nil {
		state = fmt.Sprintf("exited with code %d", *c.ExitCode)
	}
	if c.Reason != "" {
		state += " (" + c.Reason + ")"
	}
	p.Line("  ", term.Safe(fmt.Sprintf("%s, %s %s: %s, restarts: %d", c.Pod, kind, c.Name, state, c.Restarts)))
	if c.Message != "" {
		printQuoted(p, "Message:", strings.Split(c.Message, "\n"))
	}
	if len(c.Log) > 0 {
		printQuoted(p, "Last log lines:", c.Log)
	}
	if c.LogGap != nil {
		p.Line("    ", p.Paint(term.Yellow, "Incomplete: "+c.LogGap.Message))
	} else if len(c.Log) == 0 && c.State != evidence.Waiting {
		p.Line("    The log is empty.")
	}
}

// printQuoted marks each line, so that a container's text cannot pass for tender's own.
func printQuoted(p term.Printer, title string, lines []string) {
	p.Line("    ", title)
	for _, line := range lines {
		p.Line("    | ", term.Safe(strings.ReplaceAll(line, "\t", "    ")))
	}
}

// printEvidenceHint says how to read the evidence of the runs in a list.
func printEvidenceHint(p term.Printer, history status.History) {
	i := slices.IndexFunc(history.Runs, func(run status.Run) bool { return run.HasEvidence })
	if i < 0 {
		return
	}
	id := history.Runs[i].ID
	p.Line()
	p.Line(term.Safe(fmt.Sprintf("To see the logs and events of run %d, run `tender history %s %d`.",
		id, history.Name, id)))
}
