package text

import (
	"bytes"
	"fmt"
)

// Error is a fault at one line of a file.
type Error struct {
	// Line is 0 when it is not known.
	Line    int
	Message string
	Hint    string
	// Summary is set if Message quotes the file, and says the same with no quote.
	Summary string
}

func (e *Error) Error() string { return e.Message }

// In formats the error as "file:line: cause".
func (e *Error) In(file string) string {
	if e.Line == 0 {
		return file + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", file, e.Line, e.Message)
}

// lineAt returns the number of the line that holds the byte at offset.
func lineAt(data []byte, offset int) int {
	return 1 + bytes.Count(data[:offset], []byte("\n"))
}
