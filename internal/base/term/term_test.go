package term

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTableAlignsWithColourAndEscapesControlCharacters(t *testing.T) {
	var out strings.Builder
	Printer{&out, true}.Table([]string{"A", "B"}, [][]Cell{
		{{"blå", Green}, {"x", Plain}},
		{{"\x1b[2J", Plain}, {"a\nb\u202e", Plain}},
	})
	want := "\x1b[1mA\x1b[0m        \x1b[1mB\x1b[0m\n\x1b[32mblå\x1b[0m      x\n" + `\x1b[2J  a\nb\u202e` + "\n"
	require.Equal(t, want, out.String())
}

func TestAgo(t *testing.T) {
	now := time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC)
	require.Equal(t, "never", Ago(time.Time{}, now))
	for age, want := range map[time.Duration]string{
		0:                "0s ago",
		90 * time.Second: "1m ago",
		5 * time.Hour:    "5h ago",
		500 * time.Hour:  "20d ago",
		-time.Hour:       "2026-03-02T09:00:00Z",
	} {
		require.Equal(t, want, Ago(now.Add(-age), now))
	}
}
