package problem

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSplitTakesTheHintFromItsField(t *testing.T) {
	for name, c := range map[string]struct {
		err           error
		message, hint string
	}{
		"no hint":        {errors.New("a"), "a", ""},
		"a plain error":  {WithHint(errors.New("a"), "b"), "a", "b"},
		"wrong usage":    {Usage("a", "b"), "a", "b"},
		"an empty hint":  {Usage("a", ""), "a", ""},
		"a problem":      {New(Unsigned, "a").WithHint("b"), "a", "b"},
		"wrapped":        {fmt.Errorf("x: %w (y)", Usage("a", "b")), "x: a (y)", "b"},
		"a user's words": {errors.New("the file a; hint: b is empty"), "the file a; hint: b is empty", ""},
	} {
		message, hint := Split(c.err)
		require.Equal(t, c.message, message, name)
		require.Equal(t, c.hint, hint, name)
	}
}

func TestAHintKeepsTheCause(t *testing.T) {
	err := WithHint(fs.ErrPermission, "use sudo")
	require.ErrorIs(t, err, fs.ErrPermission)
	require.False(t, IsUsage(err))
	require.True(t, IsUsage(fmt.Errorf("x: %w", Usage("a", ""))))
	want := &Problem{Code: StoreFailed, Message: "permission denied", Hint: "use sudo"}
	require.Equal(t, want, From(err, StoreFailed))
}
