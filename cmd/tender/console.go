package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
)

// console is the process's standard streams. Data goes to out, and everything else to err.
type console struct {
	in       *os.File
	out, err term.Printer
	// progress is a line on the error stream that is redrawn in place.
	progress *term.Progress
}

func newConsole(in *os.File, out, err io.Writer) *console {
	return &console{in: in, out: term.NewPrinter(out), err: term.NewPrinter(err), progress: term.NewProgress(err)}
}

// action adapts a command's run function to cobra.
func (c *console) action(run func(context.Context, *console, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), c, args) }
}

// note prints a message on the error stream, with control characters escaped.
func (c *console) note(text string) {
	c.clearProgress()
	c.err.Line(term.Safe(text))
}

func (c *console) clearProgress() { c.progress.Show("") }

// printError prints an error, with its hint on a line of its own.
func (c *console) printError(err error) {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	message, hint := problem.Split(err)
	// An error may quote an argument, and the argument may be an address with a password, or a key.
	message = mask.Logins(mask.PrivateKeys(message), mask.Hidden)
	hint = mask.Logins(mask.PrivateKeys(hint), mask.Hidden)
	c.err.Line(c.err.Paint(term.Red, "tender: "), term.Safe(message))
	if hint != "" {
		c.err.Line(c.err.Paint(term.Dim, "hint: "), term.Safe(hint))
	}
}

// printAllButLast is for an error that may list several problems. It returns the last one for the caller to fail with.
func (c *console) printAllButLast(err error) error {
	several, ok := errors.AsType[*apply.Error](err)
	if !ok {
		return err
	}
	last := len(several.Problems) - 1
	for _, p := range several.Problems[:last] {
		c.printError(p)
	}
	return several.Problems[last]
}
