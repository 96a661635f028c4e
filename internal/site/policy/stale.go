package policy

import (
	"fmt"
	"time"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
)

// ChannelClocks are what a site can measure the age of a channel by.
type ChannelClocks struct {
	// Machine is this machine's wall clock.
	Machine time.Time
	// Registry is the time by the last answer of the channel's registry, or zero if none has come.
	Registry time.Time
	// InForceFor is how long this process has had the channel's version. No wrong clock affects it.
	InForceFor time.Duration
}

// ageOf prefers the registry's clock, since a machine's own may be wrong by years either way.
func (k ChannelClocks) ageOf(c *desired.Channel) time.Duration {
	now := k.Registry
	if clock.Unset(now) {
		now = k.Machine
	}
	return max(now.Sub(c.InForce.PublishedAt), k.InForceFor)
}

// TimeUntilStale returns how long a channel has left before it is older than its maxAge, or 0 if it is.
// canGoStale is false for a channel with no maxAge.
func TimeUntilStale(c *desired.Channel, clocks ChannelClocks) (left time.Duration, canGoStale bool) {
	limit := c.Operations.AgeLimit()
	return max(limit-clocks.ageOf(c), 0), limit > 0
}

// StaleWarning returns the warning for a channel that is older than its maxAge, or nil.
// It is only for showing: no gate, delete or rollout may depend on it.
func StaleWarning(c *desired.Channel, clocks ChannelClocks) *problem.Problem {
	if left, canGoStale := TimeUntilStale(c, clocks); !canGoStale || left > 0 {
		return nil
	}
	message := fmt.Sprintf("the newest version of the channel that this site has was signed at %s, "+
		"which is longer ago than its maxAge of %s",
		c.InForce.PublishedAt.UTC().Format("2006-01-02 15:04 MST"), c.Operations.MaxAge)
	return problem.New(problem.ChannelStale, message).
		WithHint("check that `tender channel advance` still runs on its schedule, " +
			"and that the site's registry or mirror has the newest version")
}
