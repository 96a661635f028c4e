package channel

import (
	"strings"
	"time"
)

// Settings are what a channel sets at the sites whose configs do not. Each value has the syntax of the config,
// and is empty if the channel does not set it.
type Settings struct {
	Report   ReportSettings   `json:"report,omitzero"`
	Download DownloadSettings `json:"download,omitzero"`
	// MaxAge is the time after its signing at which the channel is stale.
	MaxAge string `json:"maxAge,omitempty"`
}

// ReportSettings has no URL, so that a channel cannot redirect a site's reports.
type ReportSettings struct {
	Interval string `json:"interval,omitempty"`
}

// DownloadSettings has nothing about TLS, which only a site decides.
type DownloadSettings struct {
	RateLimit string `json:"rateLimit,omitempty"`
	// Window has the window's periods, or only "always".
	Window []string `json:"window,omitempty"`
}

// AgeLimit returns MaxAge, or 0 if the channel never gets stale.
func (s Settings) AgeLimit() time.Duration {
	limit, _ := time.ParseDuration(s.MaxAge) // a syntax of a later release counts as no limit
	return max(limit, 0)
}

// NeedsRenewal reports whether the channel should be signed again. That is at half of its maxAge, which leaves the
// other half for a publisher that is late and for the sites' polls.
func (d *Document) NeedsRenewal(now time.Time) bool {
	limit := d.Operations.AgeLimit()
	return limit > 0 && now.Sub(d.PublishedAt).Abs() >= limit/2
}

// Setting is one key of a channel file that skips the rings, with its value as text.
type Setting struct{ Key, Value string }

// FleetSettings returns all keys of the channel file that are among the operations, also those with no value.
func (o Operations) FleetSettings() []Setting {
	return []Setting{
		{"report.interval", o.Report.Interval},
		{"download.rateLimit", o.Download.RateLimit},
		{"download.window", strings.Join(o.Download.Window, "; ")},
		{"maxAge", o.MaxAge},
		{"recipients", strings.Join(o.Recipients, ", ")},
	}
}

// SettingChange is what a push does to a Setting. From or To is empty where the key is not set.
type SettingChange struct {
	Key  string `json:"key"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// SettingChanges returns how the settings and recipients of Next differ from those of Last, which may be nil.
func (c Change) SettingChanges() (changes []SettingChange) {
	var last Operations
	if c.Last != nil {
		last = c.Last.Operations
	}
	before := last.FleetSettings()
	for i, setting := range c.Next.Operations.FleetSettings() {
		if setting.Value != before[i].Value {
			changes = append(changes, SettingChange{setting.Key, before[i].Value, setting.Value})
		}
	}
	return changes
}
