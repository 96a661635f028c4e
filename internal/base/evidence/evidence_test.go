package evidence

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTailKeepsTheEnd(t *testing.T) {
	half := strings.Repeat("x", 509)
	huge := strings.Repeat("x", 1<<20)
	long := strings.Repeat("x", 1000)
	for name, c := range map[string]struct {
		log  string
		want []string
	}{
		"nothing":        {"", nil},
		"no last break":  {"a\n\nb", []string{"a", "", "b"}},
		"Windows breaks": {"a\r\nb\r\n", []string{"a", "b"}},
		"not UTF-8":      {"a\xff\xfeb\n", []string{"a\uFFFDb"}},
		"a huge line":    {"a" + huge + "z\nend\n", []string{"a" + half + "…" + half + "z", "end"}},
		"many lines":     {strings.Repeat("a\n", 99) + "end\n", append(slices.Repeat([]string{"a"}, 49), "end")},
		"many bytes":     {strings.Repeat(long+"\n", 20) + "end\n", append(slices.Repeat([]string{long}, 6), "end")},
	} {
		require.Equal(t, c.want, Tail(c.log), name)
	}
}

func TestShortenSplitsNoCharacter(t *testing.T) {
	require.Equal(t, "店…店", Shorten(strings.Repeat("店", 9), 12))
}

func TestFitBoundsTheJSONAndKeepsTheFirstContainersLastLine(t *testing.T) {
	escapes := strings.Repeat("\x1b", MaxMessageSize)
	var e Evidence
	for range 6 {
		log := Tail(strings.Repeat(escapes+"\n", 50) + "FATAL")
		e.Containers = append(e.Containers, Container{Message: escapes, Log: log})
		e.Events = append(e.Events, Event{Message: escapes})
	}
	e.Fit()
	require.LessOrEqual(t, e.size(), MaxSize)
	require.Equal(t, []string{"FATAL"}, e.Containers[0].Log)
	require.Equal(t, OverLimit, e.Gaps[0].Cause)

	small := Evidence{Containers: []Container{{Log: []string{"a", "b"}}}}
	small.Fit()
	require.Equal(t, Evidence{Containers: []Container{{Log: []string{"a", "b"}}}}, small)
}
