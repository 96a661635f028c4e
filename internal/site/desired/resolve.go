package desired

import (
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/store"
)

// Records is what Resolve reads of the store.
type Records interface {
	Feed(name string) (store.Feed, error)
	State(bundle string) (store.State, error)
}

// WithFeeds returns records as they would be if the given feeds were stored.
func WithFeeds(records Records, feeds map[string]store.Feed) Records { return overlay{records, feeds} }

type overlay struct {
	Records
	feeds map[string]store.Feed
}

func (o overlay) Feed(name string) (store.Feed, error) {
	if feed, isGiven := o.feeds[name]; isGiven {
		return feed, nil
	}
	return o.Records.Feed(name)
}

// FromConfig returns what a site should run when it has no store yet.
func FromConfig(cfg *config.Config) *Site {
	site := &Site{Config: cfg, Link: cfg.LinkSettings(nil)}
	for _, b := range cfg.Bundles {
		site.Bundles = append(site.Bundles, Bundle{Bundle: b})
	}
	for _, c := range cfg.Channels {
		site.Channels = append(site.Channels, Channel{Source: Bundle{Bundle: c.Source}})
	}
	if cfg.KeyList != nil {
		site.KeyList = &KeyList{Ref: cfg.KeyList.Ref}
	}
	return site
}

// Resolve returns what a site should run under its config, and the key list and channels on record.
// It verifies those records again, under the given keys.
func Resolve(cfg *config.Config, keys config.Keys, records Records) (*Site, error) {
	site := FromConfig(cfg)
	var listed *listedKeys
	if site.KeyList != nil {
		record, err := records.Feed(store.KeyList)
		if err != nil {
			return nil, err
		}
		listed = site.KeyList.open(record, keys.Roots, cfg.KeyList.Alternatives)
	}
	for i := range site.Bundles {
		site.Bundles[i].useKeyList(listed)
	}

	var removals []removalResolver
	for i := range site.Channels {
		r := &channelResolver{
			site: site, records: records, listed: listed, settings: &cfg.Channels[i], channel: &site.Channels[i],
		}
		entries, err := r.addBundles(keys.Channels[r.channel.URL()])
		if err != nil {
			return nil, err
		}
		removals = append(removals, removalResolver{r, entries})
	}
	site.Link = site.linkSettings()
	// Removals come last, so that a bundle which any channel gives is not removed.
	for _, r := range removals {
		if err := r.addRemovals(); err != nil {
			return nil, err
		}
	}
	return site, nil
}
