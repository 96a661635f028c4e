// Package overview reads the reports of many sites, and evaluates them: each
// by itself, together for `tender fleet`, and for the next step of a rollout.
//
// A report is untrusted input. Even with a valid signature, its text must be escaped before it is shown.
package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// Site is a site's last reported status, and the evaluation of that report.
// If the report is not trusted, the status has only the site's name.
//
// `tender fleet -o json` prints this type. newSite copies the fields of report.Report into it.
type Site struct {
	status.Site
	ReportedAt time.Time `json:"reportedAt,omitzero"`
	Silent     bool      `json:"silent"`
	// Verified says that the site's enrolled key has signed the report, and that no later report has been seen.
	Verified  bool      `json:"verified"`
	Condition Condition `json:"condition"`
	Reason    string    `json:"reason,omitempty"`
	// Tender is the version of tender that the site runs.
	Tender string `json:"tender,omitempty"`
	// Key is the fingerprint of the key that has signed the report.
	Key string `json:"key,omitempty"`
	// Facts are those of the last report, even if the site is silent.
	Facts report.Facts `json:"facts,omitzero"`
	// Faults say why the site is Failing. In any other condition there are none.
	Faults []Fault `json:"-"`
	// Recipient is the age public key of the site's machine.
	Recipient string `json:"recipient,omitempty"`
	// SharesKeyWith is another site that is enrolled with the same key, as a clone of a disk may be.
	SharesKeyWith string `json:"-"`
	// Report is nil, except for the site in Evaluator.KeepsReportOf.
	Report *report.Report `json:"-"`

	age time.Duration
	// isUnknown says that the name is neither listed nor enrolled. Anyone who can push may have made it up.
	isUnknown bool
}

// newSite is the one place that copies a report's fields. Its result is used only if the report passes every check.
func newSite(r report.Report) *Site {
	return &Site{Site: r.Status, ReportedAt: r.ReportedAt, Tender: r.Tender, Facts: r.Facts, Recipient: r.Recipient}
}

// clone returns a copy that a Filter may change.
func (s *Site) clone() *Site {
	copied := *s
	copied.Bundles = slices.Clone(s.Bundles)
	return &copied
}

// placeholder returns a site that has no usable report.
func placeholder(name string, condition Condition, reason string) *Site {
	empty := status.Site{
		Site:     name,
		Problems: []status.Problem{},
		Channels: []status.Channel{},
		Bundles:  []status.Bundle{},
	}
	return &Site{Site: empty, Silent: true, Condition: condition, Reason: reason}
}

// Name returns the site's name.
func (s *Site) Name() string { return s.Site.Site }

// DisplayState returns a bundle's state and health for display. Both are unknown at a silent site.
func (s *Site) DisplayState(b status.Bundle) (state, health string) {
	if s.Silent {
		return silentState, string(apply.Unknown)
	}
	return string(b.State), string(b.Health)
}

// silentState is shown as the state of each bundle of a silent site.
const silentState = "Silent"

// Channel returns what the site has reported of a channel, or nil if the site does not follow it.
func (s *Site) Channel(url string) *status.Channel {
	if i := slices.IndexFunc(s.Channels, func(c status.Channel) bool { return c.URL == url }); i >= 0 {
		return &s.Channels[i]
	}
	return nil
}

// sequence returns the sequence of a channel that the site has, and whether the site follows the channel.
func (s *Site) sequence(url string) (uint64, bool) {
	if c := s.Channel(url); c != nil {
		return c.Sequence, true
	}
	return 0, false
}

// Follows reports whether the site has reported that it follows a channel.
func (s *Site) Follows(url string) bool { return s.Channel(url) != nil }

// ring returns what the site has reported of a channel's rings, or nil.
func (s *Site) ring(url string) *status.Ring {
	if c := s.Channel(url); c != nil {
		return c.Ring
	}
	return nil
}

// bundle returns the bundle that a channel gives to the site under a name, or nil.
func (s *Site) bundle(url, name string) *status.Bundle {
	for i := range s.Bundles {
		if b := &s.Bundles[i]; b.Name == name && b.Channel == url && b.State != policy.Orphaned {
			return b
		}
	}
	return nil
}

// Runs reports whether the site last reported a revision of a channel's bundle as running.
func (s *Site) Runs(url, name, digest string) bool {
	b := s.bundle(url, name)
	return b != nil && b.Running != nil && b.Running.Digest == digest
}

// Version returns a revision's version, or the start of its digest if it has none.
func Version(r *status.Revision) string {
	if r == nil {
		return ""
	}
	return cmp.Or(r.Version, fmt.Sprintf("%.12s", strings.TrimPrefix(r.Digest, "sha256:")))
}
