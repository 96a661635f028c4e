// Package term prints for people: tables, colour and a progress line.
//
// Text from a bundle, a registry or a cluster stays text: nothing here passes
// a control character on to the terminal.
package term

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"
)

// Style is an ANSI colour or weight.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Printer writes to one stream.
type Printer struct {
	io.Writer
	color bool
}

// NewPrinter uses colour on a terminal, unless NO_COLOR is set.
func NewPrinter(out io.Writer) Printer {
	return Printer{out, isTerminal(out) && os.Getenv("NO_COLOR") == ""}
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// IsTerminal reports whether the stream is one that Redraw works on.
func (p Printer) IsTerminal() bool { return isTerminal(p.Writer) }

// Redraw replaces the screen with what draw prints, in one write so that it does not flicker.
func (p Printer) Redraw(draw func(Printer)) {
	var page strings.Builder
	draw(Printer{&page, p.color})
	lines := strings.Split(page.String(), "\n")
	if _, height, err := term.GetSize(int(p.Writer.(*os.File).Fd())); err == nil && height > 2 && len(lines) > height {
		lines = append(lines[:height-2], fmt.Sprintf("(%d more lines)", len(lines)-height+1), "")
	}
	_, _ = io.WriteString(p, "\x1b[H"+strings.Join(lines, "\x1b[K\n")+"\x1b[J")
}

// Paint returns text made safe, in a style.
func (p Printer) Paint(style Style, text string) string {
	text = Safe(text)
	if !p.color || style == Plain {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Line writes parts as they are, and a newline. Untrusted parts come from Paint or Safe.
func (p Printer) Line(parts ...string) {
	_, _ = io.WriteString(p, strings.Join(parts, "")+"\n") // there is nowhere left to report to
}

// Safe writes control and direction-changing characters as escapes.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// Ago formats a past time. A time in the future, from a wrong clock, is shown as a date.
func Ago(then, now time.Time) string {
	switch age := now.Sub(then); {
	case then.IsZero():
		return "never"
	case age < -time.Minute:
		return then.Format(time.RFC3339)
	case age < time.Minute:
		return fmt.Sprintf("%ds ago", max(age/time.Second, 0))
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm ago", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh ago", age/time.Hour)
	default:
		return fmt.Sprintf("%dd ago", age/(24*time.Hour))
	}
}

// Ahead formats a future time, in the local time zone.
func Ahead(then, now time.Time) string {
	left := then.Sub(now).Round(time.Second).String()
	if then.Sub(now) >= time.Minute {
		left = strings.TrimSuffix(then.Sub(now).Round(time.Minute).String(), "0s")
	}
	return fmt.Sprintf("%s (in %s)", then.Local().Format("Mon 2 Jan 15:04 MST"), left)
}

// Size formats a number of bytes.
func Size(bytes int64) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
	}
	if bytes >= 1e9 {
		return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

// Plural returns a count with its noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins at most limit names, and counts the rest, as in "a, b and 3 more".
func List(names []string, limit int) string {
	if more := len(names) - limit; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), more)
	}
	return strings.Join(names, ", ")
}
