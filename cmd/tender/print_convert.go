package main

import (
	"fmt"
	"path/filepath"
	"strings"

	conversion "github.com/tender-edge/tender/cmd/tender/internal/migration/output"
	"github.com/tender-edge/tender/internal/base/term"
)

// maxNotesShown limits the notes of each cause. The README and JSON have all of them.
const maxNotesShown = 3

func printConversion(p term.Printer, r conversion.Report) {
	printCauses(p, r.Causes)
	for _, count := range r.Kinds {
		p.Line(fmt.Sprintf("Converted %d of %s.", count.Converted, term.Plural(count.Found, term.Safe(count.Kind))))
	}
	p.Line("Wrote ", term.Plural(len(r.Bundles), "bundle"), " to ", term.Safe(r.Dir), ".")
	if names := r.DryRuns(); names != nil {
		p.Line("These bundles are dry runs until you have reviewed them: ", term.List(names, maxNotesShown), ".")
	}
	p.Line("The next steps are in ", term.Safe(filepath.Join(r.Dir, "README.md")), ".")
}

func printCauses(p term.Printer, groups []conversion.Group) {
	for _, g := range groups {
		p.Line(p.Paint(term.Yellow, fmt.Sprintf("%s (%d): ", g.Code, len(g.Notes))), term.Safe(g.Summary))
		for _, n := range g.Notes[:min(len(g.Notes), maxNotesShown)] {
			p.Line("  ", term.Safe(strings.TrimSuffix(n.Object+": "+n.Detail, ": ")))
		}
		if more := len(g.Notes) - maxNotesShown; more > 0 {
			p.Line(fmt.Sprintf("  and %d more", more))
		}
		p.Line(p.Paint(term.Dim, "  next step: "), term.Safe(g.NextStep), "\n")
	}
}
