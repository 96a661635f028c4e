package evidence

import (
	"slices"
	"strings"
)

// The limits on one container's text. Sizes are in bytes.
const (
	MaxLogLines    = 50
	MaxMessageSize = 2 << 10
	maxLogSize     = 6 << 10
	maxLineSize    = 1 << 10
)

const ellipsis = "…"

// Shorten returns valid UTF-8 of at most limit bytes. It cuts out the middle, because a long line has its time and
// level first, and often its cause last. The result does not keep a large text in memory.
func Shorten(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return strings.Clone(text)
	}
	half := (limit - len(ellipsis)) / 2
	return strings.ToValidUTF8(text[:half]+ellipsis+text[len(text)-half:], "")
}

// Tail returns as many of a log's last lines as the limits allow.
func Tail(log string) []string {
	var lines []string
	size := 0
	for log = strings.TrimRight(log, "\r\n"); log != "" && len(lines) < MaxLogLines; {
		start := strings.LastIndexByte(log, '\n') + 1
		line := Shorten(strings.TrimSuffix(log[start:], "\r"), maxLineSize)
		size += len(line)
		if size > maxLogSize {
			break
		}
		lines = append(lines, line)
		log = log[:max(start-1, 0)]
	}
	slices.Reverse(lines)
	return lines
}
