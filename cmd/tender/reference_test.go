package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write docs/reference/commands.md")

const referenceHead = `# Commands

This page describes every command and flag. "tender help COMMAND" prints the same text. The page is generated from the
program by "make docs", so do not edit it manually.

These rules apply to all commands:

- Flags come after the command, as in "tender status -o json".
- A flag that is shown without a value is a switch. "--dry-run" turns it on, and "--dry-run=false" turns it off.
- Results go to standard output. Logs, progress and errors go to standard error.
- Output to a terminal is in colour, unless the environment variable "NO_COLOR" is set.
- The exit code is 0 for success, 1 for a failure, and 2 for an invalid command line or config. A command with more
  specific exit codes lists them in its section.
- Run the commands that operate a site as the same user as the daemon, which is usually root.
  [Status and history](status.md) explains their output.
`

var quotedCode = regexp.MustCompile(`"([^"]+)"`)

// markdown turns the quoted text of the help into code.
func markdown(text string) string { return quotedCode.ReplaceAllString(text, "`$1`") }

// reference returns the page. e2e/promises_test.go reads its "## " headings, usage lines and rows of flags.
func reference() string {
	root := newTestRoot()
	page := markdown(referenceHead)
	for _, group := range root.Groups() {
		page += fmt.Sprintf("\n| %s | What the command does |\n| --- | --- |\n", group.Title)
		for _, cmd := range commandsInGroup(root, group) {
			name := fullName(cmd)
			page += fmt.Sprintf("| [%s](#%s) | %s. |\n", name, strings.ReplaceAll(name, " ", "-"), cmd.Short)
		}
	}
	for _, cmd := range leafCommands(root) {
		page += commandReference(cmd)
	}
	return page
}

func commandReference(cmd *cobra.Command) string {
	text := fmt.Sprintf("\n## %s\n\n%s.\n\n    %s\n", fullName(cmd), cmd.Short, cmd.UseLine())
	if cmd.Long != "" {
		text += "\n" + markdown(cmd.Long) + "\n"
	}
	text += "\n```sh\n" + cmd.Example + "\n```\n"
	for _, s := range flagSections(cmd) {
		text += table(s, "Flag")
	}
	return text + table(exitCodeSection(cmd), "Code")
}

func table(s section, firstColumn string) string {
	if len(s.entries) == 0 {
		return ""
	}
	text := fmt.Sprintf("\n### %s\n\n| %s | Meaning |\n| --- | --- |\n", s.title, firstColumn)
	for _, e := range s.entries {
		sentence := strings.ToUpper(e.meaning[:1]) + strings.TrimSuffix(e.meaning[1:], ".") + "."
		text += fmt.Sprintf("| `%s` | %s |\n", e.name, markdown(sentence))
	}
	return text
}

func TestReference(t *testing.T) {
	const file = "../../docs/reference/commands.md"
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(reference()), 0o644))
	}
	page, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, reference(), string(page), "run `make docs`")
}

func TestExamplesParse(t *testing.T) {
	root := newTestRoot()
	examples := root.Example
	for _, cmd := range leafCommands(root) {
		require.Contains(t, cmd.Example, cmd.CommandPath())
		examples += "\n" + cmd.Example
	}
	for line := range strings.Lines(examples) {
		_, args, _ := strings.Cut(line, "tender ")
		requireParses(t, args, "the examples")
	}
}

var (
	redirectOrComment = regexp.MustCompile(` [<>|#].*`)
	quotedText        = regexp.MustCompile(`"[^"]*"`)
)

// requireParses checks the command, the flags and the number of arguments in a shell line that follows "tender ".
func requireParses(t *testing.T, line, where string) {
	t.Helper()
	words := strings.Fields(quotedText.ReplaceAllString(redirectOrComment.ReplaceAllString(line, ""), "text"))
	cmd, rest, err := newTestRoot().Traverse(words)
	require.NoError(t, err, "%s: %s", where, line)
	require.False(t, cmd.HasSubCommands(), "%s: %s", where, line)
	require.NoError(t, cmd.ParseFlags(rest), "%s: %s", where, line)
	require.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()), "%s: %s", where, line)
}
