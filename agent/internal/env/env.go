// Package env has the resources that every part of the daemon uses, and that outlive a reload.
package env

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/tender-edge/tender/agent/internal/gc"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/render/rendercache"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/metrics"
	"github.com/tender-edge/tender/internal/trust/sitekey"
	"github.com/tender-edge/tender/store"
)

// Env never changes, and all that it points to is safe for concurrent use.
type Env struct {
	// Life ends when the daemon stops.
	Life context.Context
	// IsOneShot is set when a command runs with no daemon. The parts then serve requests, and do nothing unasked.
	IsOneShot bool

	Store   *store.Store
	Renders *rendercache.Dir
	GC      *gc.Collector
	// Key signs the site's reports and provenance.
	Key *sitekey.Key
	// Identity decrypts the values that are encrypted for this site.
	Identity *sitekey.Identity

	Log   *slog.Logger
	Meter *metrics.Meter
	Group *sched.Group
	// StatusChanges tells of anything that may change the status.
	StatusChanges *sched.Broadcaster

	// sealKey is nil unless systemd provides it.
	sealKey []byte
}

// New returns the resources of a daemon whose store is open.
func New(life context.Context, stateDir string, db *store.Store, log *slog.Logger, isOneShot bool) *Env {
	sealKey := config.SealKey()
	renders := rendercache.NewDir(stateDir, sealKey)
	return &Env{
		Life: life, IsOneShot: isOneShot, Store: db, Renders: renders, GC: gc.New(db, renders, log),
		Key: sitekey.In(stateDir), Log: log, Meter: metrics.NewMeter(), Group: sched.NewGroup(log),
		StatusChanges: &sched.Broadcaster{}, sealKey: sealKey, Identity: sitekey.IdentityIn(stateDir),
	}
}

// SumValue returns a fingerprint of a value that may be a short secret. Where systemd provides the seal key,
// the state folder alone must give no way to guess a secret, so the fingerprint depends on that key too.
func (e *Env) SumValue(text string) string { return e.Key.Sum(fmt.Sprintf("%x %s", e.sealKey, text)) }

// Start starts the owner of an inbox. For a one-shot command, it leaves out the step.
func (e *Env) Start(inbox *sched.Inbox, step sched.Step) {
	if e.IsOneShot {
		step = nil
	}
	inbox.Start(step)
}

// CountTraffic records bytes that were exchanged with a registry.
func (e *Env) CountTraffic(registry string, sent, received int) {
	e.Meter.Traffic(registry, sent, received)
	e.Store.AddTraffic(sent, received)
}

// Link returns the settings for a request that gives up after stallTimeout with no progress.
func (e *Env) Link(cfg *config.Config, stallTimeout time.Duration) registry.Link {
	return registry.Link{
		UserAgent: version.UserAgent(), StallTimeout: stallTimeout, Count: e.CountTraffic,
		NoPostQuantum: !cfg.Download.PostQuantum,
	}
}

// ScratchDir returns the folder for temporary files in a state folder.
func ScratchDir(stateDir string) string { return filepath.Join(stateDir, "scratch") }
