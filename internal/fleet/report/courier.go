package report

import (
	"context"
	"time"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/source"
)

// Host returns a registry or a webhook's server. Its mirrors play no part: they take no writes, and lag.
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

// NewCourier makes no request.
func NewCourier(cfg *config.Config, link registry.Link) *Courier {
	host := Host(cfg.Report.Host(), cfg.Registries, link)
	return &Courier{cfg.Report, cfg.Site, host, host.Writable(cfg.Report.Repository.Repository)}
}

// Clock returns the time by the destination's last answer, or the zero time.
func (c *Courier) Clock() time.Time { return c.host.Clock() }

// Pause returns how long the destination has asked to be left alone.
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
