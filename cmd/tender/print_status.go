package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

func printSite(p term.Printer, site status.Site) {
	printSiteHeader(p, site)
	printBundles(p, site)
	printTrees(p, site)
	printWhereToFindHelp(p, site)
}

// printSiteWithOneBundle prints a status that has exactly one bundle, with all details of that bundle.
func printSiteWithOneBundle(p term.Printer, site status.Site) {
	printSiteHeader(p, site)
	printBundle(p, site.Bundles[0])
	printTrees(p, site)
	printWhereToFindHelp(p, site)
}

// printWhereToFindHelp shows how to look up a problem, with the first problem of the status as the example.
func printWhereToFindHelp(p term.Printer, site status.Site) {
	problems := slices.Clone(site.Problems)
	for _, b := range site.Bundles {
		problems = append(problems, b.Problems...)
	}
	if len(problems) > 0 {
		p.Line("\nFor help with a problem, run `tender explain ", term.Safe(problems[0].Code), "`.")
	}
}

func printSiteHeader(p term.Printer, site status.Site) {
	p.Line("Site ", p.Paint(term.Bold, site.Site), ", daemon ", painted(p, site.Daemon), describeTraffic(site.Traffic))
	for _, c := range site.Channels {
		sequence := "not received yet"
		if c.Sequence > 0 {
			sequence = fmt.Sprintf("sequence %d, last contact %s", c.Sequence, term.Ago(c.LastContact, time.Now()))
		}
		p.Line("Channel ", term.Safe(c.URL), ", ", sequence, describeRing(c.Ring))
	}
	if list := site.KeyList; list != nil && list.Number > 0 {
		p.Line("Key list ", term.Safe(list.URL), fmt.Sprint(", number ", list.Number))
	}
	printSiteProblems(p, site)
	p.Line()
}

func printSiteProblems(p term.Printer, site status.Site) { printProblems(p, "", site.Problems) }

func describeTraffic(t status.Traffic) string {
	if t.Since.IsZero() {
		return ""
	}
	since := t.Since.Local().Format(time.DateOnly)
	return fmt.Sprintf(", %s of traffic since %s", term.Size(t.Sent+t.Received), since)
}

func printBundles(p term.Printer, site status.Site) {
	if len(site.Bundles) == 0 {
		if len(site.Channels) > 0 {
			p.Line("This site has not received any bundles from its channels.")
		} else {
			p.Line("No bundles are configured.")
		}
		return
	}
	now := time.Now()
	printBundleTable(p, site.Bundles, now)
	for _, b := range site.Bundles {
		if b.Progress != nil {
			p.Line("\n", term.Safe(b.Name+": "+describeProgress(*b.Progress)))
		}
		if wait := describeWait(b, now); wait != "" {
			p.Line("\n", term.Safe(b.Name+": "+wait))
		}
		printProblems(p, b.Name+": ", b.Problems)
	}
}

func printBundleTable(p term.Printer, bundles []status.Bundle, now time.Time) {
	titles := []string{"NAME", "STATE", "HEALTH", "RUNNING", "WANTED", "OBJECTS", "CHECKED", "CONTACT"}
	showsCluster := slices.ContainsFunc(bundles, func(b status.Bundle) bool { return b.Cluster != "" })
	if showsCluster {
		titles = append(titles, "CLUSTER")
	}
	var rows [][]term.Cell
	for _, b := range bundles {
		row := []term.Cell{
			plain(b.Name), styled(b.State), styled(b.Health), plain(shortRevision(b.Running)), plain(describeWanted(b)),
			plain(strconv.Itoa(b.Objects)), plain(term.Ago(b.CheckedAt, now)), plain(term.Ago(b.LastContact, now)),
		}
		if showsCluster {
			row = append(row, plain(cmp.Or(b.Cluster, store.OwnCluster)))
		}
		rows = append(rows, row)
	}
	p.Table(titles, rows)
}

// describeWanted returns "-" if the wanted revision is the running one.
func describeWanted(b status.Bundle) string {
	switch {
	case b.Running == nil || b.Wanted == nil || b.Wanted.Digest != b.Running.Digest:
		return shortRevision(b.Wanted)
	case b.Wanted.NewValues:
		return "new values"
	default:
		return "-"
	}
}

func printBundle(p term.Printer, b status.Bundle) {
	now := time.Now()
	printField(p, "Name", plain(b.Name))
	printField(p, "URL", plain(b.URL))
	printField(p, "Cluster", plain(b.Cluster))
	printField(p, "Channel", plain(b.Channel))
	printField(p, "Rollout", plain(describeRollout(b.Rollout)))
	printField(p, "State", styled(b.State))
	if b.Progress != nil {
		printField(p, "Progress", plain(describeProgress(*b.Progress)))
	}
	printField(p, "Schedule", plain(describeWait(b, now)))
	printField(p, "Health", styled(b.Health))
	printField(p, "Checked", plain(term.Ago(b.CheckedAt, now)))
	printField(p, "Objects", plain(strconv.Itoa(b.Objects)))
	printField(p, "Contact", plain(term.Ago(b.LastContact, now)))
	printRevision(p, "Running", b.Running, now)
	if b.Running == nil || (b.Wanted != nil && b.Wanted.Digest != b.Running.Digest) {
		printRevision(p, "Wanted", b.Wanted, now)
	}
	printProblems(p, "", b.Problems)
	printProblems(p, "", b.NotReady)
}

func describeRollout(r *status.Rollout) string {
	if r == nil {
		return ""
	}
	text := fmt.Sprintf("%s at %g%%", cmp.Or(r.Version, shortDigest(r.Digest)), r.Percent)
	switch {
	case r.Halted != "":
		return text + ", halted: " + r.Halted
	case r.Included:
		return text + ", includes this site"
	default:
		return text + ", does not include this site"
	}
}

func describeWait(b status.Bundle, now time.Time) string {
	var parts []string
	if w := b.Waiting; w != nil && w.Until.IsZero() {
		parts = append(parts, "waiting: "+w.Message)
	} else if w != nil {
		parts = append(parts, "waiting until "+term.Ahead(w.Until, now)+": "+w.Message)
	}
	if b.Hold != nil && (b.Waiting == nil || b.Waiting.For != policy.ForHold) {
		hold := "on hold until " + term.Ahead(b.Hold.Until, now) + ": " + b.Hold.Reason
		parts = append(parts, strings.TrimSuffix(hold, ": "))
	}
	return strings.Join(parts, "; ")
}

func printRevision(p term.Printer, title string, r *status.Revision, now time.Time) {
	if r == nil {
		return
	}
	printField(p, title, plain(r.Digest))
	printField(p, "  version", plain(r.Version))
	printField(p, "  source", plain(strings.TrimSpace(r.Source+" "+r.Revision)))
	printField(p, "  signer", plain(r.Signer))
	if !r.AppliedAt.IsZero() {
		printField(p, "  applied", plain(term.Ago(r.AppliedAt, now)))
	}
}

func printProblems(p term.Printer, prefix string, problems []status.Problem) {
	if len(problems) > 0 {
		p.Line()
	}
	for _, problem := range problems {
		text := problem.Message
		if problem.Object != "" {
			text = problem.Object + ": " + text
		}
		p.Line(term.Safe(prefix), p.Paint(term.Yellow, problem.Code), ": ", term.Safe(text))
		if problem.Hint != "" {
			p.Line("  ", p.Paint(term.Dim, "hint: "+problem.Hint))
		}
	}
}

// printTrees prints the objects of each bundle, if the status has them.
func printTrees(p term.Printer, site status.Site) {
	for _, b := range site.Bundles {
		if len(b.Tree) == 0 {
			continue
		}
		var rows [][]term.Cell
		for _, node := range b.Tree {
			rows = appendNode(rows, node, "", "")
		}
		p.Line()
		p.Table([]string{"OBJECTS OF " + b.Name, "HEALTH", "WHY"}, rows)
	}
}

// appendNode starts the node's own row with prefix, and the rows of its children with childPrefix.
func appendNode(rows [][]term.Cell, node status.Node, prefix, childPrefix string) [][]term.Cell {
	rows = append(rows, []term.Cell{plain(prefix + node.Object), styled(node.Health), plain(node.Message)})
	for i, child := range node.Children {
		if i == len(node.Children)-1 {
			rows = appendNode(rows, child, childPrefix+"└─", childPrefix+"  ")
		} else {
			rows = appendNode(rows, child, childPrefix+"├─", childPrefix+"│ ")
		}
	}
	return rows
}
