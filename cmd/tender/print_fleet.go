package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

// maxSitesListed is how many sites `tender fleet` lists without --all.
const maxSitesListed = 50

// fleetPrinter prints the text form of `tender fleet`.
type fleetPrinter struct {
	term.Printer
	// verified says that the reports were checked against known site keys.
	verified bool
	// listHealthy also lists the sites that need no attention, and unlimited lifts maxSitesListed.
	listHealthy, unlimited bool
	// The facts of filters and groupBy each get a column in the list of sites.
	filters []overview.FactFilter
	groupBy []overview.Fact
}

func (p fleetPrinter) print(view overview.View) {
	if len(view.Sites) == 0 {
		p.Line("No sites found. Either no site has sent a report, or no site matches the filters.")
		return
	}
	p.printConditions(view)
	p.printSummary(view.Summary)
	p.printGroups(view.Groups)
	printFleetRings(p.Printer, view.Rings)
	for _, rollout := range view.Rollouts {
		p.printRollout(rollout)
	}
	p.Line()
	p.printSites(view)
}

func (p fleetPrinter) printConditions(view overview.View) {
	p.Line(term.Plural(len(view.Sites), "site"), ": ", listConditions(p.Printer, view.Conditions))
	if !p.verified {
		p.Line(p.Paint(term.Dim, "The reports are not verified. To verify them, pass --channel or --site-keys."))
	}
}

func listConditions(p term.Printer, conditions map[overview.Condition]int) string {
	var counts []string
	for _, condition := range slices.Backward(overview.Conditions) {
		if n := conditions[condition]; n > 0 {
			counts = append(counts, p.Paint(styles[string(condition)], fmt.Sprint(n, " ", condition)))
		}
	}
	return strings.Join(counts, ", ")
}

func factHeadings(facts []overview.Fact) []string {
	return strings.Fields(strings.ToUpper(strings.Join(overview.FactNames(facts), " ")))
}

func (p fleetPrinter) printGroups(groups []overview.FactGroup) {
	var rows [][]term.Cell
	for _, g := range groups {
		var row []term.Cell
		for _, fact := range p.groupBy {
			row = append(row, plain(g.Facts[fact.Name]))
		}
		conditions := listConditions(term.Printer{}, g.Conditions) // A table cell cannot have colors inside it.
		rows = append(rows, append(row, plain(strconv.Itoa(g.Sites)), plain(conditions)))
	}
	if len(rows) > 0 {
		p.Line()
		p.Table(append(factHeadings(p.groupBy), "SITES", "CONDITIONS"), rows)
	}
}

// factColumns returns each fact that the command line names, once.
func (p fleetPrinter) factColumns() []overview.Fact {
	return slices.DeleteFunc(slices.Clone(overview.Facts), func(fact overview.Fact) bool {
		return !slices.Contains(overview.FactNames(p.groupBy), fact.Name) &&
			!slices.ContainsFunc(p.filters, func(f overview.FactFilter) bool { return f.Fact.Name == fact.Name })
	})
}

func (p fleetPrinter) printSummary(groups []overview.Group) {
	// One site's overlong text must not widen a column for all.
	clip := func(text string) string { return fmt.Sprintf("%.64s", text) }
	var rows [][]term.Cell
	for _, g := range groups {
		rows = append(rows, []term.Cell{
			plain(clip(g.Bundle)), orDash(clip(g.Version)), styled(clip(g.State)), styled(clip(g.Health)),
			plain(strconv.Itoa(g.Sites)),
		})
	}
	if len(rows) > 0 {
		p.Line()
		p.Table([]string{"BUNDLE", "VERSION", "STATE", "HEALTH", "SITES"}, rows)
	}
}

func (p fleetPrinter) printRollout(r overview.Rollout) {
	const format = "Rollout of %s %s at %g%%: %d healthy, %d pending, %d failed, %d silent, %d not included"
	revision := cmp.Or(r.Version, shortDigest(r.Digest))
	line := fmt.Sprintf(format, r.Bundle, revision, r.Percent, r.Healthy, r.Pending, r.Failed, r.Silent, r.Outside)
	line = term.Safe(line)
	if r.Halted != "" {
		line += "; " + p.Paint(term.Red, "halted: "+r.Halted)
	}
	p.Line("\n", line)
}

// printSites lists the worst sites first.
func (p fleetPrinter) printSites(view overview.View) {
	sites := slices.DeleteFunc(slices.Clone(view.Sites), func(s *overview.Site) bool {
		return !p.listHealthy && !s.Condition.NeedsAttention()
	})
	if len(sites) == 0 {
		p.Line("No site needs attention.")
		return
	}
	slices.SortStableFunc(sites, func(a, b *overview.Site) int {
		return slices.Index(overview.Conditions, a.Condition) - slices.Index(overview.Conditions, b.Condition)
	})
	facts := p.factColumns()
	var rows [][]term.Cell
	for _, s := range sites {
		if !p.unlimited && len(rows) == maxSitesListed {
			break
		}
		reported := "-"
		if !s.ReportedAt.IsZero() {
			reported = term.Ago(s.ReportedAt, view.At)
		}
		row := []term.Cell{plain(s.Name()), styled(s.Condition), plain(reported)}
		for _, fact := range facts {
			row = append(row, plain(fact.Show(s)))
		}
		rows = append(rows, append(row, plain(describeWhy(s))))
	}
	p.Table(slices.Concat([]string{"SITE", "CONDITION", "REPORTED"}, factHeadings(facts), []string{"WHY"}), rows)
	if more := len(sites) - len(rows); more > 0 {
		p.Line("Not shown: ", term.Plural(more, "more site"), ". Use --all to list every site.")
	}
}

// describeWhy also names a hold or another wait, which needs no attention.
func describeWhy(s *overview.Site) string {
	for _, b := range s.Bundles {
		if wait := describeWait(b, time.Now()); s.Reason == "" && wait != "" {
			return b.Name + ": " + wait
		}
	}
	return s.Reason
}
