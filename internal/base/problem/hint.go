package problem

import (
	"errors"
	"strings"
)

// hinter is an error that has a hint.
type hinter interface {
	error
	WayOut() string
}

// Format returns a message and its hint as one line, which is what an Error method gives.
func Format(message, hint string) string {
	if hint == "" {
		return message
	}
	return message + "; hint: " + hint
}

// Split returns an error's text without its hint, and the hint. The hint is that of the
// outermost error in the chain that has a method WayOut.
func Split(err error) (message, hint string) {
	found, ok := errors.AsType[hinter](err)
	if !ok {
		return err.Error(), ""
	}
	hint = found.WayOut()
	return strings.Replace(err.Error(), Format("", hint), "", 1), hint
}

// hintedError is an error with a hint and no code.
type hintedError struct {
	cause error
	hint  string
}

// WithHint adds a hint to an error.
func WithHint(err error, hint string) error { return &hintedError{cause: err, hint: hint} }

func (e *hintedError) Error() string  { return Format(e.cause.Error(), e.hint) }
func (e *hintedError) Unwrap() error  { return e.cause }
func (e *hintedError) WayOut() string { return e.hint }

// usageError is an error in a command's arguments or flags.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage returns an error for which a command exits with 2. The hint may be empty.
func Usage(message, hint string) error { return usageError{WithHint(errors.New(message), hint)} }

// AsUsage returns a usage error with the message and the hint of err.
func AsUsage(err error) error { return Usage(Split(err)) }

// IsUsage reports whether err's chain holds an error that Usage has made.
func IsUsage(err error) bool {
	_, ok := errors.AsType[usageError](err)
	return ok
}
