package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/plan"
	"github.com/tender-edge/tender/internal/render/compare"
)

// maxGroupsShown limits the text and the Markdown. JSON has all groups.
const maxGroupsShown = 20

func printPlan(p term.Printer, result plan.Plan) { printPlanText(p, result, true) }

// printPlanText prints a plan. Without details, it names only the objects that are deleted or blocked.
func printPlanText(p term.Printer, result plan.Plan, hasDetails bool) {
	for i, g := range result.Groups[:min(len(result.Groups), maxGroupsShown)] {
		p.Line(p.Paint(term.Bold, fmt.Sprintf("Group %d: %s", i+1, term.Plural(len(g.Sites), "site"))))
		printPlanField(p, "Sites", listFirstFew(g.Sites))
		printPlanField(p, "Rings", describeRings(g.Rings))
		printPlanField(p, "Download", describeDownload(g))
		if len(g.Sites) > 1 {
			printPlanField(p, "Shown for", g.Example)
		}
		for _, b := range g.Bundles {
			printPlannedBundle(p, b, hasDetails)
		}
		p.Line()
	}
	if more := len(result.Groups) - maxGroupsShown; more > 0 {
		p.Line(describeHiddenGroups(result.Groups[maxGroupsShown:]), " Use -o json to see all groups.\n")
	}
	if hasDetails {
		for _, note := range planNotes(result) {
			p.Line(term.Safe(note))
		}
	}
	for _, move := range result.RingMoves {
		p.Line(term.Safe(describeRingMove(move)))
	}
	printPlanFindings(p, term.Yellow, "warning", result.Warnings)
	printPlanFindings(p, term.Red, "error", result.Failures)
	if len(result.UnknownValues) > 0 {
		p.Line(unknownValuesIntro, term.Safe(strings.Join(result.UnknownValues, ", ")), ". ", unknownValuesHint)
	}
	p.Line(p.Paint(term.Bold, summarizePlan(result)))
}

const (
	unknownValuesIntro = "The sites' own values are not known, so this plan lacks these variables: "
	unknownValuesHint  = "Pass --sites to check them."
)

func printPlanField(p term.Printer, title, value string) {
	if value != "" {
		p.Line(fmt.Sprintf("  %-11s", title+":"), term.Safe(value))
	}
}

var planStyles = map[compare.Action]term.Style{
	compare.Created: term.Green, compare.Deleted: term.Red, compare.Held: term.Yellow,
}

func printPlannedBundle(p term.Printer, b plan.Bundle, hasDetails bool) {
	p.Line("\n  ", p.Paint(term.Bold, describeBundleChange(b)))
	for _, field := range bundleFacts(b) {
		p.Line("    ", field.title, ": ", term.Safe(field.text))
	}
	for _, change := range b.Objects {
		if !hasDetails && !isDrop(change) {
			continue
		}
		p.Line("    ", p.Paint(planStyles[change.Action], describeObjectChange(change)))
		if !hasDetails {
			continue
		}
		for line := range strings.Lines(hunksOf(change)) {
			p.Line("      ", p.Paint(diffStyles[line[0]], strings.TrimSuffix(line, "\n")))
		}
	}
}

func printPlanFindings(p term.Printer, style term.Style, word string, findings []plan.Finding) {
	for _, f := range findings[:min(len(findings), maxFailuresShown)] {
		p.Line(p.Paint(style, word+": "), term.Safe(describeFinding(f)))
		if f.Hint != "" {
			p.Line(p.Paint(term.Dim, "  hint: "), term.Safe(f.Hint))
		}
		if len(f.Sites) > 0 {
			p.Line("  ", term.Plural(len(f.Sites), "site"), ": ", term.Safe(listFirstFew(f.Sites)))
		}
	}
	if more := len(findings) - maxFailuresShown; more > 0 {
		p.Line("Not shown: ", term.Plural(more, "more "+word), ". Use -o json to see all.")
	}
}

func isDrop(change compare.Change) bool {
	return change.Action == compare.Deleted || change.Action == compare.Held
}

// hunksOf returns a diff without the two lines that name the object.
func hunksOf(change compare.Change) string {
	if at := strings.Index(change.Diff, "\n@@"); at >= 0 {
		return change.Diff[at+1:]
	}
	return ""
}

func describeRings(rings []plan.RingCount) string {
	var parts []string
	for _, ring := range rings {
		parts = append(parts, fmt.Sprintf("%s (%d)", ring.Name, ring.Sites))
	}
	return strings.Join(parts, ", ")
}

func describeDownload(g plan.Group) string {
	if g.Download == 0 {
		return "no new revision"
	}
	return term.Size(g.Download) + " for each site"
}

func describeBundleChange(b plan.Bundle) string {
	name := func(r *plan.Revision) string { return cmp.Or(r.Version, shortDigest(r.Digest)) }
	text := b.Name + ": " + string(b.Action)
	switch revision := cmp.Or(b.To, b.From); {
	case revision == nil:
		return text
	case b.From == nil || b.To == nil || b.From.Digest == b.To.Digest:
		return text + " (" + name(revision) + ")"
	case name(b.From) == name(b.To):
		return fmt.Sprintf("%s (%s, %s → %s)", text, name(b.To), shortDigest(b.From.Digest), shortDigest(b.To.Digest))
	default:
		return text + " (" + name(b.From) + " → " + name(b.To) + ")"
	}
}

type bundleFact struct{ title, text string }

func bundleFacts(b plan.Bundle) []bundleFact {
	var restarts []string
	for _, change := range b.Objects {
		if change.Restarts {
			restarts = append(restarts, change.Object)
		}
	}
	objects := countObjects(b.Objects)
	if b.Incomplete {
		objects = "not known"
	}
	return slices.DeleteFunc([]bundleFact{
		{"Note", b.Message},
		{"Changed values", strings.Join(b.Values, ", ")},
		{"Changed settings", strings.Join(b.Settings, ", ")},
		{"Objects", cmp.Or(objects, "no change")},
		{"Restarts", strings.Join(restarts, ", ")},
	}, func(f bundleFact) bool { return f.text == "" })
}

// objectWord returns the word for an action. A delete is in capitals, so that it stands out without colour too.
func objectWord(action compare.Action) string {
	if action == compare.Deleted {
		return "DELETED"
	}
	return actionWord(string(action))
}

func countObjects(changes []compare.Change) string {
	counts := map[compare.Action]int{}
	for _, change := range changes {
		counts[change.Action]++
	}
	var parts []string
	for _, action := range []compare.Action{
		compare.Created, compare.Updated, compare.Moved,
		compare.Deleted, compare.Held, compare.Released, compare.Skipped,
	} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprint(counts[action], " ", objectWord(action)))
		}
	}
	return strings.Join(parts, ", ")
}

func describeObjectChange(change compare.Change) string {
	text := objectWord(change.Action) + " " + change.Object
	if change.Message != "" {
		text += " (" + change.Message + ")"
	}
	return text
}

func describeFinding(f plan.Finding) string {
	parts := []string{f.Bundle, f.Code, f.Object, f.Message}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return strings.Join(parts, ": ")
}

func describeRingMove(move plan.RingMove) string {
	return fmt.Sprintf("%s would move from the ring %s to the ring %s: %s",
		term.Plural(len(move.Sites), "site"), move.From, move.To, listFirstFew(move.Sites))
}

func planNotes(result plan.Plan) []string {
	notes := slices.Clone(result.Notes)
	for _, change := range result.ValueChanges {
		notes = append(notes, describeValueChange(change))
	}
	return append(notes, describeSettingChanges(result.SettingChanges)...)
}

// sitesThatDelete counts the sites of the groups in which an object is deleted.
func sitesThatDelete(groups []plan.Group) (sites int) {
	deletes := func(b plan.Bundle) bool {
		return (b.Action == plan.Removed && b.Incomplete) ||
			slices.ContainsFunc(b.Objects, func(c compare.Change) bool { return c.Action == compare.Deleted })
	}
	for _, g := range groups {
		if slices.ContainsFunc(g.Bundles, deletes) {
			sites += len(g.Sites)
		}
	}
	return sites
}

func describeHiddenGroups(groups []plan.Group) string {
	text := "Not shown: " + term.Plural(len(groups), "more group")
	if sites := sitesThatDelete(groups); sites > 0 {
		text += ", with deletes at " + term.Plural(sites, "site")
	}
	return text + "."
}

// summarizePlan has no text from the user.
func summarizePlan(result plan.Plan) string {
	changed := 0
	for _, g := range result.Groups {
		changed += len(g.Sites)
	}
	text := fmt.Sprintf("%d of %s would change.", changed, term.Plural(result.Sites, "site"))
	if !result.Changed {
		text = "No change at " + term.Plural(result.Sites, "site") + "."
	}
	if result.Sequence == 0 {
		text += " There is no published channel to compare with."
	} else if result.RingsChanged {
		text += " The rings would change."
	}
	if result.Sequence > 0 && len(result.SettingChanges) > 0 {
		text += " The channel's settings or recipients would change, at all sites at once."
	}
	if sites := sitesThatDelete(result.Groups); sites > 0 {
		text += " Objects would be DELETED at " + term.Plural(sites, "site") + "."
	}
	refusing := map[string]bool{}
	for _, f := range result.Failures {
		for _, site := range f.Sites {
			refusing[site] = true
		}
	}
	if len(refusing) > 0 {
		text += " The plan fails for " + term.Plural(len(refusing), "site") + "."
	} else if len(result.Failures) > 0 {
		text += " The plan fails."
	}
	return text
}
