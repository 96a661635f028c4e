package secretfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheMarkAndTheLastLineEndAreDropped(t *testing.T) {
	for _, c := range []struct{ saved, want string }{
		{"", ""},
		{"secret", "secret"},
		{"secret\n", "secret"},
		{"\uFEFFsecret\r\n", "secret"},
		{" secret \n", " secret "},
		{"secret\n\n", "secret\n"},
		{"a\rb\x00\xe5\n", "a\rb\x00\xe5"},
	} {
		assert.Equal(t, c.want, string(Trim([]byte(c.saved))), "%q", c.saved)
	}
}
