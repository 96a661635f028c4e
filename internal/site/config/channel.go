package config

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
)

// Channel is a channel that the site follows.
type Channel struct {
	// Source has the channel's address, its interval and who must have signed it.
	Source Bundle
	// hasOwnKeys says that Source.Keys also verify the channel's bundles, in place of the top-level keys.
	hasOwnKeys bool
}

// URL returns the channel's address.
func (c *Channel) URL() string { return c.Source.Ref.String() }

func followedChannelFields(c *Channel, files *fileReader) decode.Fields {
	return decode.Fields{
		"url": setTaggedRef(&c.Source.Ref, "stable"),
		"keys": func(key string, value *yaml.Node) error {
			c.hasOwnKeys = true
			return setOwnKeys(&c.Source, files)(key, value)
		},
		"minSignatures": decode.PositiveInt(&c.Source.MinSignatures),
		"interval":      decode.Duration(&c.Source.Interval),
	}
}

// parseFollowedChannel reads one item of the config's channels. earlier are the items before it.
func parseFollowedChannel(item *yaml.Node, defaults *Bundle, earlier []Channel, files *fileReader) (Channel, error) {
	c := Channel{Source: Bundle{
		Name:          "channel",
		SignedName:    channel.SignedName,
		Keys:          defaults.Keys,
		MinSignatures: defaults.MinSignatures,
		Interval:      defaults.Interval,
		usesKeyList:   defaults.usesKeyList,
		where:         files.position(item),
	}}
	if err := decode.Mapping("a channel", item, followedChannelFields(&c, files)); err != nil {
		return c, err
	}
	switch {
	case c.Source.Ref.Host == "":
		const hint = "add a line such as url: oci://registry.example.com/fleet/shops:stable"
		return c, decode.Refuse(item, "the channel has no url", hint)
	case slices.ContainsFunc(earlier, func(other Channel) bool { return other.URL() == c.URL() }):
		return c, decode.Refuse(item, "the channel is listed twice", "remove one of the two entries")
	case len(c.Source.Keys) == 0 && !c.Source.usesKeyList:
		const hint = "add the path of a public key file to keys; a channel must always be signed"
		return c, decode.Refuse(item, "no public key is configured to verify the channel", hint)
	default:
		return c, nil
	}
}
