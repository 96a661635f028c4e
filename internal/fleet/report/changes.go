package report

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// Sum returns a hash of what makes a report worth sending to a destination.
// It leaves out times, counters and the wording of messages.
func (r Report) Sum(destination string) string {
	r.Sequence = 0
	r.ReportedAt = time.Time{}
	r.Status = status.Timeless(r.Status)
	r.Status.Problems = codesAndObjects(r.Status.Problems)
	for i := range r.Status.Bundles {
		b := &r.Status.Bundles[i]
		b.Problems = codesAndObjects(b.Problems)
		if b.Waiting != nil {
			b.Waiting = &policy.Wait{For: b.Waiting.For, Blocked: b.Waiting.Blocked}
		}
		if b.Hold != nil {
			b.Hold = &policy.Hold{Reason: b.Hold.Reason}
		}
	}
	data, _ := json.Marshal(r) // Strings, numbers and times from a clock always encode.
	return fmt.Sprintf("%.16x", sha256.Sum256(append(data, destination...)))
}

func codesAndObjects(problems []status.Problem) []status.Problem {
	var stripped []status.Problem
	for _, p := range problems {
		stripped = append(stripped, status.Problem{Code: p.Code, Object: p.Object})
	}
	return stripped
}

// Gist returns the part of a report that only a publisher, an operator or a rollout changes.
// Unlike health it cannot flap, so a report with a new gist need not be rate-limited.
func (r Report) Gist() string {
	var gist string
	for _, c := range r.Status.Channels {
		gist += fmt.Sprint(c.Digest, c.Actions)
	}
	for _, b := range r.Status.Bundles {
		gist += fmt.Sprint(b.URL, b.State, b.Provenance)
	}
	return gist
}
