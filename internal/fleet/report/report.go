// Package report is the signed status that a site sends to its fleet's owner.
package report

import (
	"crypto"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/internal/trust/keys"
)

const (
	// MediaType is that of the envelope's payload.
	MediaType = "application/vnd.tender.report+json"
	format    = 1

	mostProblems = 3
	longestText  = 400
	// linkGrace keeps a link that drops every few minutes from making news each time.
	linkGrace = time.Hour
)

// Report is one of a site's. Readers pass over fields that they do not know.
type Report struct {
	Format int `json:"format"`
	// Sequence rises with each.
	Sequence   uint64    `json:"sequence"`
	ReportedAt time.Time `json:"reportedAt"`
	// Interval is the seconds after which another is sent, news or none.
	Interval float64 `json:"interval"`
	Tender   string  `json:"tender"`
	// Key is the site's public key, as PEM.
	Key    string      `json:"key"`
	Status status.Site `json:"status"`
}

// New returns a report with no sequence and no time, and with the status cut down.
func New(site status.Site, interval time.Duration, version string, key crypto.PublicKey) Report {
	site.Problems, site.Bundles = shorten(site.Problems), slices.Clone(site.Bundles)
	for i := range site.Bundles {
		b := &site.Bundles[i]
		b.Problems = shorten(b.Problems)
		b.NotReady = nil
		b.Progress = nil
	}
	return Report{Format: format, Interval: interval.Seconds(), Tender: version, Key: string(keys.EncodePublic(key)), Status: site}
}

// shorten keeps the first few problems, and one of each further code, so that no verdict changes.
func shorten(problems []status.Problem) []status.Problem {
	kept := []status.Problem{}
	for _, p := range problems {
		passing := p.Code == problem.ReportFailed || p.Code == problem.ConfigChanged || (p.Code == problem.SourceUnreachable && time.Since(p.Since).Abs() < linkGrace)
		if !passing && (len(kept) < mostProblems || !slices.ContainsFunc(kept, func(k status.Problem) bool { return k.Code == p.Code })) {
			p.Message, p.Hint = fmt.Sprintf("%.*s", longestText, p.Message), fmt.Sprintf("%.*s", longestText, p.Hint)
			kept = append(kept, p)
		}
	}
	return kept
}

// Sum differs between two reports to one destination when the second is news.
func (r Report) Sum(destination string) string {
	r.Sequence, r.ReportedAt, r.Status = 0, time.Time{}, status.Timeless(r.Status)
	bare := func(problems []status.Problem) (all []status.Problem) {
		for _, p := range problems {
			all = append(all, status.Problem{Code: p.Code, Object: p.Object})
		}
		return all
	}
	r.Status.Problems = bare(r.Status.Problems)
	for i := range r.Status.Bundles {
		b := &r.Status.Bundles[i]
		b.Problems = bare(b.Problems)
		if b.Waiting != nil {
			b.Waiting = &status.Wait{For: b.Waiting.For, Blocked: b.Waiting.Blocked}
		}
		if b.Hold != nil {
			b.Hold = &status.Hold{Reason: b.Hold.Reason}
		}
	}
	data, _ := json.Marshal(r) // text, numbers and times from a clock always encode
	return fmt.Sprintf("%.16x", sha256.Sum256(append(data, destination...)))
}

// Gist is what only a publisher, a person or a rollout changes, and so cannot flap as health can.
func (r Report) Gist() (gist string) {
	for _, c := range r.Status.Channels {
		gist += c.Digest
	}
	for _, b := range r.Status.Bundles {
		gist += fmt.Sprint(b.URL, b.State, b.Provenance)
	}
	return gist
}

// Sign returns the report in an envelope.
func (r Report) Sign(key crypto.Signer) ([]byte, error) {
	payload, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return cosign.SignEnvelope(MediaType, payload, key)
}

// Signed is a report as it was found. Anyone may have written it.
type Signed struct {
	Report
	cosign.Envelope
}

// Open reads an envelope, and verifies nothing.
func Open(data []byte) (s Signed, _ error) {
	var ok bool
	s.Envelope, ok = cosign.Open(data, MediaType)
	switch err := json.Unmarshal(s.Payload, &s.Report); {
	case ok && s.Format > format:
		return s, errors.New("its report is of a later format: upgrade tender here")
	case !ok || err != nil || s.Format != format:
		return s, errors.New("what stands in its place is not a report")
	default:
		return s, nil
	}
}

// longestTag is the distribution spec's.
const longestTag = 128

// Tag returns the one under which a site reports.
func Tag(site string) string {
	if len(site) <= longestTag {
		return site
	}
	return fmt.Sprintf("%.95s-%.16x", site, sha256.Sum256([]byte(site)))
}
