package report

import (
	"cmp"
	"context"
	"crypto"
	"time"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/source"
)

// layerType is the media type of an archive. Registries that have a list of allowed types allow this one.
const layerType = "application/octet-stream"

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

// Deliver signs a report, and sends it.
func (c *Courier) Deliver(ctx context.Context, r Report, key crypto.Signer) error {
	if c.to.Webhook == nil {
		return c.push(ctx, r, key)
	}
	token, err := c.to.Token()
	if err != nil {
		return err
	}
	envelope, err := r.Sign(key)
	if err != nil {
		return err
	}
	return c.host.Post(ctx, c.to.Webhook, registry.EnvelopeType, token, envelope)
}

// push makes a layer of each archive. A report that cannot have its archives is still worth sending.
// If the link has cut an archive off, push fails after the report, so that the caller tries again.
func (c *Courier) push(ctx context.Context, r Report, key crypto.Signer) error {
	var cutOff error
	var layers []registry.Descriptor
	archives := r.Archives
	r.Archives = nil
	for _, archive := range archives {
		err := c.repository.EnsureBlob(ctx, archive.Data)
		if problem.Is(err, problem.SourceUnreachable) {
			cutOff = err
		} else if err == nil {
			layer := registry.Descriptor{MediaType: layerType, Digest: archive.Digest, Size: archive.Size}
			layers = append(layers, layer)
			archive.Data = nil
			r.Archives = append(r.Archives, archive)
		}
	}
	envelope, err := r.Sign(key)
	if err != nil {
		return err
	}
	return cmp.Or(c.repository.PutNote(ctx, Tag(c.site), registry.EnvelopeType, envelope, layers...), cutOff)
}
