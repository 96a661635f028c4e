package feed

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// receiver downloads, verifies and stores the state that a feed's address offers.
type receiver struct {
	env         *env.Env
	site        *view.Holder
	resolver    Resolver
	pollKeyList func(context.Context, *desired.Bundle, time.Time) error
	log         *slog.Logger
}

func (r receiver) receiveKeyList(ctx context.Context, ref source.Ref) error {
	site := r.site.Current()
	if inForce := site.Desired.KeyList; inForce == nil || inForce.Digest == ref.Digest {
		return nil
	}
	annotations, err := site.FeedSources.Annotations(ctx, ref)
	if err != nil {
		return err
	}
	change, err := KeyListOffer(ref.Digest, []byte(annotations[registry.NoteAnnotation])).Judge(site.Desired)
	if change == nil {
		return err
	}
	var accepted store.Feed
	// A key is revoked even while the disk takes no writes.
	err = update(r.env.Store.UpdateBestEffort, store.KeyList, func(record store.Feed) (_ store.Feed, err error) {
		accepted, err = change(record)
		return accepted, err
	})
	if err != nil {
		return err
	}
	r.log.Info("accepted a new key list", "number", accepted.Sequence)
	return r.resolver.Resolve(ctx, nil)
}

func (r receiver) receiveChannel(ctx context.Context, url string, ref source.Ref, since time.Time) error {
	c := r.site.Current().Desired.Channel(url)
	if c == nil || policy.IsInForce(c, ref.Digest) {
		return nil
	}
	if err := r.pollKeyList(ctx, &c.Source, since); err != nil {
		return err
	}
	site := r.site.Current() // with the keys of now
	if c = site.Desired.Channel(url); c == nil {
		return nil
	}
	err := withChannel(ctx, r.env, site, c, ref, func(offer Channel, unusable error) error {
		return r.accept(site, c, offer, unusable)
	})
	switch {
	case policy.IsDistrust(err) && ref.Digest == c.InForce.Digest:
		return nil // no new signature has come, and the warning stands
	case err != nil:
		return err
	default:
		return r.resolver.Resolve(ctx, nil)
	}
}

// accept stores a channel, or only its sequence if the channel is newer but cannot be used.
func (r receiver) accept(site *view.Site, c *desired.Channel, offer Channel, unusable error) error {
	if offer.Sequence() == 0 {
		return unusable
	}
	record, err := r.env.Store.Feed(c.URL())
	if err != nil {
		return err
	}
	if refusal := policy.AdmitChannel(c, c.Source.Fingerprints(), record, offer.ChannelOffer); refusal != nil {
		return refusal
	}
	if unusable == nil {
		unusable = r.storeChannel(site, offer)
	}
	if unusable != nil {
		err := Edit(r.env.Store, c.URL(), func(record *store.Feed) {
			*record = policy.WithUnusableState(*record, offer.ChannelOffer)
		})
		return cmp.Or(err, unusable)
	}
	r.log.Info("accepted a new version of the channel", "sequence", offer.Sequence(), "digest", offer.Digest)
	return nil
}

func (r receiver) storeChannel(site *view.Site, offer Channel) error {
	change, err := offer.change(site, site.Desired, r.env.Store)
	if err != nil {
		return err
	}
	return Update(r.env.Store, offer.url, change)
}

// withChannel downloads and verifies a channel, and passes the result of ReadChannel to use. Of a channel with
// rings, it downloads only the rings at first. It leaves no blob behind, except that of a download which was cut off.
func withChannel(
	ctx context.Context, env *env.Env, site *view.Site, c *desired.Channel, ref source.Ref,
	use func(Channel, error) error,
) error {
	keys, err := c.Source.Policy()
	if err != nil {
		return err
	}
	keys.Admit = channel.Admit
	keys.OnlyPart = channel.RingsPart
	blobs := env.GC.Lease()
	defer blobs.Release()
	artifact, err := site.FeedSources.Fetch(ctx, ref, keys, blobs, nil)
	if err != nil {
		return err
	}
	offer, err := ReadChannel(artifact, c.URL())
	offer.download = func(part string) error { return site.FeedSources.FetchPart(ctx, ref, artifact, part) }
	if err = use(offer, err); !problem.Is(err, problem.SourceUnreachable) {
		env.GC.Collect() // this finds the blobs leased, so Release collects them
	}
	return err
}

// PreviewChannels returns what the site should run under the states that its channels offer now, and stores nothing.
// It also returns, by URL, why a channel's state could not be had.
func PreviewChannels(ctx context.Context, env *env.Env, holder *view.Holder) (*desired.Site, map[string]error, error) {
	site := holder.Current()
	records := map[string]store.Feed{}
	failures := map[string]error{}
	for i := range site.Desired.Channels {
		c := &site.Desired.Channels[i]
		record, isNews, err := previewChannel(ctx, env, holder, c)
		switch {
		case !IsAnswer(err):
			failures[c.URL()] = err
		case isNews:
			records[c.URL()] = record
		}
	}
	next, err := desired.Resolve(site.Config(), site.Config().ReadKeys(), desired.WithFeeds(env.Store, records))
	return next, failures, err
}

func previewChannel(
	ctx context.Context, env *env.Env, holder *view.Holder, c *desired.Channel,
) (record store.Feed, isNews bool, _ error) {
	site := holder.Current()
	ref, err := site.FeedSources.Resolve(ctx, c.Source.Ref, "")
	if err != nil || (ref.Digest == c.InForce.Digest && (c.Ring == nil || !c.Ring.IsMisplaced)) {
		return store.Feed{}, false, err
	}
	err = withChannel(ctx, env, site, c, ref, func(offer Channel, err error) error {
		if err == nil {
			record, err = env.Store.Feed(c.URL())
		}
		if err == nil {
			record, isNews, err = offer.Offer(holder, env.Store).Preview(site.Desired, record)
		}
		return err
	})
	return record, isNews, err
}
