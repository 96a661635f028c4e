package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/status"
)

// styles has the colour of each state, health, outcome, action and condition.
var styles = wordStyles(map[term.Style][]string{
	term.Green: {"running", "Synced", "Healthy", "Succeeded", "ok", "advanced", "done", "taken", "Done"},
	term.Yellow: {
		"Pending", "Syncing", "Progressing", "Orphaned", "Interrupted", "Waiting", "DryRun", "Stalled",
		"Running", "Deferred", "Outdated", "Expired",
		"blocked", "drifted", "deleting", "busy", "warning", "waiting", "unenrolled", "absent",
	},
	term.Red: {
		"stopped", "RolledBack", "Refused", "Failed", "Degraded", "Silent",
		"failed", "failing", "silent", "never-seen", "forged", "replayed", "unreadable", "halted",
	},
	term.Dim: {"Unknown", "skipped", "unchanged"},
})

func wordStyles(wordsByStyle map[term.Style][]string) map[string]term.Style {
	byWord := map[string]term.Style{}
	for style, words := range wordsByStyle {
		for _, word := range words {
			byWord[word] = style
		}
	}
	return byWord
}

// styled returns a table cell with the word's colour.
func styled[S ~string](word S) term.Cell {
	return term.Cell{Text: string(word), Style: styles[string(word)]}
}

// painted returns the word in its colour.
func painted[S ~string](p term.Printer, word S) string {
	return p.Paint(styles[string(word)], string(word))
}

// actionWord returns the word that text output has for an action. JSON calls a blocked delete "held",
// which a reader would take for the effect of `tender hold`.
func actionWord(action string) string {
	if action == string(apply.Held) {
		return "blocked"
	}
	return action
}

func plain(text string) term.Cell { return term.Cell{Text: text} }

func orDash(text string) term.Cell { return plain(cmp.Or(text, "-")) }

// printField prints a "Title: value" line, unless the value is empty.
func printField(p term.Printer, title string, value term.Cell) {
	if value.Text != "" {
		p.Line(fmt.Sprintf("%-11s", title+":"), p.Paint(value.Style, value.Text))
	}
}

// maxNamesShown is how many names firstFew keeps.
const maxNamesShown = 5

// firstFew returns the start of a list, and a suffix such as ", and 3 more" if the list is longer.
func firstFew(names []string) (shown []string, more string) {
	if len(names) <= maxNamesShown {
		return names, ""
	}
	return names[:maxNamesShown], fmt.Sprintf(", and %d more", len(names)-maxNamesShown)
}

func listFirstFew(names []string) string {
	shown, more := firstFew(names)
	return strings.Join(shown, ", ") + more
}

func shortRevision(r *status.Revision) string {
	if r == nil {
		return "-"
	}
	return cmp.Or(r.Version, shortDigest(r.Digest))
}

func shortDigest(digest string) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(digest, "sha256:"))
}

// shortName shortens the digest in a name such as registry/app@sha256:....
func shortName(name string) string {
	if repository, digest, isPinned := strings.Cut(name, "@"); isPinned {
		return repository + "@" + shortDigest(digest)
	}
	return name
}
