package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/dispatch"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/status"
)

func printSiteDetails(p term.Printer, d dispatch.Details) {
	now := time.Now()
	printField(p, "Site", plain(d.Name()))
	printField(p, "Condition", styled(d.Condition))
	printField(p, "Reason", plain(d.Reason))
	reported := term.Ago(d.ReportedAt, now)
	if !d.Verified {
		reported += "; not verified, because the site's key is not recorded yet"
	}
	printField(p, "Reported", plain(reported))
	for _, c := range d.Channels {
		printField(p, "Channel", plain(fmt.Sprintf("%s, sequence %d%s", c.URL, c.Sequence, describeRing(c.Ring))))
	}
	printFacts(p, d.Site)
	printSiteProblems(p, d.Site.Site)
	p.Line()
	printBundles(p, d.Site.Site)
	if slices.ContainsFunc(d.Bundles, func(b status.Bundle) bool { return len(b.Problems) > 0 }) {
		p.Line("\nHints name commands at the site. For the commands that work from here, run `tender help site`.")
	}
	printReportedActions(p, d.Channels, now)
	printReportedRuns(p, d.History, now)
	for _, blocked := range d.BlockedDeletes {
		p.Line("\nBlocked deletes of ", term.Safe(blocked.Bundle), ". To confirm them, run `tender site prune`.")
		printDeletion(p, status.Deletion{Name: blocked.Bundle, DryRun: true, Objects: blocked.Objects})
	}
	printFailures(p, d)
	if a := d.Archive; a != nil {
		p.Line("\nThe site has sent a support archive of ", term.Size(a.Size), ", made ", term.Ago(a.MadeAt, now),
			". To save it, pass --support FILE.")
	}
}

// printFacts uses the names that `tender fleet --fact` takes.
func printFacts(p term.Printer, site *overview.Site) {
	var rows [][]term.Cell
	for _, fact := range overview.Facts {
		rows = append(rows, []term.Cell{plain(fact.Name), plain(fact.Show(site))})
	}
	p.Line()
	p.Table([]string{"FACT", "VALUE"}, rows)
}

// maxActionsShown keeps the status of a site short. `tender site list` has them all.
const maxActionsShown = 5

func printReportedActions(p term.Printer, channels []status.Channel, now time.Time) {
	var rows [][]term.Cell
	for _, c := range channels {
		for _, a := range slices.Backward(c.Actions[max(0, len(c.Actions)-maxActionsShown):]) {
			rows = append(rows, []term.Cell{
				plain(a.ID), plain(term.Ago(a.At, now)), plain(string(a.Action)), orDash(a.Bundle), styled(a.Outcome),
				plain(a.Message),
			})
		}
	}
	if len(rows) > 0 {
		p.Line()
		p.Table([]string{"ACTION", "WHEN", "KIND", "BUNDLE", "OUTCOME", "MESSAGE"}, rows)
	}
}

func printReportedRuns(p term.Printer, runs []report.Run, now time.Time) {
	var rows [][]term.Cell
	for _, run := range runs {
		rows = append(rows, []term.Cell{
			plain(run.Bundle), plain(strconv.FormatUint(run.ID, 10)), plain(term.Ago(run.FinishedAt, now)),
			plain(run.Kind), orDash(run.Version), plain(shortDigest(run.Digest)), styled(run.Outcome), plain(run.Code),
		})
	}
	if len(rows) > 0 {
		p.Line()
		p.Table([]string{"BUNDLE", "RUN", "FINISHED", "KIND", "VERSION", "DIGEST", "OUTCOME", "PROBLEM"}, rows)
	}
}

func printFailures(p term.Printer, d dispatch.Details) {
	switch {
	case d.Evidence == dispatch.Encrypted:
		p.Line("\nThe report has encrypted evidence of a failure. To read it, pass --identity FILE.")
	case d.Evidence == dispatch.NoRecipients && d.Condition == overview.Failing:
		p.Line("\nTo get the logs of failing containers, list an age key under recipients in the channel file.")
	}
	for _, failure := range d.Failures {
		run := failure.Run
		p.Line("\n", p.Paint(term.Bold, fmt.Sprintf("Why %s %s failed in run %d:",
			failure.Bundle, cmp.Or(run.Version, shortDigest(run.Digest)), run.ID)))
		for i := range run.Problems {
			run.Problems[i].Hint = "" // The status above has the hints that still apply.
		}
		printProblems(p, "", run.Problems)
		printEvidence(p, run.Evidence)
	}
}
