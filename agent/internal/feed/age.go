package feed

import (
	"context"
	"time"

	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
)

// arrival is when this process first had a version of a channel in force.
type arrival struct {
	digest string
	at     time.Time
}

// noteArrival is for each site that is about to be published.
func (p *Poller) noteArrival(site *desired.Site) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := site.Channel(p.name); c != nil && c.InForce.Digest != p.arrival.digest {
		p.arrival = arrival{c.InForce.Digest, time.Now()}
	}
}

// Clocks returns what the age of the poller's channel is measured by.
func (p *Poller) Clocks(c *desired.Channel) policy.ChannelClocks {
	clocks := policy.ChannelClocks{Machine: time.Now(), Registry: p.site.Current().FeedSources.Clock(c.Source.Ref)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.arrival.digest != "" && p.arrival.digest == c.InForce.Digest {
		clocks.InForceFor = time.Since(p.arrival.at)
	}
	return clocks
}

// stepAndWatchAge also wakes when the channel goes stale, which changes the status although nothing has happened.
func (p *Poller) stepAndWatchAge(ctx context.Context) time.Time {
	next := p.step(ctx)
	c := p.site.Current().Desired.Channel(p.name)
	if c == nil {
		return next
	}
	clocks := p.Clocks(c)
	warning := policy.StaleWarning(c, clocks)
	if warning != nil && !p.isStale {
		p.log.Warn("the channel is stale", "code", warning.Code, "error", warning.Message)
		p.env.StatusChanges.Notify()
	}
	p.isStale = warning != nil
	if left, _ := policy.TimeUntilStale(c, clocks); left > 0 && left < time.Until(next) {
		return time.Now().Add(left)
	}
	return next
}
