package config

import (
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/site/window"
)

// Download says how tender may use the network link, by the config alone. LinkSettings adds the channels.
type Download struct {
	// RateLimit is in bytes a second. 0 means no limit.
	RateLimit int64
	Window    window.Window
	// PostQuantum offers the post-quantum key exchange of TLS, as Go does by default.
	PostQuantum bool

	hasRateLimit, hasWindow bool
}

func downloadFields(d *Download) decode.Fields {
	return decode.Fields{
		"rateLimit":   markSet(&d.hasRateLimit, setRateLimit(&d.RateLimit)),
		"window":      markSet(&d.hasWindow, setWindow(&d.Window)),
		"postQuantum": decode.Bool(&d.PostQuantum),
	}
}
