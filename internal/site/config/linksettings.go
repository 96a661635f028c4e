package config

import (
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/site/window"
)

const (
	// minChannelReportInterval keeps a slip in a channel file from making a whole fleet flood its registry.
	minChannelReportInterval = 5 * time.Minute
	// alwaysOpen is the text of a window with no periods.
	alwaysOpen = "always"
)

// LinkSettings are the settings for the network link that either the config or a channel may set.
type LinkSettings struct {
	// ReportInterval is 0 if the site sends no report.
	ReportInterval time.Duration
	// RateLimit is in bytes a second. 0 means no limit.
	RateLimit      int64
	DownloadWindow window.Window
}

// LinkSettings takes each setting from the config if that has the key, or else from the first channel that has it.
// A channel's value that this release cannot read counts as not set.
func (c *Config) LinkSettings(channels []channel.Settings) LinkSettings {
	link := LinkSettings{RateLimit: c.Download.RateLimit, DownloadWindow: c.Download.Window}
	if c.Report != nil {
		link.ReportInterval = c.Report.Interval
	}
	for _, from := range slices.Backward(channels) {
		interval, err := time.ParseDuration(from.Report.Interval)
		if err == nil && c.Report != nil && !c.Report.hasInterval {
			link.ReportInterval = max(interval, minChannelReportInterval)
		}
		if limit, isValid := parseRateLimit(from.Download.RateLimit); isValid && !c.Download.hasRateLimit {
			link.RateLimit = limit
		}
		if spans, isValid := parseWindow(from.Download.Window); isValid && !c.Download.hasWindow {
			link.DownloadWindow = spans
		}
	}
	return link
}

func parseWindow(texts []string) (spans window.Window, isValid bool) {
	if slices.Equal(texts, []string{alwaysOpen}) {
		return nil, true
	}
	for _, text := range texts {
		span, err := window.Parse(text)
		if err != nil {
			return nil, false
		}
		spans = append(spans, span)
	}
	return spans, len(spans) > 0
}

// markSet records that the config has a key, which then wins over a channel even if it has the default value.
func markSet(isSet *bool, set decode.Setter) decode.Setter {
	return func(key string, value *yaml.Node) error {
		*isSet = true
		return set(key, value)
	}
}
