package peers

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tender-edge/tender/agent/internal/feed"
	"github.com/tender-edge/tender/agent/internal/ownership"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/base/watchdog"
	"github.com/tender-edge/tender/internal/site/policy"
)

const (
	// pollTimeout bounds how long a delete waits to hear from the other bundles' sources.
	pollTimeout = 20 * time.Second
	// maxPolls bounds the polls that a delete has under way.
	maxPolls = 16
)

// poller asks the other bundles' sources what they offer, before a delete.
type poller struct {
	site  *view.Holder
	feeds *feed.Set
	// round has a value during a round of polls, so that many deletes at about the same time share one round.
	round chan struct{}
}

// askSources polls the channels and the cluster's other bundles, unless they have been polled since a time.
// It returns each source that may offer a revision which the site has not seen. skipChannel is not polled.
func (p *poller) askSources(ctx context.Context, own, cluster, skipChannel string, since time.Time) []ownership.Source {
	// Channels come first, because they may bring more bundles.
	sources := p.askChannels(ctx, skipChannel, since)

	site := p.site.Current()
	var names []string
	for _, b := range site.Bundles {
		settings := b.Settings()
		takesNothing := settings.IsDryRun() || site.Desired.Removal(b.Name) != nil
		if b.Name == own || takesNothing || !site.IsInCluster(cluster, b.Name) {
			continue
		}
		// A digest cannot move, so there is nothing to ask once its revision has arrived.
		if settings.Ref.Digest == "" || b.Wanted() == policy.NoRelease {
			names = append(names, b.Name)
		}
	}
	p.pollBundles(ctx, since, names)
	for _, name := range names {
		b := site.Bundle(name)
		last := b.Activity.LastPoll()
		state := b.State()
		sources = append(sources, ownership.Source{
			Name:           name,
			HasAnswered:    last.HasAnswer && !last.RequestedAt.Before(since),
			IsOnlyImported: state.Imported != "" && state.Poll.LastContact.IsZero(),
		})
	}
	return sources
}

func (p *poller) askChannels(ctx context.Context, skipChannel string, since time.Time) []ownership.Source {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	channels := p.site.Current().Desired.Channels
	sources := make([]ownership.Source, len(channels))
	var polls sync.WaitGroup
	for i := range channels {
		url := channels[i].URL()
		sources[i] = ownership.Source{Name: url, IsChannel: true}
		if url == skipChannel {
			continue
		}
		polls.Go(func() {
			poller := p.feeds.Poller(url)
			sources[i].HasAnswered = feed.IsAnswer(poller.Poll(ctx, since))
			sources[i].IsOnlyImported = channels[i].InForce.Sequence > 0 && poller.LastPoll().LastContact.IsZero()
		})
	}
	polls.Wait()
	return sources
}

func (p *poller) pollBundles(ctx context.Context, since time.Time, names []string) {
	defer watchdog.Pause(ctx)()
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	site := p.site.Current()
	isPolled := func(name string) bool {
		b := site.Bundle(name)
		return b == nil || !b.Activity.LastPoll().RequestedAt.Before(since)
	}
	names = slices.DeleteFunc(slices.Clone(names), isPolled)
	if len(names) == 0 {
		return
	}
	select {
	case p.round <- struct{}{}:
		defer func() { <-p.round }()
	case <-ctx.Done():
	}

	roundStart := time.Now()
	slots := make(chan struct{}, maxPolls)
	var polls sync.WaitGroup
	for _, name := range slices.DeleteFunc(names, isPolled) {
		fetcher := site.Bundle(name).Fetcher
		slots <- struct{}{}
		polls.Go(func() {
			defer func() { <-slots }()
			fetcher.Poll(ctx, roundStart)
			if ctx.Err() != nil {
				fetcher.PollSoon() // that poll has no time limit, and wakes the deletes that wait for it
			}
		})
	}
	polls.Wait()
}
