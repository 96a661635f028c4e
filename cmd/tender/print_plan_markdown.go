package main

import (
	"fmt"
	"strings"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/plan"
)

// maxCommentBytes leaves some room below the 65,536 characters that GitHub allows in a comment.
const maxCommentBytes = 60_000

// printPlanMarkdown prints a plan for a pull request comment. All text that comes from a file, a bundle or a report is
// inside a code span or a code block, where it cannot become a link, HTML or a mention.
func printPlanMarkdown(p term.Printer, result plan.Plan) {
	// The diffs get the room that the rest leaves.
	rest := &comment{}
	rest.addPlan(result)
	c := &comment{diffBytes: maxCommentBytes - rest.text.Len()}
	c.addPlan(result)
	if c.isCut {
		c.text.WriteString("\nThis comment leaves out a part of the plan. Use `-o json` to see all of it.\n")
	}
	p.Line(strings.TrimSuffix(c.text.String(), "\n"))
}

// comment is Markdown of a limited size.
type comment struct {
	text strings.Builder
	// diffBytes is the room that is left for diffs.
	diffBytes     int
	isFull, isCut bool
}

func (c *comment) line(parts ...string) {
	line := strings.Join(parts, "") + "\n"
	if c.isFull = c.isFull || c.text.Len()+len(line) > maxCommentBytes; c.isFull {
		c.isCut = true
		return
	}
	c.text.WriteString(line)
}

func (c *comment) addPlan(result plan.Plan) {
	c.line("### Plan for ", term.CodeSpan(result.URL), "\n")
	c.line("**", summarizePlan(result), "**")
	if len(result.UnknownValues) > 0 {
		c.line("\n", unknownValuesIntro, term.CodeSpan(strings.Join(result.UnknownValues, ", ")), ". ",
			unknownValuesHint)
	}
	for _, move := range result.RingMoves {
		c.line("\n", term.CodeSpan(describeRingMove(move)))
	}
	c.addFindings("Errors", result.Failures)
	c.addFindings("Warnings", result.Warnings)
	for i, g := range result.Groups[:min(len(result.Groups), maxGroupsShown)] {
		c.addGroup(i+1, g)
	}
	if len(result.Groups) > maxGroupsShown {
		c.line("\n", describeHiddenGroups(result.Groups[maxGroupsShown:]))
		c.isCut = true
	}
	if notes := planNotes(result); len(notes) > 0 {
		c.line("\n#### Notes\n\n", term.CodeBlock("text", notes))
	}
}

func (c *comment) addFindings(title string, findings []plan.Finding) {
	if len(findings) == 0 {
		return
	}
	c.line("\n#### ", title, "\n")
	for _, f := range findings[:min(len(findings), maxFailuresShown)] {
		c.line("- ", term.CodeSpan(describeFinding(f)))
		if f.Hint != "" {
			c.line("  - Hint: ", term.CodeSpan(f.Hint))
		}
		if len(f.Sites) > 0 {
			c.line("  - ", term.Plural(len(f.Sites), "site"), ": ", term.CodeSpan(listFirstFew(f.Sites)))
		}
	}
	c.isCut = c.isCut || len(findings) > maxFailuresShown
}

func (c *comment) addGroup(number int, g plan.Group) {
	c.line(fmt.Sprintf("\n#### Group %d: %s\n", number, term.Plural(len(g.Sites), "site")))
	c.line("- Sites: ", term.CodeSpan(listFirstFew(g.Sites)))
	if len(g.Rings) > 0 {
		c.line("- Rings: ", term.CodeSpan(describeRings(g.Rings)))
	}
	c.line("- Download: ", describeDownload(g))
	var diff []string
	for _, b := range g.Bundles {
		c.line("- ", term.CodeSpan(describeBundleChange(b)))
		for _, fact := range bundleFacts(b) {
			c.line("  - ", fact.title, ": ", term.CodeSpan(fact.text))
		}
		for _, change := range b.Objects {
			if isDrop(change) {
				c.line("  - **", objectWord(change.Action), "** ",
					term.CodeSpan(strings.TrimPrefix(describeObjectChange(change), objectWord(change.Action)+" ")))
			}
			diff = append(diff, "# "+b.Name+": "+describeObjectChange(change))
			for line := range strings.Lines(hunksOf(change)) {
				diff = append(diff, strings.TrimSuffix(line, "\n"))
			}
		}
	}
	if diff != nil {
		c.addDiff(g.Example, diff)
	}
}

// addDiff adds as many of the lines as there is room for.
func (c *comment) addDiff(site string, lines []string) {
	const markupBytes = 400
	c.diffBytes -= markupBytes
	fitting := 0
	for fitting < len(lines) && len(term.Safe(lines[fitting])) < c.diffBytes {
		c.diffBytes -= len(term.Safe(lines[fitting])) + 1
		fitting++
	}
	c.isCut = c.isCut || fitting < len(lines)
	if fitting == 0 {
		return
	}
	shown := lines[:fitting:fitting]
	if fitting < len(lines) {
		shown = append(shown, "# "+term.Plural(len(lines)-fitting, "more line")+" not shown")
	}
	c.line("\n<details><summary>Diff</summary>\n\nFor the site ", term.CodeSpan(site), ":\n\n",
		term.CodeBlock("diff", shown), "\n\n</details>")
}
