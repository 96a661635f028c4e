package overview

import (
	"encoding/csv"
	"io"
	"regexp"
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
func (v View) WriteCSV(out io.Writer) error {
	w := csv.NewWriter(out)
	_ = w.Write(csvHeader) // w.Error reports any failed write.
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

// csvRow returns the cells in the order of csvHeader.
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
		row[i] = formula.ReplaceAllString(term.Safe(cell), "$1'$2")
	}
	return row
}
