package main

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
)

// call runs a command line in this process, with a config file that does not exist.
func call(t *testing.T, args ...string) (code exitCode, stdout, stderr string) {
	t.Helper()
	t.Setenv("TENDER_CONFIG", filepath.Join(t.TempDir(), "none.yaml"))
	var out, errOut strings.Builder
	code = run(t.Context(), newConsole(nil, &out, &errOut), args)
	return code, out.String(), errOut.String()
}

func newTestRoot() *cobra.Command { return newRootCommand(newConsole(nil, io.Discard, io.Discard)) }

func TestAnEmptyArgumentIsRefused(t *testing.T) {
	for _, cmd := range leafCommands(newTestRoot()) {
		require.NotNil(t, cmd.Args, fullName(cmd))
		for count := 1; count <= 3; count++ {
			words := slices.Repeat([]string{"word"}, count)
			if cmd.ValidateArgs(words) != nil {
				continue
			}
			for i := range words {
				args := slices.Clone(words)
				args[i] = ""
				require.True(t, problem.IsUsage(cmd.ValidateArgs(args)), "%s %q", fullName(cmd), args)
			}
		}
	}
}

func TestAUsageErrorExitsWithTwoAndHasAHint(t *testing.T) {
	const general = "flags come after the command"
	for line, hint := range map[string]string{
		"stauts":                        `"status"`,
		"stauts -o json":                `"status"`,
		"help stauts":                   `"status"`,
		"channel advanse --key a":       `"channel advance"`,
		"channel":                       "push, show",
		"channel --bogus":               "push, show",
		"history":                       "tender history NAME [RUN]",
		"history a b c":                 "tender history NAME [RUN]",
		"status --bogus":                "tender help status",
		"status -o xml":                 "tender help status",
		"channel show":                  "tender help channel show",
		"help status more":              "tender help help",
		"completion powershell":         "bash, zsh or fish",
		"--bogus":                       general,
		"--config a.yaml status":        general,
		"--dry-run=true prune pos":      general,
		"--yes remove prune":            general,
		"channel --dry-run=true push a": general,
		"-- x prune pos --yes":          general,
		"--help=false -- x prune pos":   general,
		"channel -- x push a":           "push, show",
		"--help stauts":                 `"status"`,
		"channel -h advanse":            `"channel advance"`,
	} {
		code, stdout, stderr := call(t, strings.Fields(line)...)
		assert.Equal(t, exitUsage, code, line)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, hint, line)
	}
}

func TestHelpGoesToStandardOutputOnlyWhenAskedFor(t *testing.T) {
	for _, topic := range [][]string{{}, {"status"}, {"channel"}, {"channel", "push"}, {"help"}} {
		_, want, _ := call(t, append([]string{"help"}, topic...)...)
		require.NotEmpty(t, want)
		spellings := [][]string{append(topic, "--help"), append(topic, "-h"), append([]string{"-h"}, topic...)}
		for _, args := range spellings {
			code, stdout, stderr := call(t, args...)
			assert.Equal(t, exitOK, code, args)
			assert.Equal(t, want, stdout, args)
			assert.Empty(t, stderr, args)
		}
	}
	_, overview, _ := call(t, "help")
	code, stdout, stderr := call(t)
	require.Equal(t, exitUsage, code)
	require.Empty(t, stdout)
	require.Equal(t, overview, stderr)
}

func TestTheVersionFlagIsTheVersionCommand(t *testing.T) {
	_, want, _ := call(t, "version", "-o", "json")
	code, stdout, _ := call(t, "--version", "-o", "json")
	require.Equal(t, exitOK, code)
	require.JSONEq(t, want, stdout)
}

func TestCompletion(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	const content = "bundles: [{name: pos, url: 'oci://127.0.0.1:1/pos:1', insecureSkipVerify: true}]"
	require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	const files, noFiles, folders = ":0", ":4", ":16"
	for line, want := range map[string][]string{
		"doc":                          {"doctor", noFiles},
		"channel a":                    {"advance", "accept", noFiles},
		"help keys ":                   {"sign", "push", noFiles},
		"completion z":                 {"zsh", noFiles},
		"sync --no":                    {"--now", noFiles},
		"diff -o ":                     {"text", "json", noFiles},
		"fleet --output=":              {"text", "json", "csv", noFiles},
		"history -c " + file + " ":     {"pos", noFiles},
		"history -c " + file + " pos ": {noFiles},
		"status ":                      {noFiles},
		"import ":                      {files},
		"status --config ":             {files},
		"install --state-dir ":         {folders},
	} {
		code, stdout, _ := call(t, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...)...)
		assert.Equal(t, exitOK, code, line)
		assert.Equal(t, want, strings.Fields(stdout), line)
	}
}

func TestEachCommandHasAManPage(t *testing.T) {
	dir := t.TempDir()
	code, _, _ := call(t, "help", "--man", dir)
	require.Equal(t, exitOK, code)
	pages, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, pages, len(leafCommands(newTestRoot()))+1)
	page, err := os.ReadFile(filepath.Join(dir, "tender-channel-push.1"))
	require.NoError(t, err)
	require.Contains(t, string(page), `\-\-if\-sequence NUMBER`)
}

func TestTheDaemonDoesNotKeepTheOtherCommands(t *testing.T) {
	t.Setenv("TENDER_CONFIG", filepath.Join(t.TempDir(), "none.yaml"))
	root := newTestRoot()
	var others []weak.Pointer[cobra.Command]
	for _, cmd := range leafCommands(root) {
		if fullName(cmd) != "run" {
			others = append(others, weak.Make(cmd))
		}
	}
	root.SetArgs([]string{"run", "--once"})
	running, err := root.ExecuteContextC(t.Context())
	require.Error(t, err, "there is no config")
	runtime.GC()
	for _, other := range others {
		require.Nil(t, other.Value())
	}
	runtime.KeepAlive(running)
}

func TestAPastedPrivateKeyIsNotPrinted(t *testing.T) {
	for _, key := range []string{
		"-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----\nS3CRET\n-----END ENCRYPTED SIGSTORE PRIVATE KEY-----",
		"-----BEGIN PRIVATE KEY-----\nS3CRET", "# created: today\nAGE-SECRET-KEY-1S3CRET",
	} {
		for _, args := range [][]string{
			{"site", "list", "--channel", exampleChannel, "--trusted", key},
			{"channel", "show", exampleChannel, "--key", key},
			{"site", "show", "shop", "--identity", key},
		} {
			var out strings.Builder
			require.NotEqual(t, exitOK, run(t.Context(), newConsole(nil, &out, &out), args))
			require.NotContains(t, out.String(), "S3CRET")
		}
	}
}
