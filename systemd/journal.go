package systemd

import (
	"io"
	"regexp"

	"github.com/coreos/go-systemd/v22/journal"
)

// Journal returns a writer for log/slog's text or JSON lines that gives each its
// priority, if standard error leads to the journal. Otherwise it returns stderr.
func Journal(stderr io.Writer) io.Writer {
	if connected, _ := journal.StderrIsJournalStream(); !connected {
		return stderr
	}
	return priorityWriter{stderr}
}

type priorityWriter struct{ io.Writer }

var (
	// The journal has its own time, so the timestamp of a text line is dropped.
	linePrefix = regexp.MustCompile(`^(?:(time=\S+ )level=|\{"time":"[^"]*","level":")([A-Z]+)`)
	priorities = map[string]string{"DEBUG": "<7>", "INFO": "<6>", "WARN": "<4>"}
)

// Write gives the priority of an error to anything that is not a log line, such as a panic.
func (p priorityWriter) Write(line []byte) (int, error) {
	priority := "<3>"
	rest := line
	if match := linePrefix.FindSubmatch(line); match != nil {
		rest = line[len(match[1]):]
		if priorities[string(match[2])] != "" {
			priority = priorities[string(match[2])]
		}
	}
	if _, err := p.Writer.Write(append([]byte(priority), rest...)); err != nil {
		return 0, err
	}
	return len(line), nil
}
