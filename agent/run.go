// Package agent is the daemon: it keeps each configured bundle fetched and applied.
//
// This package only builds the parts, and answers the control socket and the probes.
// docs/architecture.md has a picture of the parts, and internal/site/policy has their rules.
package agent

import (
	"context"
	"io"

	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/status"
)

// Options say which box to manage.
type Options struct {
	// ConfigFile defaults to /etc/tender/config.yaml.
	ConfigFile string
	// Log gets the log, in the level and format of the config. Default: none.
	Log io.Writer
	// OnReady, if set, is called once the store is open and commands are answered.
	OnReady func()
}

// Status is what `tender status -o json` prints, and marshals to that.
type Status = status.Site

// Run manages the box until ctx ends, and then returns nil. It returns an error
// only if it cannot start, cannot go on with a changed config, or finds its
// store damaged; a new process then rebuilds that.
//
// To render, it starts the running program again under the name tender-render.
// That process ends while packages are initialised, and never reaches main.
func Run(ctx context.Context, options Options) error {
	d, err := start(ctx, defaultSetup(options))
	if err != nil {
		return err
	}
	defer d.close()
	<-d.env.Life.Done()
	if ctx.Err() == nil {
		return context.Cause(d.env.Life)
	}
	d.env.Log.Info("stopping")
	return nil
}

// RunOnce polls the channels, applies or repairs every bundle, and reports.
// How that went is in the Status. The error is for a pass that could not be made.
func RunOnce(ctx context.Context, options Options) (Status, error) {
	d, err := start(ctx, oneShotSetup(options))
	if err != nil {
		return Status{}, err
	}
	defer d.close()
	return d.api.Do(ctx, control.Request{Verb: control.Sync})
}

// ServeWhile answers the tender command while fn runs, and does nothing unasked.
// It is how those commands work when no daemon runs.
func ServeWhile(ctx context.Context, options Options, fn func()) error {
	d, err := start(ctx, oneShotSetup(options))
	if err != nil {
		return err
	}
	defer d.close()
	fn()
	return nil
}
