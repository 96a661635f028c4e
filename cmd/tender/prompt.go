package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	xterm "golang.org/x/term"

	"github.com/tender-edge/tender/internal/base/problem"
)

const passwordVariable = "COSIGN_PASSWORD"

// askPassword takes the password from the environment, or else asks on the terminal.
func (c *console) askPassword(ctx context.Context, prompt string) ([]byte, error) {
	if password, isSet := os.LookupEnv(passwordVariable); isSet {
		return []byte(password), nil
	}
	if !c.canAsk() {
		return nil, problem.WithHint(errors.New("cannot ask for the private key's password without a terminal"),
			"set "+passwordVariable+" to the password, or to an empty string for no password")
	}
	return c.askSecret(ctx, prompt)
}

// askSecret reads a line from the terminal, and does not show it.
func (c *console) askSecret(ctx context.Context, prompt string) ([]byte, error) {
	fd := int(c.in.Fd())
	before, err := xterm.GetState(fd)
	if err != nil {
		return nil, err
	}
	_, _ = fmt.Fprint(c.err, prompt)
	defer c.err.Line()
	var password []byte
	done := make(chan struct{})
	go func() {
		defer close(done)
		password, err = xterm.ReadPassword(fd)
	}()
	select {
	case <-done:
		return password, err
	case <-ctx.Done():
		// Ctrl-C must not leave the terminal with its echo off.
		return nil, errors.Join(ctx.Err(), xterm.Restore(fd, before))
	}
}

func (c *console) canAsk() bool { return xterm.IsTerminal(int(c.in.Fd())) }

// askYesNo returns true only for "y" or "yes".
func (c *console) askYesNo(ctx context.Context, question string) (bool, error) {
	_, _ = fmt.Fprintf(c.err, "\n%s? [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.in).ReadString('\n') // The end of the input counts as no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}
