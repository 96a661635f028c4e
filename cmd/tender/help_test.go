package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func helpOf(t *testing.T, cmd *cobra.Command) string {
	t.Helper()
	code, stdout, _ := call(t, append(strings.Fields(fullName(cmd)), "--help")...)
	require.Equal(t, exitOK, code)
	return stdout
}

// manPages returns a function that reads a command's man page, with its hyphens unescaped.
func manPages(t *testing.T) func(*cobra.Command) string {
	dir := t.TempDir()
	require.NoError(t, writeManPages(newTestRoot(), dir))
	return func(cmd *cobra.Command) string {
		page, err := os.ReadFile(filepath.Join(dir, manPageName(cmd)+".1"))
		require.NoError(t, err)
		return strings.ReplaceAll(string(page), `\-`, "-")
	}
}

func commandNamed(t *testing.T, name string) *cobra.Command {
	t.Helper()
	cmd, rest, err := newTestRoot().Find(strings.Fields(name))
	require.NoError(t, err)
	require.Empty(t, rest)
	return cmd
}

func TestASwitchIsShownWithoutAValueAndStillTakesOne(t *testing.T) {
	count := 0
	for _, cmd := range leafCommands(newTestRoot()) {
		help := helpOf(t, cmd)
		assert.NotContains(t, help, "[=", fullName(cmd))
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if f.Hidden || f.Value.Type() != "bool" {
				return
			}
			count++
			assert.Regexp(t, `(?m)^  (-\w, |    )--`+f.Name+`   +\S`, help)
			for suffix, want := range map[string]string{"": "true", "=true": "true", "=false": "false", "=0": "false"} {
				fresh := commandNamed(t, fullName(cmd))
				require.NoError(t, fresh.ParseFlags([]string{"--" + f.Name + suffix, "word"}))
				assert.Equal(t, want, fresh.Flag(f.Name).Value.String(), "--%s%s", f.Name, suffix)
				assert.Equal(t, []string{"word"}, fresh.Flags().Args())
			}
		})
	}
	require.Greater(t, count, 30)
}

// flagsUnder returns the flags that text lists between heading and the next match of anyHeading.
func flagsUnder(text, heading, anyHeading, flagLine string) []string {
	_, text, _ = strings.Cut(text, heading)
	text = regexp.MustCompile(anyHeading).Split(text, 2)[0]
	var names []string
	for _, match := range regexp.MustCompile(flagLine+`--([\w-]+)`).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestEachFlagIsListedOnceUnderItsHeading(t *testing.T) {
	groups := map[string][]string{
		"Connection flags": {"username", "password-file", "plain-http", "ca-file", "cert-file", "key-file"},
		"Helm chart flags": {
			"values", "release-name", "kube-version", "api-versions", "absent-api-versions", "kubeconfig", "is-upgrade",
		},
	}
	forWatching := []string{
		"watch", "interval", "listen", "listen-host", "notify", "notify-format", "notify-wait", "notify-every",
		"state-file",
	}
	manPageOf := manPages(t)
	for _, cmd := range leafCommands(newTestRoot()) {
		want := map[string][]string{"Flags": nil, "Connection flags": nil, "Helm chart flags": nil}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			title := "Flags"
			for group, names := range groups {
				// The kubeconfig of install is the daemon's, and has nothing to do with charts.
				if slices.Contains(names, f.Name) && fullName(cmd)+" "+f.Name != "install kubeconfig" {
					title = group
				}
			}
			if fullName(cmd) == "fleet" && slices.Contains(forWatching, f.Name) {
				title = "Watch and notification flags"
			}
			if !f.Hidden {
				want[title] = append(want[title], f.Name)
			}
		})
		help := helpOf(t, cmd)
		for title, names := range want {
			manHeading := ".SS " + title
			if title == "Flags" {
				manHeading = ".SH OPTIONS"
			}
			for medium, got := range map[string][]string{
				"help":      flagsUnder(help, "\n"+title+":", `\n\n`, `\n  (?:-\w, |    )`),
				"man page":  flagsUnder(manPageOf(cmd), manHeading, `\n\.S[HS] `, `\n\\fB(?:-\w, )?`),
				"reference": flagsUnder(commandReference(cmd), "### "+title, `\n#`, "\n\\| `(?:-\\w, )?"),
			} {
				assert.Equal(t, names, got, "%s in the %s of %s", title, medium, fullName(cmd))
			}
		}
	}
}

func TestADefaultIsShownOnceAndAsItIsTyped(t *testing.T) {
	advance := commandNamed(t, "channel advance")
	for name, want := range map[string]string{"steps": "1,10,50,100", "patience": "30m", "soak": "", "key": ""} {
		assert.Equal(t, want, defaultOf(advance.Flag(name)), name)
	}
	for _, cmd := range leafCommands(newTestRoot()) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			assert.LessOrEqual(t, strings.Count(describeFlag(f).meaning, "(default"), 1, "%s %s", fullName(cmd), f.Name)
		})
	}
}

func TestExitCodesAreListedEverywhere(t *testing.T) {
	sync := commandNamed(t, "sync")
	assert.Regexp(t, `\nExit codes:\n  0   (?s:.*)\n  3   The bundles`, helpOf(t, sync))
	assert.Regexp(t, `\.SH EXIT STATUS\n(?s:.*)\\fB3\\fR\nThe bundles`, manPages(t)(sync))
	assert.Regexp(t, "### Exit codes\n(?s:.*)\\| `3` \\| The bundles", commandReference(sync))
}

func TestAListInTheHelpIsAListInTheManPage(t *testing.T) {
	const want = "It checks:\n.IP \\(bu 2\none\nand more\n.IP \\(bu 2\ntwo\n.PP\nThe end.\n"
	require.Equal(t, want, roffParagraphs("It checks:\n\n- one\n  and more\n- two\n\nThe end."))
}

func TestHelpFitsItsWidth(t *testing.T) {
	root := newTestRoot()
	for _, cmd := range append(leafCommands(root), root) {
		// An example is never wrapped, so that it can be copied.
		text, _, _ := strings.Cut(helpOf(t, cmd), "\nExamples:")
		for line := range strings.SplitSeq(text, "\n") {
			assert.LessOrEqual(t, len(line), helpWidth, line)
		}
	}
}

func TestHelpNamesOnlyFlagsThatExist(t *testing.T) {
	otherCommand := regexp.MustCompile(`"tender ([^"]*)"`)
	flagName := regexp.MustCompile(`--([a-z][\w-]*)`)
	check := func(cmd *cobra.Command, text string) {
		for _, match := range flagName.FindAllStringSubmatch(text, -1) {
			assert.NotNil(t, cmd.Flag(match[1]), "%s has no %s", fullName(cmd), match[0])
		}
	}
	for _, cmd := range leafCommands(newTestRoot()) {
		text := cmd.Long
		for _, s := range append(flagSections(cmd), exitCodeSection(cmd)) {
			for _, e := range s.entries {
				text += "\n" + e.meaning
			}
		}
		check(cmd, otherCommand.ReplaceAllString(text, ""))
		for _, match := range otherCommand.FindAllStringSubmatch(text, -1) {
			other, _, err := newTestRoot().Traverse(strings.Fields(match[1]))
			require.NoError(t, err, match[0])
			assert.False(t, other.HasSubCommands(), match[0])
			check(other, match[1])
		}
	}
}
