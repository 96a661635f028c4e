package overview

import (
	"cmp"
	"crypto"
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
func (e Evaluator) Site(name string, envelope []byte) *Site { return e.judge(e.open(name, envelope)) }

func (e Evaluator) judge(o opened) *Site {
	s := e.evaluate(o)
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

// opened is the part of a report's evaluation that depends on neither the time nor the enrolled keys.
type opened struct {
	site *Site
	// key has signed the report. If it is nil, site is a placeholder that says what is wrong.
	key      crypto.PublicKey
	sequence uint64
	interval float64
}

func (e Evaluator) open(name string, envelope []byte) opened {
	signed, err := report.Open(envelope)
	if err != nil {
		return opened{site: placeholder(name, Unreadable, err.Error())}
	}
	// A key that does not parse gives no keys, so the report counts as forged.
	own, _ := keys.ParsePublic("", []byte(signed.Key))
	switch {
	case len(own) != 1 || !signed.SignedBy(own[0]):
		return opened{site: placeholder(name, Forged, "the site's report was changed after it was signed")}
	case report.Tag(signed.Status.Site) != report.Tag(name) || !config.IsSiteName(signed.Status.Site):
		const reason = "the report under this site's name belongs to another site, %.80q"
		return opened{site: placeholder(name, Replayed, fmt.Sprintf(reason, signed.Status.Site))}
	}
	s := newSite(signed.Report)
	if s.Name() == e.KeepsReportOf {
		s.Report = &signed.Report
	}
	s.Key, _ = cosign.Fingerprint(own[0]) // A key that has verified a signature always has a fingerprint.
	return opened{site: s, key: own[0], sequence: signed.Sequence, interval: signed.Interval}
}

func (e Evaluator) evaluate(o opened) *Site {
	s := o.site.clone()
	if o.key == nil {
		return s
	}
	if e.Keyring != nil {
		if condition, reason := e.Keyring.verify(s.Name(), s.Key, o.key, o.sequence); condition != OK {
			refused := placeholder(s.Name(), condition, reason)
			refused.Key = s.Key
			return refused
		}
		s.SharesKeyWith = e.Keyring.otherSiteWith(s.Key, s.Name())
	}
	s.Verified = e.Keyring != nil
	e.setCondition(s, o.interval)
	return s
}

func (e Evaluator) setCondition(s *Site, intervalSeconds float64) {
	interval := time.Duration(min(intervalSeconds, maxInterval.Seconds()) * float64(time.Second))
	s.age = e.Now.Sub(s.ReportedAt)
	s.Faults = nil
	switch {
	case s.age < -maxClockSkew:
		s.Condition = Silent
		s.Reason = "the site's report is dated in the future (" + s.ReportedAt.Format(time.RFC3339) +
			"), so its age is unknown"
	case s.age > cmp.Or(e.SilentAfter, 2*interval+reportGrace):
		s.Condition = Silent
		s.Reason = "the site last reported " + term.Ago(s.ReportedAt, e.Now)
	default:
		s.assess()
	}
	s.Silent = s.Condition == Silent
}
