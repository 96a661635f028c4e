package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
)

// manyArgs is the limit for a command that takes a list.
const manyArgs = 1000

// argCount is cobra.RangeArgs with a usage error. It also refuses an
// empty argument, so that an unset shell variable cannot mean "all bundles".
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, "an argument is missing")
		case len(args) > most:
			return usageError(cmd, "there are too many arguments")
		case slices.Contains(args, ""):
			return usageError(cmd, "an argument is empty")
		default:
			return nil
		}
	}
}

// optionalArg returns the first argument, or "" if there is none.
func optionalArg(args []string) string {
	if len(args) > 0 {
		return args[0]
	}
	return ""
}

// usageError returns an error for exit code 2, with a hint on how to call cmd.
func usageError(cmd *cobra.Command, message string) error {
	if cmd.HasSubCommands() {
		return problem.Usage(message, subcommandHint(cmd))
	}
	return problem.Usage(message, fmt.Sprintf("usage is `%s`; see `tender help %s`", cmd.UseLine(), fullName(cmd)))
}

func subcommandHint(parent *cobra.Command) string {
	if !parent.HasParent() {
		return "`tender help` lists the commands; flags come after the command"
	}
	var names []string
	for _, cmd := range parent.Commands() {
		names = append(names, cmd.Name())
	}
	return fmt.Sprintf("%s goes on with one of: %s", fullName(parent), strings.Join(names, ", "))
}

// unknownCommand returns the error for a word that is not a subcommand of parent.
func unknownCommand(parent *cobra.Command, word string) error {
	typed := word
	if parent.HasParent() {
		typed = fullName(parent) + " " + word
	}
	var names []string
	for _, cmd := range leafCommands(parent.Root()) {
		names = append(names, fullName(cmd), strings.Fields(fullName(cmd))[0])
	}
	hint := subcommandHint(parent)
	if nearest := text.Nearest(typed, names); nearest != "" {
		hint = fmt.Sprintf("did you mean %q?", nearest)
	}
	return problem.Usage(fmt.Sprintf("there is no command %q", typed), hint)
}
