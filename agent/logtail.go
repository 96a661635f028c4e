package agent

import (
	"bytes"
	"slices"
	"sync"
)

// logTailSize is small, because it counts towards the daemon's memory at rest.
const logTailSize = 32 << 10

// logTail keeps the end of the log for a support archive. Each write must be whole lines.
type logTail struct {
	mu    sync.Mutex
	lines []byte
}

func (t *logTail) Write(lines []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if excess := len(t.lines) + len(lines) - logTailSize; excess > 0 {
		// The cut is between lines, since half a secret would not be recognised.
		_, rest, _ := bytes.Cut(t.lines[min(excess, len(t.lines)):], []byte("\n"))
		t.lines = append(t.lines[:0], rest...)
	}
	if len(lines) <= logTailSize {
		t.lines = append(t.lines, lines...)
	}
	return len(lines), nil
}

func (t *logTail) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.lines)
}
