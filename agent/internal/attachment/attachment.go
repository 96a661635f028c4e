// Package attachment gathers what a report has for `tender site`: recent history, encrypted evidence,
// blocked deletes and support archives. A part that cannot be read is left out, and never holds back the report.
package attachment

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/agent/internal/live"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/agent/internal/uninstall"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/status"
)

// maxRuns is how many runs a report has, of all bundles together.
const maxRuns = 10

// Gatherer implements reporter.Attacher.
type Gatherer struct {
	Supervisor *supervisor.Supervisor
	Status     *live.Status
	Archives   Archives
}

// Gather returns the attachments for a report of the status.
func (g Gatherer) Gather(ctx context.Context, site status.Site) report.Attachments {
	runs := runsByBundle{}
	for _, b := range site.Bundles {
		history, _ := g.Status.Reader().History(b.Name) // The status reports a store that cannot be read.
		runs[b.Name] = history.Runs
	}
	return report.Attachments{
		History:        latestRuns(site, runs),
		Evidence:       g.evidence(site, runs),
		BlockedDeletes: g.blockedDeletes(ctx, site),
		Archives:       g.Archives.current(),
	}
}

// runsByBundle has each bundle's history, the newest run first.
type runsByBundle map[string][]status.Run

func latestRuns(site status.Site, all runsByBundle) (runs []report.Run) {
	for _, b := range site.Bundles {
		for _, run := range all[b.Name][:min(len(all[b.Name]), maxRuns)] {
			outline := report.Run{
				Bundle: b.Name, ID: run.ID, Kind: run.Kind, Digest: run.Digest, Version: run.Version,
				Outcome: run.Outcome, FinishedAt: run.FinishedAt,
			}
			if len(run.Problems) > 0 {
				outline.Code = run.Problems[0].Code
			}
			runs = append(runs, outline)
		}
	}
	slices.SortStableFunc(runs, func(a, b report.Run) int { return b.FinishedAt.Compare(a.FinishedAt) })
	return runs[:min(len(runs), maxRuns)]
}

// blockedDeletes reads the cluster only for the bundles of channels that have a blocked delete.
func (g Gatherer) blockedDeletes(ctx context.Context, site status.Site) (all []report.BlockedDeletes) {
	generation := g.Supervisor.Current()
	ctx, cancel := context.WithTimeout(ctx, sched.CommandTimeout)
	defer cancel()
	isBlocked := func(p status.Problem) bool { return p.Code == problem.PruneHeld }
	for _, b := range site.Bundles {
		if b.Channel == "" || !slices.ContainsFunc(b.Problems, isBlocked) {
			continue
		}
		if l, err := uninstall.List(ctx, g.Supervisor.Parts, generation, b.Name); err == nil && len(l.Objects) > 0 {
			all = append(all, l.BlockedDeletes)
		}
	}
	return all
}
