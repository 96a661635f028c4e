package publisher

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/channel"
)

func TestATagThatHasGoneBackIsNotPinned(t *testing.T) {
	type content struct {
		version string
		created int64
	}
	b := newFixture(t)
	for name, c := range map[string]struct {
		tag          string
		first, later content
		isRefused    bool
	}{
		"a higher version":           {"main", content{"1.0.0", 20}, content{"1.1.0", 10}, false},
		"a lower version":            {"main", content{"1.1.0", 10}, content{"1.0.0", 20}, true},
		"a later time":               {"main", content{"", 10}, content{"", 20}, false},
		"an earlier time":            {"main", content{"", 20}, content{"", 10}, true},
		"another version's tag":      {"3.0.0", content{}, content{"2.9.0", 10}, true},
		"a promoted candidate's tag": {"4.0.0", content{}, content{"4.0.0-rc.1", 10}, false},
	} {
		p := b.newChannel()
		push := func(url string) error {
			file := &channel.Document{Bundles: []channel.Entry{{Name: "pos", URL: url}}}
			_, err := p.Push(t.Context(), file, PushOptions{})
			return err
		}
		// The registry goes back to what was published earlier.
		pinned := b.release(c.tag, c.later.version, time.Unix(c.later.created, 0))
		if c.first != (content{}) {
			tag, _, _ := strings.Cut(b.release(c.tag, c.first.version, time.Unix(c.first.created, 0)), "@")
			require.NoError(t, push(tag), name)
		}
		b.moveTag(c.tag, c.later.version, time.Unix(c.later.created, 0))
		tag, _, _ := strings.Cut(pinned, "@")
		require.Equal(t, c.isRefused, push(tag) != nil, name)
		require.NoError(t, push(pinned), "a digest is the publisher's own choice: %s", name)
		require.NoError(t, push(tag), "and the tag means that from then on: %s", name)
	}
}

func TestATagThatWasPushedBackOnPurposeIsPinned(t *testing.T) {
	b := newFixture(t)
	p := b.newChannel()
	for _, version := range []string{"1.1.0", "1.0.0"} {
		tag, _, _ := strings.Cut(b.release("main", version, time.Unix(10, 0)), "@")
		_, err := p.Push(t.Context(), &channel.Document{Bundles: []channel.Entry{{Name: "pos", URL: tag}}},
			PushOptions{})
		require.NoError(t, err, version)
	}
}
