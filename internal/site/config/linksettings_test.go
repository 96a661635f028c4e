package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/channel"
)

func settingsOf(t *testing.T, lines string) channel.Settings {
	t.Helper()
	document, err := ParseChannel("c.yaml", []byte(lines+"\nbundles: []"))
	require.NoError(t, err)
	operations, err := channel.ParseOperations(document.Operations.JSON())
	require.NoError(t, err)
	return operations.Settings
}

func TestLinkSettings(t *testing.T) {
	const report = "report: {url: oci://registry.invalid/reports"
	all := settingsOf(t, "report: {interval: 1h}\ndownload: {rateLimit: 1kB/s, window: 01:00-05:00 UTC}")
	for name, c := range map[string]struct {
		config   string
		channels []channel.Settings
		want     string
	}{
		"no channel sets any": {report + "}", []channel.Settings{{}}, "24h0m0s 0 "},
		"a channel sets all":  {report + "}", []channel.Settings{all}, "1h0m0s 1000 01:00-05:00 UTC"},
		"no reports":          {"", []channel.Settings{all}, "0s 1000 01:00-05:00 UTC"},
		"the config wins, also with its default values": {
			report + ", interval: 24h}\ndownload: {rateLimit: off, window: always}", []channel.Settings{all},
			"24h0m0s 0 ",
		},
		"the config wins key by key": {
			"download: {rateLimit: 2kB/s}", []channel.Settings{all}, "0s 2000 01:00-05:00 UTC",
		},
		"the first channel wins key by key": {
			report + "}", []channel.Settings{settingsOf(t, "download: {window: always}"), all}, "1h0m0s 1000 ",
		},
		"a cron window": {
			"", []channel.Settings{settingsOf(t, "download: {window: {cron: 0 2 * * *, duration: 2h, timeZone: UTC}}")},
			"0s 0 0 2 * * * 2h UTC",
		},
		"values that no push would sign": {report + "}", []channel.Settings{{
			Report:   channel.ReportSettings{Interval: "1ms"},
			Download: channel.DownloadSettings{RateLimit: "1B/s", Window: []string{"at full moon"}},
		}}, "5m0s 0 "},
	} {
		cfg, err := Load(writeConfig(t, minimalConfig+"site: shop\n"+c.config))
		require.NoError(t, err, name)
		link := cfg.LinkSettings(c.channels)
		assert.Equal(t, c.want, fmt.Sprint(link.ReportInterval, link.RateLimit, link.DownloadWindow), name)
	}
}

func TestAChannelFileRefusesUnsafeSettings(t *testing.T) {
	for line, key := range map[string]string{
		"report: {interval: 4m}":                 "interval",
		"report: {url: https://hook.invalid}":    "report.url",
		"report: {tokenFile: token}":             "report.tokenFile",
		"report: oci://registry.invalid/reports": "report",
		"download: {postQuantum: false}":         "download.postQuantum",
		"download: {rateLimit: 1B/s}":            "rateLimit",
		"download: {window: never}":              "window",
		"maxAge: 0":                              "maxAge",
		"maxAge: [1h]":                           "maxAge",
	} {
		_, err := ParseChannel("c.yaml", []byte(line+"\nbundles: []"))
		assert.ErrorContains(t, err, key, line)
	}
}
