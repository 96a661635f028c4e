package term

import (
	"io"
	"os"
	"sync"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// Progress keeps one changing line below what is written through it. If the output
// is not a terminal, it only passes writes on.
type Progress struct {
	out io.Writer

	mu   sync.Mutex
	line string
}

// NewProgress returns a Progress on out.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out} }

// Visible reports whether anyone would see the line.
func (p *Progress) Visible() bool { return isTerminal(p.out) }

// Show replaces the line. Empty text removes it.
func (p *Progress) Show(text string) {
	if !p.Visible() {
		return
	}
	line := []rune(Safe(text))
	// A line that wraps cannot be erased.
	if width, _, err := term.GetSize(int(p.out.(*os.File).Fd())); err == nil && width > 0 {
		line = line[:min(len(line), width-1)]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if string(line) != p.line {
		p.line = string(line)
		_, _ = io.WriteString(p.out, eraseLine+p.line)
	}
}

// Write puts whole lines above the progress line.
func (p *Progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.line == "" {
		return p.out.Write(data)
	}
	if _, err := io.WriteString(p.out, eraseLine+string(data)+p.line); err != nil {
		return 0, err
	}
	return len(data), nil
}
