package term

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// SafeJSON is Safe for encoded JSON: the result decodes to the same values.
//
// An encoder already escapes the characters below a space. All later ones that are not
// graphic can only occur inside a string, where an escape means the same.
func SafeJSON(data []byte) []byte {
	safe := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r < ' ' || unicode.IsGraphic(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe
}

// JSONWriter passes each write through SafeJSON. A write must not end inside
// a character, which holds for json.Encoder and slog.JSONHandler.
type JSONWriter struct {
	Out io.Writer
}

// Write implements io.Writer.
func (w JSONWriter) Write(data []byte) (int, error) {
	if _, err := w.Out.Write(SafeJSON(data)); err != nil {
		return 0, err
	}
	return len(data), nil
}
