package feed

import (
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// Channel is a verified artifact of a channel. With rings, the site has yet to choose its state from it.
type Channel struct {
	policy.ChannelOffer
	url      string
	artifact *source.Artifact
	// download gets one part of the artifact. It is nil if the artifact is all there.
	download func(part string) error
}

// ReadChannel reads a verified artifact as the channel at url.
// With an error, the result has a sequence if the channel is that one, and this release cannot use it.
func ReadChannel(artifact *source.Artifact, url string) (c Channel, err error) {
	c = Channel{url: url, artifact: artifact, ChannelOffer: policy.ChannelOffer{
		Digest: artifact.Digest(), Signers: artifact.Signers(), Signatures: artifact.Signatures(),
	}}
	if artifact.HasPart(channel.RingsPart) {
		c.Rings, err = channel.RingsOf(artifact, url)
	} else {
		c.Document, err = channel.Of(artifact, url)
	}
	return c, err
}

// Offer returns the offer of the channel. records are those that the site under judgement was resolved from.
func (c Channel) Offer(holder *view.Holder, records desired.Records) Offer {
	return Offer{Feed: c.url, Judge: func(site *desired.Site) (Change, error) {
		followed := site.Channel(c.url)
		if followed == nil || policy.IsInForce(followed, c.Digest) {
			return nil, nil
		}
		return c.change(holder.Current(), site, records)
	}}
}

// change returns the change that puts the channel in force. It downloads the site's state, if that is needed.
func (c Channel) change(current *view.Site, site *desired.Site, records desired.Records) (Change, error) {
	followed := site.Channel(c.url)
	keys := followed.Source.Fingerprints()
	record, err := records.Feed(c.url)
	if err != nil {
		return nil, err
	}
	if refusal := policy.AdmitChannel(followed, keys, record, c.ChannelOffer); refusal != nil {
		return nil, refusal
	}
	offer := c.ChannelOffer
	if offer.Operations, err = c.readOperations(); err != nil {
		return nil, err
	}
	if offer.Rings != nil {
		cfg := site.Config
		update := policy.RingUpdate{
			Snapshot: policy.Snapshot{Site: site, State: current.State}, URL: c.url, Record: record, Offer: offer,
			Read: c.read,
			Resolve: func(record store.Feed) (*desired.Site, error) {
				feeds := desired.WithFeeds(records, map[string]store.Feed{c.url: record})
				return desired.Resolve(cfg, cfg.ReadKeys(), feeds)
			},
		}
		if offer, site, err = update.Complete(); err != nil {
			return nil, err
		}
	}
	orphans := current.Orphans()
	return func(record store.Feed) (store.Feed, error) {
		if refusal := policy.AdmitChannel(followed, keys, record, offer); refusal != nil {
			return record, refusal
		}
		return policy.WithChannelState(site, c.url, orphans, record, offer), nil
	}, nil
}

func (c Channel) read(state channel.State) (*channel.Document, error) {
	if c.download != nil {
		if err := c.download(state.Part()); err != nil {
			return nil, err
		}
	}
	return state.Read(c.artifact)
}

func (c Channel) readOperations() (channel.Operations, error) {
	if c.download != nil && c.artifact.HasPart(channel.OperationsPart) {
		if err := c.download(channel.OperationsPart); err != nil {
			return channel.Operations{}, err
		}
	}
	return channel.OperationsOf(c.artifact)
}
