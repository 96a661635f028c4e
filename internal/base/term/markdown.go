package term

import "strings"

// fenceFor returns a run of backticks that is longer than any in text, and has at least the given length.
func fenceFor(text string, length int) string {
	run := 0
	for _, r := range text {
		run++
		if r != '`' {
			run = 0
		}
		length = max(length, run+1)
	}
	return strings.Repeat("`", length)
}

// CodeSpan returns Markdown that shows the text as it is, in a line.
func CodeSpan(text string) string {
	text = Safe(text)
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// CodeBlock returns Markdown that shows the lines as they are.
func CodeBlock(language string, lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(Safe(line) + "\n")
	}
	fence := fenceFor(text.String(), 3)
	return fence + language + "\n" + text.String() + fence
}
