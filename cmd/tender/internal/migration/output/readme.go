package output

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/term"
)

// parts are the fixed parts of the README. They are not named *.md, since their paths are those of the written folder.
//
//go:embed readme/*.txt
var parts embed.FS

func part(name string) string {
	text, _ := parts.ReadFile("readme/" + name + ".txt") // the file is embedded
	return string(text)
}

func readme(r Report) []byte {
	hasKind := func(kinds ...string) bool {
		return slices.ContainsFunc(r.Kinds, func(c Count) bool { return slices.Contains(kinds, c.Kind) })
	}
	var stop, remove string
	if hasKind("Kustomization", "HelmRelease") {
		stop = part("stop-flux")
		remove = part("remove-flux")
	}
	if hasKind("Application", "ApplicationSet") {
		stop += part("stop-argo-cd")
		remove += part("remove-argo-cd")
	}
	registry := ""
	if r.Channel == "" {
		registry = part("no-registry")
	}
	fill := strings.NewReplacer("@RESULT@\n", result(r), "@NOTES@\n", notes(r.Causes),
		"@REGISTRY@\n", registry, "@STOP@\n", stop, "@REMOVE@\n", remove)
	return []byte(fill.Replace(part("main")))
}

func result(r Report) string {
	var text strings.Builder
	for _, count := range r.Kinds {
		fmt.Fprintf(&text, "- %s: %d of %d converted.\n", term.CodeSpan(count.Kind), count.Converted, count.Found)
	}
	var left []string
	for _, app := range r.Apps {
		if !app.IsConverted {
			left = append(left, app.Object)
		}
	}
	text.WriteString(listed("These apps were not converted. Nothing updates them after the move:", left))
	text.WriteString(listed("These bundles have `dryRun` in `channel.yaml`. They apply nothing, and the bundles "+
		"that depend on them wait.\nRemove that line when the preview shows only changes that you expect:",
		r.DryRuns()))
	return text.String()
}

func listed(heading string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	text := "\n" + heading + "\n\n"
	for _, name := range names {
		text += "- " + term.CodeSpan(name) + "\n"
	}
	return text
}

func notes(groups []Group) string {
	if len(groups) == 0 {
		return "\nEverything was carried over.\n"
	}
	var text strings.Builder
	for _, g := range groups {
		fmt.Fprintf(&text, "\n### %s\n\n%s\n\n**Next step:** %s\n\n", g.Code, g.Summary, g.NextStep)
		for _, n := range g.Notes {
			text.WriteString("- " + term.CodeSpan(n.Object))
			if n.Detail != "" {
				text.WriteString(": " + term.CodeSpan(n.Detail))
			}
			text.WriteString("\n")
		}
	}
	return text.String()
}
