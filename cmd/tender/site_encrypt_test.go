package main

import (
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
		in, out, err := os.Pipe()
		require.NoError(t, err)
		_, err = out.WriteString(saved)
		require.NoError(t, err)
		require.NoError(t, out.Close())
		value, err := new(encryptOptions).readValue(t.Context(), newConsole(in, io.Discard, io.Discard), "shop-1")
		assert.Equal(t, want, string(value), "%q", saved)
		assert.Equal(t, want == "", err != nil, "%q", saved)
		require.NoError(t, in.Close())
	}
}
