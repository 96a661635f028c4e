package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStaleWarning(t *testing.T) {
	soon := noon.Add(time.Hour)
	late := noon.Add(25 * time.Hour)
	unset := time.Unix(0, 0)
	for name, c := range map[string]struct {
		maxAge  string
		clocks  ChannelClocks
		isStale bool
	}{
		"fresh":                         {"24h", ChannelClocks{Machine: soon}, false},
		"stale":                         {"24h", ChannelClocks{Machine: late}, true},
		"no maxAge":                     {"", ChannelClocks{Machine: late}, false},
		"a maxAge of a later release":   {"1 day", ChannelClocks{Machine: late}, false},
		"the machine's clock is ahead":  {"24h", ChannelClocks{Machine: late, Registry: soon}, false},
		"the machine's clock is behind": {"24h", ChannelClocks{Machine: unset, Registry: late}, true},
		"the registry's clock is unset": {"24h", ChannelClocks{Machine: late, Registry: unset}, true},
		"no clock is set":               {"24h", ChannelClocks{Machine: unset, InForceFor: time.Hour}, false},
		"in force for too long":         {"24h", ChannelClocks{Registry: soon, InForceFor: 25 * time.Hour}, true},
	} {
		followed := newChannel("channel")
		followed.InForce.PublishedAt = noon
		followed.Operations.MaxAge = c.maxAge
		assert.Equal(t, c.isStale, StaleWarning(&followed, c.clocks) != nil, name)
	}
}
