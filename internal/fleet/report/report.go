// Package report is the signed status that a site sends to its fleet's owner.
//
// # Adding a field
//
// A report holds the site's status, so first decide whether `tender status -o json` should have the field too.
//
//   - If so, add it to status.Site or status.Bundle, fill it in from status.Reader, and describe it in
//     docs/reference/status.md. It then appears in the report and in `tender fleet -o json`.
//     To keep it out of reports, clear it in trim.
//   - If not, add it to Report, set it in New, and describe it under "Signed documents" in docs/reference/formats.md.
//     For `tender fleet -o json` to show it, add it to Site and to newSite in ../overview/site.go,
//     and describe it under "The fleet view" in docs/reference/reports.md.
//
// Neither way adds it to the fleet's table, page or CSV. The reports of older sites lack the field, so its zero value
// must be safe to read.
//
// A site sends a report whenever Report.Sum changes. So clear a field that changes by itself, such as a time or a
// counter, in status.Timeless or in Sum. Last, test the field beside the code that sets it, and run `make docs`.
package report

import (
	"crypto"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/trust/keys"
)

const (
	// format changes only if old readers would misread a report. A new field does not change it.
	format = 1

	maxProblems   = 3
	maxTextLength = 400
	// unreachableGrace keeps a link that drops every few minutes from causing a report each time.
	unreachableGrace = time.Hour
)

// Report is the payload of a site's report. Readers ignore the fields that they do not know.
type Report struct {
	Format int `json:"format"`
	// Sequence rises with each report.
	Sequence   uint64    `json:"sequence"`
	ReportedAt time.Time `json:"reportedAt"`
	// Interval is the number of seconds after which the site reports again, even if nothing has changed.
	Interval float64 `json:"interval"`
	// Tender is the version of tender that the site runs.
	Tender string `json:"tender"`
	// Key is the site's public key, as PEM.
	Key    string      `json:"key"`
	Status status.Site `json:"status"`
	Facts  Facts       `json:"facts,omitzero"`
	// Recipient is the public half of the machine's age key, for which `tender site encrypt` encrypts.
	Recipient string `json:"recipient,omitempty"`
	Attachments
}

// New returns a report of a status. The caller sets Sequence and ReportedAt.
func New(site status.Site, interval time.Duration, version string, key crypto.PublicKey) Report {
	return Report{
		Format:   format,
		Interval: interval.Seconds(),
		Tender:   version,
		Key:      string(keys.EncodePublic(key)),
		Status:   trim(site),
	}
}

// trim returns a copy of a status without the details that a report leaves out.
func trim(site status.Site) status.Site {
	site.Problems = trimProblems(site.Problems)
	site.Bundles = slices.Clone(site.Bundles)
	for i := range site.Bundles {
		b := &site.Bundles[i]
		b.Problems = trimProblems(b.Problems)
		b.NotReady = nil
		b.Progress = nil
	}
	return site
}

// trimProblems keeps the first few problems, and one of each further code, so that the site's verdict stays the same.
func trimProblems(problems []status.Problem) []status.Problem {
	kept := []status.Problem{}
	for _, p := range problems {
		hasCode := slices.ContainsFunc(kept, func(k status.Problem) bool { return k.Code == p.Code })
		if isTransient(p) || (len(kept) >= maxProblems && hasCode) {
			continue
		}
		p.Message = fmt.Sprintf("%.*s", maxTextLength, p.Message)
		p.Hint = fmt.Sprintf("%.*s", maxTextLength, p.Hint)
		kept = append(kept, p)
	}
	return kept
}

// isTransient reports whether a problem is likely to be over by the time that the report is read.
func isTransient(p status.Problem) bool {
	switch p.Code {
	case problem.ReportFailed, problem.ConfigChanged:
		return true
	case problem.SourceUnreachable:
		return time.Since(p.Since).Abs() < unreachableGrace
	default:
		return false
	}
}
