package overview

import (
	"fmt"
	"time"

	"github.com/tender-edge/tender/internal/site/status"
)

// pageSite is a site's row in the page, and the view of that one site. Its texts are escaped.
type pageSite struct {
	Name       string        `json:"name"`
	Condition  Condition     `json:"condition"`
	ReportedAt string        `json:"reportedAt,omitempty"`
	Reason     string        `json:"reason,omitempty"`
	Channels   []string      `json:"channels,omitempty"`
	Bundles    []pageBundle  `json:"bundles"`
	Problems   []pageProblem `json:"problems,omitempty"`
	// Facts are in the order of the list Facts.
	Facts []pageFact `json:"facts"`
}

type pageBundle struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Wanted is set only if it is not the running revision.
	Wanted  string `json:"wanted,omitempty"`
	State   string `json:"state"`
	Health  string `json:"health"`
	Waiting string `json:"waiting,omitempty"`
}

type pageProblem struct {
	Bundle  string `json:"bundle,omitempty"`
	Code    string `json:"code"`
	Object  string `json:"object,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	Since   string `json:"since,omitempty"`
}

type pageFact struct {
	Text string `json:"text"`
	// Group is set only if it is not Text.
	Group  string `json:"group,omitempty"`
	Number *int64 `json:"number,omitempty"`
}

func newPageSite(s *Site) pageSite {
	site := pageSite{
		Name: s.Name(), Condition: s.Condition, ReportedAt: pageTime(s.ReportedAt), Reason: s.Reason,
		Bundles: []pageBundle{},
	}
	escape(&site.Name, &site.Reason)
	for _, c := range s.Channels {
		text := fmt.Sprintf("%s, sequence %d", c.URL, c.Sequence)
		if c.Ring != nil {
			text += ", ring " + c.Ring.Name
		}
		escape(&text)
		site.Channels = append(site.Channels, text)
	}
	site.addProblems("", s.Problems)
	for _, b := range s.Bundles {
		site.Bundles = append(site.Bundles, newPageBundle(s, b))
		site.addProblems(b.Name, b.Problems)
	}
	for _, fact := range Facts {
		shown := pageFact{Text: fact.Show(s)}
		if group := fact.Group(s); group != shown.Text {
			shown.Group = group
		}
		if fact.number != nil {
			shown.Number = fact.number(s)
		}
		escape(&shown.Text)
		site.Facts = append(site.Facts, shown)
	}
	return site
}

func newPageBundle(s *Site, b status.Bundle) pageBundle {
	bundle := pageBundle{Name: b.Name, Version: Version(b.Running)}
	bundle.State, bundle.Health = s.DisplayState(b)
	if b.Wanted != nil && (b.Running == nil || b.Running.Digest != b.Wanted.Digest) {
		bundle.Wanted = Version(b.Wanted)
	}
	if b.Waiting != nil {
		bundle.Waiting = b.Waiting.Message
	}
	escape(&bundle.Name, &bundle.Version, &bundle.Wanted, &bundle.State, &bundle.Health, &bundle.Waiting)
	return bundle
}

func (site *pageSite) addProblems(bundle string, problems []status.Problem) {
	for _, p := range problems {
		shown := pageProblem{bundle, p.Code, p.Object, p.Message, p.Hint, pageTime(p.Since)}
		escape(&shown.Bundle, &shown.Code, &shown.Object, &shown.Message, &shown.Hint)
		site.Problems = append(site.Problems, shown)
	}
}

// pageTime returns text, because JSON refuses a time whose year in UTC is above 9999, and a site can report one.
func pageTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
