package secretfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheMarkAndTheLastLineEndAreDropped(t *testing.T) {
	for saved, want := range map[string]string{
		"":                 "",
		"secret":           "secret",
		"secret\n":         "secret",
		"\uFEFFsecret\r\n": "secret",
		" secret \n":       " secret ",
		"secret\n\n":       "secret\n",
		"a\rb\x00\xe5\n":   "a\rb\x00\xe5",
	} {
		assert.Equal(t, want, string(Trim([]byte(saved))), "%q", saved)
	}
}
