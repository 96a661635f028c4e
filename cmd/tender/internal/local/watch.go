package local

import (
	"context"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/status"
)

// pollInterval is for what sends no events: the pods in a tree, and a daemon that is stopped.
const pollInterval = 2 * time.Second

// Watch passes each new status to send, also across restarts of the daemon, until ctx ends. name and tree select
// as in Status and Tree. Watch never runs the agent in this process, because that would keep a daemon from starting.
func (c Client) Watch(ctx context.Context, name string, tree bool, send func(status.Site)) error {
	daemon, err := c.Daemon()
	if err != nil {
		return err
	}
	forward := func(site status.Site, err error) error {
		if err == nil {
			send(site)
		}
		return err
	}
	for {
		if tree {
			err = forward(daemon.Tree(ctx, name))
		} else {
			err = daemon.Watch(ctx, func(site status.Site) error { return forward(status.Only(site, name)) })
		}
		if err != nil && !problem.IsUsage(err) {
			// The daemon may have stopped. Status falls back to the store.
			err = forward(c.Status(ctx, name))
		}
		if err != nil {
			return err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil
		}
	}
}
