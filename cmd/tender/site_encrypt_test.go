package main

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAValueToEncryptIsReadAsEditorsSaveIt(t *testing.T) {
	for saved, want := range map[string]string{
		"pä ss":                       "pä ss",
		"pä ss\r\n":                   "pä ss",
		"\uFEFFpä ss\r\n":             "pä ss",
		"\xff\xfep\x00\xe4\x00\n\x00": "pä",
		"one\r\ntwo\r\n":              "one\ntwo",
		"\uFEFF\n":                    "",
		"p\xe4 ss":                    "",
		"p\x00w\x00":                  "",
	} {
		c := newConsole(pipeWith(t, saved), io.Discard, io.Discard)
		value, err := new(encryptOptions).readValue(t.Context(), c, "shop-1")
		assert.Equal(t, want, string(value), "%q", saved)
		assert.Equal(t, want == "", err != nil, "%q", saved)
	}
}

func TestSpaceAroundAValueToEncryptGetsAWarning(t *testing.T) {
	for saved, warns := range map[string]bool{"pw\n": false, "p w\r\n": false, "pw \n": true, "pw\n\n": true} {
		var notes bytes.Buffer
		_, err := new(encryptOptions).readValue(t.Context(), newConsole(pipeWith(t, saved), io.Discard, &notes), "a")
		require.NoError(t, err)
		assert.Equal(t, warns, notes.Len() > 0, "%q", saved)
	}
}

func pipeWith(t *testing.T, content string) *os.File {
	in, out, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = in.Close() })
	_, err = out.WriteString(content)
	require.NoError(t, err)
	require.NoError(t, out.Close())
	return in
}
