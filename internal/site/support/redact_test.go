package support

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestScrub(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "password"), []byte("known-hunter2\r\n"), 0o600))
	const content = "kubeconfig: absent\nregistries: {r.example: {username: me, passwordFile: password}}"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(content), 0o600))
	scrub := scrubber(filepath.Join(dir, "config.yaml"))
	for text, want := range map[string]string{
		"it is known-hunter2.":           "it is REDACTED.",
		"http://me:p@ss@proxy:3128/":     "http://REDACTED@proxy:3128/",
		"https://token@h/x?sig=1 failed": "https://REDACTED@h/x?REDACTED failed",
		"Bearer abcdefgh1234":            "Bearer REDACTED",
		"-----BEGIN EC PRIVATE KEY-----\nx\n-----END EC PRIVATE KEY-----": "REDACTED",
		"oci://r.example:5000/pos@sha256:abc":                             "oci://r.example:5000/pos@sha256:abc",
	} {
		require.Equal(t, want, string(scrub([]byte(text))))
	}
}

func TestOnlyKnownKeysInKnownPlacesAreShown(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	const content = "{later: {url: s, a: [{name: s}]}, " +
		"registries: {h: {caFile: c, passwordFile: s}}, bundles: [{name: n}]}"
	const want = "{later: {url: REDACTED, a: [{name: REDACTED}]}, " +
		"registries: {h: {caFile: c, passwordFile: REDACTED}}, bundles: [{name: n}]}\n"
	require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	require.Equal(t, want, string(redactFile(file)))
}
