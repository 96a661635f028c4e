package desired

import (
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/config"
)

// linkSettings returns the config's settings for the link, with those of the channels where the config has none.
func (s *Site) linkSettings() config.LinkSettings {
	var channels []channel.Settings
	for i := range s.Channels {
		channels = append(channels, s.Channels[i].Operations.Settings)
	}
	return s.Config.LinkSettings(channels)
}
