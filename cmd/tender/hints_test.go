package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

// inNewFolder changes to a folder with the given files, and with the key pairs cosign and other.
func inNewFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	t.Setenv(passwordVariable, "")
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	for name, content := range files {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
	succeed(t, "keygen")
	succeed(t, "keygen --output-key-prefix other")
}

func succeed(t *testing.T, line string) {
	t.Helper()
	code, _, stderr := call(t, strings.Fields(line)...)
	require.Equal(t, exitOK, code, "%s: %s", line, stderr)
}

// fail runs a command line that must exit with want, and returns its error and its hint.
func fail(t *testing.T, want exitCode, line string) (message, hint string) {
	t.Helper()
	code, _, stderr := call(t, strings.Fields(line)...)
	require.Equal(t, want, code, "%s: %s", line, stderr)
	message, hint, _ = strings.Cut(stderr, "\nhint: ")
	return message, hint
}

func TestAHintOffersBundlesOnlyIfThereAreSome(t *testing.T) {
	const (
		head    = "site: shop\nstateDir: state\nkeys: [cosign.pub]\n"
		channel = "channels: [{url: 'oci://registry.invalid/fleet:stable'}]\n"
		bundles = "bundles: [{name: pos, url: 'oci://registry.invalid/pos:1'}, " +
			"{name: kiosk, url: 'oci://registry.invalid/kiosk:1'}]\n"
	)
	inNewFolder(t, map[string]string{
		"empty.yaml": head, "channel.yaml": head + channel, "bundles.yaml": head + bundles,
		"both.yaml": head + channel + bundles,
	})
	for _, command := range []string{"render .", "check ."} {
		for _, flags := range []string{"empty.yaml", "channel.yaml", "channel.yaml --name pos"} {
			_, hint := fail(t, exitUsage, command+" --config "+flags)
			assert.NotContains(t, hint, "--name", flags)
			assert.Contains(t, hint, "leave out --config", flags)
		}
		_, hint := fail(t, exitUsage, command+" --config bundles.yaml")
		assert.Contains(t, hint, "pos, kiosk")
		message, hint := fail(t, exitUsage, command+" --config both.yaml --name till")
		assert.Contains(t, message, `"till"`)
		assert.Contains(t, hint, "pos, kiosk")
		assert.Contains(t, hint, "leave out --config")
	}
	for _, command := range []string{"status", "history", "provenance"} {
		_, hint := fail(t, exitUsage, command+" till --config channel.yaml")
		assert.NotContains(t, hint, "none", command)
		assert.Contains(t, hint, "channel", command)
		_, hint = fail(t, exitUsage, command+" till --config bundles.yaml")
		assert.Contains(t, hint, "pos, kiosk", command)
	}
}

func TestACommandThatOnlyReadsAChannelNeverSuggestsTrusted(t *testing.T) {
	server := testenv.EmbeddedRegistry()
	t.Cleanup(server.Close)
	url := "oci://" + server.Listener.Addr().String() + "/fleet:stable"
	inNewFolder(t, map[string]string{"channel.yaml": "bundles: [{name: pos, remove: true}]"})
	succeed(t, "channel push channel.yaml "+url+" --key cosign.key")
	succeed(t, "channel accept "+url+" shop --site-key other.pub --key cosign.key")

	for _, command := range []string{"channel show " + url, "fleet . --channel " + url} {
		message, hint := fail(t, exitFailure, command+" --key other.pub")
		assert.NotContains(t, message+hint, "--trusted")
		assert.Contains(t, hint, "--key")
		succeed(t, command+" --key cosign.pub")
	}
	_, hint := fail(t, exitFailure, "channel halt "+url+" --key other.key")
	assert.Contains(t, hint, "--trusted")
}

func TestAUsageErrorNamesOnlyWhatIsWrong(t *testing.T) {
	const url = " oci://registry.invalid/fleet:stable"
	for _, c := range []struct{ line, want, unwanted string }{
		{"fleet . --key a.pub", "--channel is not set", "--site-keys"},
		{"fleet . --channel" + url, "needs --key", "--site-keys"},
		{"fleet . --watch --notify env://WEBHOOK", "verified reports", "--state-file"},
		{"check . --sites=", "--sites is empty", "--site "},
		{"check . --sites sites --site shop", "--sites and --site", "folder"},
		{"channel advance --soak -1h" + url, "--soak", "--min-sites"},
		{"channel advance --max-failed -1" + url, "--max-failed", "--interval"},
		{"channel advance --min-sites 0" + url, "--min-sites", "--interval"},
		{"channel advance --interval 0" + url, "--interval", "--min-sites"},
		{"keys sign" + url + " a.pub --number 1", "--key", "--number"},
		{"keys sign" + url + " a.pub --key a.key --number 18446744073709551615", "--number", "--key"},
		{"hold --for 10ms", "at least 1s", "an end"},
		{"history", "missing argument NAME", "missing argument [RUN]"},
		{"channel accept" + url, "missing argument SITE", "missing argument oci"},
	} {
		message, _ := fail(t, exitUsage, c.line)
		assert.Contains(t, message, c.want, c.line)
		assert.NotContains(t, message, c.unwanted, c.line)
	}
}

func TestEachRequiredArgumentHasAName(t *testing.T) {
	for _, cmd := range leafCommands(newTestRoot()) {
		for _, args := range [][]string{nil, {"word"}} {
			if err := cmd.ValidateArgs(args); err != nil {
				assert.Regexp(t, `^(missing argument (oci://)?[A-Z]|too many)`, err.Error(), fullName(cmd))
			}
		}
	}
}
