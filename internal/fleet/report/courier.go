package report

import (
	"context"
	"time"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/source"
)

// Host connects to a registry or a webhook's server. It ignores mirrors, because they accept no writes and may lag.
func Host(name string, settings map[string]source.Registry, link registry.Link) *registry.Host {
	return source.NewHost(name, settings, link)
}

// Courier delivers a site's reports under one config.
type Courier struct {
	to         *config.Report
	site       string
	host       *registry.Host
	repository *registry.Repository
}

// NewCourier returns a courier for the destination in a config. It makes no request.
func NewCourier(cfg *config.Config, link registry.Link) *Courier {
	host := Host(cfg.Report.Host(), cfg.Registries, link)
	return &Courier{cfg.Report, cfg.Site, host, host.Writable(cfg.Report.Repository.Repository)}
}

// Clock returns the time according to the destination's last response, or the zero time.
func (c *Courier) Clock() time.Time { return c.host.Clock() }

// Pause returns how long the destination has asked clients to wait, with Retry-After.
func (c *Courier) Pause() time.Duration { return c.host.Pause() }

// Deliver sends a signed report.
func (c *Courier) Deliver(ctx context.Context, envelope []byte) error {
	if c.to.Webhook == nil {
		return c.repository.PutNote(ctx, Tag(c.site), registry.EnvelopeType, envelope)
	}
	token, err := c.to.Token()
	if err != nil {
		return err
	}
	return c.host.Post(ctx, c.to.Webhook, registry.EnvelopeType, token, envelope)
}
