// Package window says when a new revision may start.
//
// Times are those of a wall clock in a zone. On the day that the clocks go
// forward, a time that does not exist becomes the first one that does. On the
// day that they go back, a time that comes twice counts the first time.
package window

import (
	"strings"
	"time"
	_ "time/tzdata" // a machine may have no zone files
)

// horizonDays is longer than the longest gap of any schedule, that between two 29 Februaries.
const horizonDays = 9 * 366

// Window is a union of spans. With none it is always open.
type Window []Span

// Span is a recurring period.
type Span struct {
	text string
	zone *time.Location
	// startsOn reports whether the span starts on a date, given as midnight UTC.
	startsOn func(date time.Time) bool
	// starts are times of day, rising.
	starts []time.Duration
	length time.Duration
	// endsByClock is set when the span ends at a time of day, and not after its length.
	endsByClock bool
}

func (w Window) String() string {
	texts := make([]string, len(w))
	for i, span := range w {
		texts[i] = span.text
	}
	return strings.Join(texts, "; ")
}

// Open reports whether the window is open at a time.
func (w Window) Open(now time.Time) bool { return !w.Next(now).After(now) }

// Next returns now if the window is open, else when it opens.
func (w Window) Next(now time.Time) time.Time {
	next := now
	for i, span := range w {
		if opens := span.next(now); i == 0 || opens.Before(next) {
			next = opens
		}
	}
	return next
}

// next returns the zero time for a span that never comes.
func (s Span) next(now time.Time) time.Time {
	year, month, day := now.Add(-s.length).In(s.zone).Date()
	for i := -1; i < horizonDays; i++ {
		date := time.Date(year, month, day+i, 0, 0, 0, 0, time.UTC)
		if !s.startsOn(date) {
			continue
		}
		for _, start := range s.starts {
			switch opens, closes := s.bounds(date.Add(start)); {
			case now.Before(opens):
				return opens
			case now.Before(closes):
				return now
			}
		}
	}
	return time.Time{}
}

func (s Span) bounds(wall time.Time) (opens, closes time.Time) {
	opens = s.instant(wall)
	// A span that the clocks jump over keeps its length, so that no day is skipped.
	closes = s.instant(wall.Add(s.length))
	if !s.endsByClock || !closes.After(opens) {
		closes = opens.Add(s.length)
	}
	return opens, closes
}

// instant returns the first moment at which the zone's clocks show wall or
// later. time.Date does not promise which side of a change it takes.
func (s Span) instant(wall time.Time) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(s.zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offsetAt(wall.Add(-24 * time.Hour))
	after := offsetAt(wall.Add(24 * time.Hour))
	for _, offset := range []time.Duration{before, after} {
		if t := wall.Add(-offset); offsetAt(t) == offset {
			return t.In(s.zone)
		}
	}
	change, _ := wall.Add(-before).In(s.zone).ZoneBounds()
	return change
}
