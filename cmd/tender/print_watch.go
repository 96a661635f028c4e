package main

import (
	"net"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/watch"
)

// watchPrinter prints `tender fleet --watch`. On a terminal it redraws the table after each read.
// In a log it prints only what has changed.
type watchPrinter struct {
	console *console
	table   func(term.Printer, overview.View) error
	// banner says where the page is served.
	banner string
	// notes are those of this read, and lastNotes those of the read before.
	notes, lastNotes []string
	lastSummary      string
}

func (p *watchPrinter) announce(address *net.TCPAddr) {
	p.banner = "Serving the page and /metrics at http://" + address.String()
	if !address.IP.IsLoopback() {
		p.banner += "; there is no login, so anyone who can reach this port can read them"
	}
	p.console.note(p.banner)
}

func (p *watchPrinter) note(text string) { p.notes = append(p.notes, text) }

// fail does nothing for a nil error.
func (p *watchPrinter) fail(what string, err error) {
	if err == nil {
		return
	}
	message, hint := problem.Split(err)
	if hint != "" {
		message += " (" + hint + ")"
	}
	p.note(what + ": " + mask.Logins(message, mask.Hidden))
}

func (p *watchPrinter) print(status watch.Status) {
	p.fail("Cannot read the fleet, and will try again", status.ReadError)
	p.fail("Cannot notify", status.NotifyError)
	if p.console.out.IsTerminal() {
		p.console.out.Redraw(func(screen term.Printer) { p.draw(screen, status.View) })
	} else {
		p.log(status)
	}
	p.lastNotes = p.notes
	p.notes = nil
}

func (p *watchPrinter) draw(screen term.Printer, view overview.View) {
	if p.banner != "" {
		screen.Line(screen.Paint(term.Dim, p.banner))
	}
	for _, note := range p.notes {
		screen.Line(screen.Paint(term.Yellow, note))
	}
	if !view.At.IsZero() {
		screen.Line(screen.Paint(term.Dim, "As of "+view.At.Local().Format(time.DateTime)))
		_ = p.table(screen, view) // Only JSON and CSV can fail.
	}
}

// logTime is the start of a line in the watcher's log.
func logTime() string { return time.Now().UTC().Format(time.RFC3339) + " " }

func (p *watchPrinter) log(status watch.Status) {
	now := logTime()
	for _, note := range p.notes {
		if !slices.Contains(p.lastNotes, note) {
			p.console.note(now + note)
		}
	}
	var summary string
	view := status.View
	if status.ReadError == nil {
		summary = term.Plural(len(view.Sites), "site")
		if len(view.Sites) > 0 {
			summary += ": " + listConditions(p.console.out, view.Conditions)
		}
	}
	if summary != "" && summary != p.lastSummary {
		p.console.out.Line(now, summary)
	}
	p.lastSummary = summary
}
