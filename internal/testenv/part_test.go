package testenv

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// outcome records how Need ends a test.
type outcome struct {
	testing.TB
	ended string
}

func (o *outcome) Fatal(...any) { o.ended = "failed" }
func (o *outcome) Skip(...any)  { o.ended = "skipped" }

func TestAMissingPartFailsOnlyInCI(t *testing.T) {
	for name, c := range map[string]struct {
		ci   string
		err  error
		want string
	}{
		"present":           {"true", nil, ""},
		"missing":           {"", Tool("no-such-program")(), "skipped"},
		"missing in CI":     {"true", Tool("no-such-program")(), "failed"},
		"not on PATH in CI": {"true", OnPath("no-such-program")(), "failed"},
		"-short in CI":      {"true", errShort, "skipped"},
	} {
		t.Setenv("CI", c.ci)
		got := &outcome{TB: t}
		endOnError(got, c.err)
		require.Equal(t, c.want, got.ended, name)
	}
}
