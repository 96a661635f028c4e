package overview

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/internal/trust/keys"
)

const (
	// maxClockSkew is how far in the future a report may be dated.
	maxClockSkew = 15 * time.Minute
	// reportGrace is added to the time for which a report counts as current.
	reportGrace = 10 * time.Second
	// maxInterval keeps a site from declaring an interval so long that it never counts as silent.
	maxInterval = 30 * 24 * time.Hour
)

// Evaluator verifies a report, and turns it into a Site.
type Evaluator struct {
	Now time.Time
	// SilentAfter defaults to twice each site's own interval.
	SilentAfter time.Duration
	// Keyring is nil when no key is enrolled.
	Keyring *Keyring
	// KeepsReportOf names the site whose whole report is kept. Those of a whole fleet would take too much memory.
	KeepsReportOf string
}

// Site evaluates the envelope that was found under a site's name.
func (e Evaluator) Site(name string, envelope []byte) *Site {
	s := e.evaluate(name, envelope)
	// Anyone who can push can create a tag. Such a tag must not look like a fault at a real site.
	enrolled, _ := e.Keyring.knows(s.Name())
	if e.Keyring.isExclusive() && !enrolled {
		s.Condition = Unenrolled
	}
	return s
}

// absent evaluates a site that has no report.
func (e Evaluator) absent(name string) *Site {
	if _, seen := e.Keyring.knows(name); seen {
		return placeholder(name, Replayed, e.Keyring.deletedReason())
	}
	return placeholder(name, NeverSeen, "the site has never sent a report")
}

func (e Evaluator) evaluate(name string, envelope []byte) *Site {
	signed, err := report.Open(envelope)
	if err != nil {
		return placeholder(name, Unreadable, err.Error())
	}
	// A key that does not parse gives no keys, so the report counts as forged.
	own, _ := keys.ParsePublic("", []byte(signed.Key))
	switch {
	case len(own) != 1 || !signed.SignedBy(own[0]):
		return placeholder(name, Forged, "the site's report was changed after it was signed")
	case report.Tag(signed.Status.Site) != report.Tag(name) || !config.IsSiteName(signed.Status.Site):
		const reason = "the report under this site's name belongs to another site, %.80q"
		return placeholder(name, Replayed, fmt.Sprintf(reason, signed.Status.Site))
	}
	s := &Site{Site: signed.Status, ReportedAt: signed.ReportedAt, Tender: signed.Tender}
	s.Key, _ = cosign.Fingerprint(own[0]) // A key that has verified a signature always has a fingerprint.
	if e.Keyring != nil {
		if condition, reason := e.Keyring.verify(s.Name(), s.Key, own[0], signed.Sequence); condition != OK {
			refused := placeholder(s.Name(), condition, reason)
			refused.Key = s.Key
			return refused
		}
		s.Verified = true
		s.SharesKeyWith = e.Keyring.otherSiteWith(s.Key, s.Name())
	}
	s.Recipient = signed.Recipient
	if s.Name() == e.KeepsReportOf {
		s.Report = &signed.Report
	}
	e.setCondition(s, signed.Interval)
	return s
}

func (e Evaluator) setCondition(s *Site, intervalSeconds float64) {
	interval := time.Duration(min(intervalSeconds, maxInterval.Seconds()) * float64(time.Second))
	s.age = e.Now.Sub(s.ReportedAt)
	switch {
	case s.age < -maxClockSkew:
		s.Condition = Silent
		s.Reason = "the site's report is dated in the future (" + s.ReportedAt.Format(time.RFC3339) +
			"), so its age is unknown"
	case s.age > cmp.Or(e.SilentAfter, 2*interval+reportGrace):
		s.Condition = Silent
		s.Reason = "the site last reported " + term.Ago(s.ReportedAt, e.Now)
	default:
		s.Condition, s.Reason = conditionOf(s.Site, s.age)
	}
	s.Silent = s.Condition == Silent
}
