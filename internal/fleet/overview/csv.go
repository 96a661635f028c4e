package overview

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/status"
)

// formula matches the places where a spreadsheet would start a formula: at the
// start of a cell, or after a semicolon, which separates cells in many locales.
var formula = regexp.MustCompile(`(^|;)([\s\pZ"]*[-=+@＝＋－＠])`)

var csvHeader = []string{
	"site", "condition", "verified", "reportedAt", "bundle", "version", "digest", "state", "health", "wanted", "reason",
}

// WriteCSV writes a row for each bundle of each site, and one row for a site that has no bundle.
// After GroupBy, it writes a row for each group instead.
func (v View) WriteCSV(out io.Writer) error {
	w := csv.NewWriter(out)
	if len(v.groupedBy) > 0 {
		return w.WriteAll(v.groupRows())
	}
	_ = w.Write(slices.Concat(csvHeader, FactNames(Facts))) // w.Error reports any failed write.
	for _, s := range v.Sites {
		bundles := s.Bundles
		if len(bundles) == 0 {
			bundles = make([]status.Bundle, 1)
		}
		for _, b := range bundles {
			_ = w.Write(csvRow(s, b))
		}
	}
	w.Flush()
	return w.Error()
}

// csvRow returns the cells in the order of csvHeader, and then the facts.
func csvRow(s *Site, b status.Bundle) []string {
	var reportedAt, digest string
	if !s.ReportedAt.IsZero() {
		reportedAt = s.ReportedAt.UTC().Format(time.RFC3339)
	}
	if b.Running != nil {
		digest = b.Running.Digest
	}
	state, health := s.DisplayState(b)
	row := []string{
		s.Name(), string(s.Condition), strconv.FormatBool(s.Verified), reportedAt,
		b.Name, Version(b.Running), digest, state, health, Version(b.Wanted), s.Reason,
	}
	for i, cell := range row {
		row[i] = csvText(cell)
	}
	for _, fact := range Facts {
		if fact.number == nil {
			row = append(row, csvText(fact.text(s)))
		} else if n := fact.number(s); n != nil {
			row = append(row, strconv.FormatInt(*n, 10)) // A negative number is no formula.
		} else {
			row = append(row, "")
		}
	}
	return row
}

func csvText(text string) string { return formula.ReplaceAllString(term.Safe(text), "$1'$2") }

func (v View) groupRows() [][]string {
	header := append(FactNames(v.groupedBy), "sites")
	for _, condition := range Conditions {
		header = append(header, string(condition))
	}
	rows := [][]string{header}
	for _, g := range v.Groups {
		var row []string
		for _, fact := range v.groupedBy {
			row = append(row, csvText(g.Facts[fact.Name]))
		}
		row = append(row, strconv.Itoa(g.Sites))
		for _, condition := range Conditions {
			row = append(row, strconv.Itoa(g.Conditions[condition]))
		}
		rows = append(rows, row)
	}
	return rows
}
