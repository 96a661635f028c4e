package cluster

import (
	"context"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/config"
)

// Describe returns what a cluster of the config says about itself, which is nothing if it cannot be reached.
// It only reads, so it skips the check of the cluster's identity.
func (p *Pool) Describe(ctx context.Context, cfg *config.Config, name string) apply.Description {
	c := p.connection(cfg, name)
	if c == nil {
		return apply.Description{}
	}
	engine, err := c.borrow()
	if err != nil {
		return apply.Description{}
	}
	return engine.Describe(ctx)
}

// borrow returns the bundles' engine, or else one that is not kept: a kept engine would be probed every minute.
func (c *connection) borrow() (Engine, error) {
	c.mu.Lock()
	engine := c.engine
	c.mu.Unlock()
	if engine != nil {
		return engine, nil
	}
	config, err := c.settings.Load()
	if err != nil {
		return nil, err
	}
	config.UserAgent = version.UserAgent()
	return c.newEngine(config)
}
