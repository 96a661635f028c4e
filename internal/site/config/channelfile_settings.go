package config

import (
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/site/window"
)

func channelReportFields(r *channel.ReportSettings) decode.Fields {
	return decode.Fields{
		"interval":  keepText(&r.Interval, decode.DurationAtLeast(new(time.Duration), minChannelReportInterval)),
		"url":       refuseSiteKey("report", "; to tell publishers where the reports are, use the key reports"),
		"tokenFile": refuseSiteKey("report", ""),
	}
}

func setChannelReport(target *channel.ReportSettings) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if value.Kind == yaml.ScalarNode && !decode.IsNull(value) {
			return decode.Refuse(value, "report must be a mapping",
				`did you mean "reports"? If not: write it like report: {interval: 1h}`)
		}
		return decode.Mapping(key, value, channelReportFields(target))
	}
}

func channelDownloadFields(d *channel.DownloadSettings) decode.Fields {
	return decode.Fields{
		"rateLimit":   keepText(&d.RateLimit, setRateLimit(new(int64))),
		"window":      keepWindow(&d.Window),
		"postQuantum": refuseSiteKey("download", ""),
	}
}

func setMaxAge(target *string) decode.Setter {
	return keepText(target, decode.DurationAtLeast(new(time.Duration), time.Second))
}

// keepText checks a single value, and stores it as it was typed.
func keepText(target *string, check decode.Setter) decode.Setter {
	return func(key string, value *yaml.Node) error {
		*target = strings.TrimSpace(value.Value)
		return check(key, value)
	}
}

// keepWindow checks a window, and stores the text of each period.
func keepWindow(target *[]string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		var checked window.Window
		if err := setWindow(&checked)(key, value); err != nil {
			return err
		}
		if len(checked) == 0 {
			*target = []string{alwaysOpen}
		}
		for _, span := range checked {
			*target = append(*target, window.Window{span}.String())
		}
		return nil
	}
}

func refuseSiteKey(parent, moreHint string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		key = parent + "." + key
		return decode.Refuse(value, "a channel cannot set "+key, "set "+key+" in each site's config"+moreHint)
	}
}
