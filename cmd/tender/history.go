package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

type historyOptions struct{ siteFlags }

func newHistoryCommand(c *console) *cobra.Command {
	var o historyOptions
	cmd := &cobra.Command{
		Use:   "history NAME [RUN]",
		Short: "List a bundle's past runs, or show one run in detail",
		Long: `A run is one install, update, rollback, repair, prune or removal of a bundle. Use this command to
find out what tender changed, and when. Give a RUN number from the list to see what that run did to
each object.

A run that failed or stalled also shows its evidence: the termination messages and last log lines of
the failing containers, and warning events. A log can contain secrets, so share it with care.

The history names the variables whose values a run changed, and says if it changed a chart's Helm
values. It never shows the values themselves.

tender records a run when it changes the cluster, refuses a revision or fails. It records no run
when there is nothing to do, or when a retry ends in the same way as the previous attempt.`,
		Example:           lines("tender history pos", "tender history pos 12 -o json"),
		Args:              argCount(1, 2),
		ValidArgsFunction: completeBundleName,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	return cmd
}

func (o *historyOptions) run(ctx context.Context, c *console, args []string) error {
	if len(args) == 2 {
		return o.showRun(ctx, c, args[0], args[1])
	}
	history, err := o.config.client(c).History(ctx, args[0])
	if err != nil {
		return err
	}
	return show(c, o.output, history, printHistory)
}

func (o *historyOptions) showRun(ctx context.Context, c *console, name, number string) error {
	id, err := strconv.ParseUint(number, 10, 64)
	if err != nil {
		return problem.Usage(fmt.Sprintf("%q is not a run number", number),
			fmt.Sprintf("run `tender history %s` to list the runs and their numbers", name))
	}
	run, err := o.config.client(c).Run(ctx, name, id)
	if err != nil {
		return err
	}
	return show(c, o.output, run, printRun)
}

func printHistory(p term.Printer, history status.History) {
	if len(history.Runs) == 0 {
		p.Line(term.Safe(history.Name), " has no runs yet.")
		return
	}
	header := []string{"RUN", "STARTED", "KIND", "VERSION", "DIGEST", "OUTCOME", "RESULT"}
	if slices.ContainsFunc(history.Runs, func(run status.Run) bool { return len(run.ChangedValues) > 0 }) {
		header = append(header, "CHANGED VALUES")
	}
	var rows [][]term.Cell
	for _, run := range history.Runs {
		row := []term.Cell{
			plain(strconv.FormatUint(run.ID, 10)), plain(run.StartedAt.Format(time.RFC3339)), plain(run.Kind),
			orDash(run.Version), plain(shortDigest(run.Digest)), styled(run.Outcome), plain(summarizeRun(run)),
			orDash(listFirstFew(changedValues(run))),
		}
		rows = append(rows, row[:len(header)])
	}
	p.Table(header, rows)
	printEvidenceHint(p, history)
}

func changedValues(run status.Run) []string {
	names := slices.Clone(run.ChangedValues)
	if i := slices.Index(names, policy.HelmValues); i >= 0 {
		names[i] = "Helm values"
	}
	return names
}

func summarizeRun(run status.Run) string {
	var parts []string
	for _, action := range slices.Sorted(maps.Keys(run.Counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", run.Counts[action], action))
	}
	if len(run.Managers) > 0 {
		parts = append(parts, "changed by "+strings.Join(run.Managers, ", "))
	}
	if len(run.Problems) > 0 {
		parts = append(parts, run.Problems[0].Code)
	}
	if run.HasEvidence {
		parts = append(parts, "has evidence")
	}
	return strings.Join(parts, ", ")
}

func printRun(p term.Printer, run status.Run) {
	printField(p, "Run", plain(fmt.Sprintf("%d (%s)", run.ID, run.Kind)))
	printField(p, "Outcome", styled(run.Outcome))
	printField(p, "Digest", plain(run.Digest))
	printField(p, "Version", plain(run.Version))
	if names := changedValues(run); len(names) > 0 {
		printField(p, "Values", plain("changed "+strings.Join(names, ", ")))
	}
	printField(p, "Started", plain(run.StartedAt.Format(time.RFC3339)))
	printField(p, "Duration", plain(run.FinishedAt.Sub(run.StartedAt).String()))
	printField(p, "Skipped", plain(strings.Join(run.Skipped, ", ")))
	printProblems(p, "", run.Problems)
	if len(run.Objects) > 0 {
		p.Line()
		printResults(p, run.Objects)
	}
	printEvidence(p, run.Evidence)
}

func printResults(p term.Printer, results []status.Result) {
	var rows [][]term.Cell
	for _, o := range results {
		note := strings.TrimSpace(o.Message + " " + strings.Join(o.Warnings, "; "))
		rows = append(rows, []term.Cell{plain(o.Object), styled(actionWord(o.Action)), plain(note)})
	}
	p.Table([]string{"OBJECT", "ACTION", "NOTE"}, rows)
}
