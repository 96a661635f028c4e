package dispatch

import (
	"fmt"
	"slices"

	"filippo.io/age"

	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/report"
)

// Details is all that headquarters knows of one site. Its JSON names are a promise to users.
type Details struct {
	*overview.Site
	History        []report.Run            `json:"history"`
	Failures       []report.Failure        `json:"failures"`
	BlockedDeletes []report.BlockedDeletes `json:"blockedDeletes,omitempty"`
	// Evidence says whether Failures could be read.
	Evidence EvidenceState `json:"evidence"`
	// Archive is the support archive that the site offers, without its data.
	Archive *report.Archive `json:"archive,omitempty"`
}

// EvidenceState says whether a report has evidence. Its values are a promise to users.
type EvidenceState string

// The states of the evidence.
const (
	NoEvidence   EvidenceState = "none"
	NoRecipients EvidenceState = "no-recipients"
	Encrypted    EvidenceState = "encrypted"
	Decrypted    EvidenceState = "decrypted"
)

// Details describes a site whose report has been kept. The error says why the identities, which may be nil,
// cannot open the evidence. The rest of the details are there all the same.
func (f Fleet) Details(site *overview.Site, identities []age.Identity) (Details, error) {
	attachments := site.Report.Attachments
	d := Details{
		Site: site, History: append([]report.Run{}, attachments.History...), Failures: []report.Failure{},
		BlockedDeletes: attachments.BlockedDeletes, Evidence: NoEvidence,
	}
	if len(f.Document.Operations.Recipients) == 0 {
		d.Evidence = NoRecipients
	}
	for _, archive := range attachments.Archives {
		if archive.Channel == f.Document.Address {
			archive.Data = nil
			d.Archive = &archive
		}
	}
	// Only one item is opened, since a site could send many.
	isOurs := func(e report.SealedEvidence) bool { return e.Channel == f.Document.Address }
	i := slices.IndexFunc(attachments.Evidence, isOurs)
	if i >= 0 {
		d.Evidence = Encrypted
	}
	if i < 0 || len(identities) == 0 {
		return d, nil
	}
	failures, err := attachments.Evidence[i].Open(identities)
	if err != nil {
		return d, fmt.Errorf("cannot read the evidence: %w", err)
	}
	d.Failures = append(d.Failures, failures...)
	d.Evidence = Decrypted
	return d, nil
}
