// Package secretfile reads a password, a token or a private key as the bytes that it is. It detects no encoding.
package secretfile

import (
	"bytes"
	"os"
)

// Read returns the trimmed content of a file.
func Read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return Trim(content), err
}

// Trim drops what an editor adds around a secret: a UTF-8 byte-order mark, and the last LF or CRLF.
func Trim(content []byte) []byte {
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	if line, ok := bytes.CutSuffix(content, []byte("\n")); ok {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return content
}
