package config

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/decode"
)

// Error is a mistake in the configuration.
type Error struct {
	// Where is "file" or "file:line".
	Where   string
	Message string
	Hint    string
}

func (e *Error) Error() string { return problem.Format(e.Where+": "+e.Message, e.Hint) }

// WayOut returns the Hint.
func (e *Error) WayOut() string { return e.Hint }

// RefusalOf returns why a channel or one of its entries is refused. It returns nil for nil.
func RefusalOf(err error) *problem.Problem {
	if err == nil {
		return nil
	}
	if bad, ok := errors.AsType[*Error](err); ok {
		return problem.New(problem.InvalidChannel, bad.Where+": "+bad.Message).WithHint(bad.Hint)
	}
	return problem.From(err, problem.InvalidChannel)
}

// inFile turns a *decode.Error into an *Error in file. format says which kind of file that is.
// Any other error, or nil, is returned as it is.
func inFile(err error, file string, format fileFormat) error {
	bad, ok := errors.AsType[*decode.Error](err)
	if !ok {
		return err
	}
	hint := bad.Hint
	if bad.IsUnknownKey() {
		hint = format.unknownKeyHint(bad.Node.Value, bad.KnownKeys)
	}
	return &Error{position(file, bad.Line), bad.Message, hint}
}

// position returns "file:line", or "file" if the line is not known.
func position(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// withoutPath returns the text of a file error, without the operation and the path.
func withoutPath(err error) string {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err.Error()
	}
	return err.Error()
}
