package notify

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

// These limits keep a message within Slack's 3,000 characters for a block and Teams' 28 kB for a message.
const (
	maxLineBytes  = 500
	maxDetails    = 5
	maxTitleNames = 3
	maxShownSites = 10
	maxSites      = 1000
)

// Message is one notification. Its texts are short and have no control characters, but they may come from a site.
type Message struct {
	// ID stays the same when a message is sent again.
	ID      string    `json:"id"`
	Kind    Kind      `json:"event"`
	At      time.Time `json:"at"`
	Title   string    `json:"title"`
	Details []string  `json:"details"`
	// Cause is that of the first site. It is set for Failing, unless the message sums up several causes.
	Cause *overview.Cause `json:"cause,omitempty"`
	// Count is the number of sites, and Sites has the first names.
	Count int      `json:"count,omitempty"`
	Sites []string `json:"sites,omitempty"`
}

// aboutSites makes a message of each group of events, the largest first.
func aboutSites(groups [][]event, now time.Time) (messages []Message) {
	sort.SliceStable(groups, func(i, j int) bool { return len(groups[i]) > len(groups[j]) })
	for _, kind := range []Kind{Failing, Untrusted, Silent, Reporting, Recovered} {
		ofKind := slices.DeleteFunc(slices.Clone(groups), func(events []event) bool { return events[0].kind != kind })
		// Only failures have causes that people need to tell apart.
		limit := 1
		if kind == Failing {
			limit = maxMessages
		}
		if len(ofKind) > limit {
			ofKind = append(ofKind[:limit-1], slices.Concat(ofKind[limit-1:]...))
		}
		for _, events := range ofKind {
			messages = append(messages, aboutGroup(events, now))
		}
	}
	return messages
}

// wording has each kind's title for one site, and for several.
var wording = map[Kind][2]string{
	Failing:   {"is failing", "are failing"},
	Silent:    {"is silent", "are silent"},
	Untrusted: {"has no trusted report", "have no trusted report"},
	Reporting: {"reports again, and is still failing", "report again, and are still failing"},
	Recovered: {"has recovered", "have recovered"},
}

func aboutGroup(events []event, now time.Time) Message {
	first := events[0]
	m := Message{Kind: first.kind, At: now, Count: len(events), Title: first.site.Name() + " " + wording[first.kind][0]}
	for _, e := range events {
		m.Sites = append(m.Sites, e.site.Name())
	}
	slices.Sort(m.Sites)
	if len(events) > 1 {
		m.Title = fmt.Sprintf("%d sites %s", len(events), wording[first.kind][1])
		m.Details = []string{"Sites: " + term.List(m.Sites, maxShownSites)}
	}
	switch first.kind {
	case Failing:
		if slices.ContainsFunc(events, func(e event) bool { return e.group != first.group }) {
			m.Title += " for different reasons"
		} else {
			m.Cause = &first.fault.Cause
			m.Title += ": " + describeCause(first.fault.Cause)
		}
		m.Details = append(m.Details, first.site.Name()+" reports: "+first.fault.Reason)
	case Untrusted:
		// The reason may quote the report, which anyone may have written.
		m.Details = append(m.Details, fmt.Sprintf("%s is %s, so a failure there would go unnoticed. "+
			"Run tender fleet to see why.", first.site.Name(), first.site.Condition))
	case Silent, Reporting:
		m.Details = append(m.Details, first.site.Name()+": "+first.site.Reason)
	}
	return m.sealed()
}

func describeCause(c overview.Cause) string {
	if c.Bundle == "" {
		return c.Code
	}
	return strings.TrimSpace(c.Bundle+" "+c.Version) + " (" + c.Code + ")"
}

// sealed returns the message within the limits, and with its ID.
func (m Message) sealed() Message {
	m.At = m.At.UTC()
	m.ID = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, m.Kind, m.At.UnixNano(), m.Title, m.Details, m.Sites)))
	m.At = m.At.Truncate(time.Second)
	m.Title = line(m.Title)
	details := []string{}
	for _, detail := range m.Details[:min(len(m.Details), maxDetails)] {
		details = append(details, line(detail))
	}
	m.Details = details
	m.Sites = slices.Clone(m.Sites[:min(len(m.Sites), maxSites)])
	return m
}

func line(text string) string {
	text = term.Safe(fmt.Sprintf("%.*s", maxLineBytes+1, text))
	if len(text) > maxLineBytes {
		return strings.ToValidUTF8(text[:maxLineBytes], "") + "…"
	}
	return text
}
