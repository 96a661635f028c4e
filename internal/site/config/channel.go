package config

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/source"
)

// Channel is a channel that the site follows.
type Channel struct {
	// Source has the channel's address, its interval and who must have signed it.
	Source  Bundle
	ownKeys bool
}

// URL returns its address.
func (c *Channel) URL() string { return c.Source.Ref.String() }

// channel returns the channel at url, or nil.
func (c *Config) channel(url string) *Channel {
	if i := slices.IndexFunc(c.Channels, func(c Channel) bool { return c.URL() == url }); i >= 0 {
		return &c.Channels[i]
	}
	return nil
}

// shapes is the part of the file that applies to the bundles of channels.
type shapes struct {
	decoder *decoder
	draft   *draft
	// overlays are the bundles that have a name and no url.
	overlays map[string]*yaml.Node
	// samples have each file that those and the defaults name. They need not be whole.
	samples []Bundle
}

func (d *decoder) channelFields(c *Channel) fields {
	return fields{
		"url": d.tagged(&c.Source.Ref),
		"keys": func(key string, value *yaml.Node) error {
			c.ownKeys = true
			return d.ownKeys(&c.Source)(key, value)
		},
		"minSignatures": d.count(&c.Source.MinSignatures),
		"interval":      d.duration(&c.Source.Interval),
	}
}

func (d *decoder) channels(c *draft) error {
	if len(items(c.channels)) == 0 {
		return nil
	} else if c.channels.Kind != yaml.SequenceNode {
		return d.fail(c.channels, "channels must be a list", `start each channel with a dash, as in "- url: oci://…"`)
	}
	base, err := d.bundle(c, nil, nil)
	if err != nil {
		return err
	}
	c.shapes = &shapes{decoder: d, draft: c, overlays: map[string]*yaml.Node{}}
	for _, node := range items(c.channels) {
		next := Channel{Source: Bundle{
			Name: "channel", where: d.where(node.Line), SignedName: channel.SignedName,
			Keys: base.Keys, rotates: base.rotates, MinSignatures: base.MinSignatures, Interval: base.Interval,
		}}
		switch err := d.mapping("a channel", node, d.channelFields(&next)); {
		case err != nil:
			return err
		case next.Source.Ref.Host == "":
			return d.fail(node, "the channel has no url", "add one, as in url: oci://registry.example.com/fleet/shops:stable")
		case c.channel(next.URL()) != nil:
			return d.fail(node, "the channel is listed twice", "keep one")
		case len(next.Source.Keys) == 0 && !next.Source.rotates:
			return d.fail(node, "the channel has no keys to verify it with", "list a public key under keys; a channel is never taken unsigned")
		}
		c.Channels = append(c.Channels, next)
	}
	c.shapes.samples = []Bundle{base}
	return nil
}

// tagged takes an address that can move.
func (d *decoder) tagged(place *source.Ref) setter {
	return func(key string, value *yaml.Node) error {
		if err := d.ref(place, source.ParseRef)(key, value); err != nil || (place.Tag != "" && place.Digest == "") {
			return err
		}
		return d.fail(value, fmt.Sprintf("%s needs a tag, and no digest", key), "write it as oci://registry.example.com/fleet/shops:stable")
	}
}

// finishFleet checks what goes across the keys that make a site part of a fleet.
func (d *decoder) finishFleet(c *draft) error {
	if !c.isNamed && (len(c.Channels) > 0 || c.Report != nil) {
		return &Error{d.file, "channels and report need the site's name", "set site; boxes that are cloned from one image share their host name"}
	}
	if err := c.Report.check(c.Registries); err != nil {
		return err
	}
	return d.keyList(c)
}
