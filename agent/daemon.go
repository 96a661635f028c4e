package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/store"
)

const (
	// stuckAfter is well above the timeout of any one request, and the time that a slow box needs
	// to render a large bundle.
	stuckAfter = 5 * time.Minute
	// damagedCloseTimeout is how long a damaged store gets to close.
	damagedCloseTimeout = 5 * time.Second
)

var (
	errStopped = errors.New("the daemon stopped before the command finished")
	errDamaged = problem.WithHint(errors.New("the state folder was damaged or deleted while tender was running"),
		"start tender again to rebuild the state folder; a systemd service or a static pod restarts automatically")
)

// setup is Options with what only this package chooses.
type setup struct {
	Options
	isOneShot  bool
	newEngine  cluster.NewEngine
	stuckAfter time.Duration
}

func defaultSetup(options Options) setup {
	options.ConfigFile = cmp.Or(options.ConfigFile, config.DefaultFile)
	return setup{Options: options, newEngine: cluster.RealEngine, stuckAfter: stuckAfter}
}

func oneShotSetup(options Options) setup {
	s := defaultSetup(options)
	s.isOneShot = true
	return s
}

// daemon builds the parts, starts them, and stops them in order. No part knows of it.
type daemon struct {
	env        *env.Env
	stop       context.CancelCauseFunc
	logStyle   logStyle
	logTail    logTail
	supervisor *supervisor.Supervisor
	api        *api
	// closeSocket gives the commands that are under way a few seconds to end.
	closeSocket func()
}

// start returns a daemon that runs until ctx ends, or until it fails.
func start(ctx context.Context, s setup) (*daemon, error) {
	cfg, err := supervisor.LoadConfig(s.ConfigFile)
	if err != nil {
		return nil, err
	}
	db, err := openStore(ctx, cfg.StateDir)
	if err != nil {
		return nil, err
	}
	// The daemon's life has a cause of its own, which the commands that it cuts off report.
	life, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { stop(errStopped) })
	d := &daemon{stop: stop}
	d.logStyle.follow(cfg)
	log := d.logStyle.logger(io.MultiWriter(&d.logTail, cmp.Or(s.Log, io.Discard)))
	d.env = env.New(life, cfg.StateDir, db, log, s.isOneShot)
	if err := d.build(cfg, s); err != nil {
		stop(errStopped)
		d.env.Group.Wait()
		return nil, errors.Join(err, db.Close())
	}
	d.run(cfg)
	if s.OnReady != nil {
		s.OnReady()
	}
	return d, nil
}

func openStore(ctx context.Context, stateDir string) (*store.Store, error) {
	db, err := store.Open(ctx, stateDir)
	if errors.Is(err, store.ErrInUse) {
		return nil, problem.WithHint(err,
			"use `tender status` and `tender sync` to talk to the running daemon; "+
				"to run a second daemon, give it another stateDir")
	}
	if err != nil {
		return nil, err
	}
	_ = os.RemoveAll(env.ScratchDir(stateDir)) // what a power cut has left; a read-only disk keeps it
	return db, nil
}

func (d *daemon) build(cfg *config.Config, s setup) (err error) {
	if err := dropClonedKeys(d.env, cfg); err != nil {
		return err
	}
	if err := state.MarkIfCopied(d.env.Store); err != nil {
		return err
	}
	d.supervisor, err = supervisor.New(supervisor.Options{
		Env: d.env, Config: cfg, File: s.ConfigFile, NewEngine: s.newEngine, Fail: d.stop,
	})
	if err != nil {
		return err
	}
	d.api = newAPI(d.supervisor, s, d.logTail.bytes)
	d.closeSocket, err = control.Serve(d.env.Life, cfg.StateDir, d.api)
	return err
}

func (d *daemon) run(cfg *config.Config) {
	env := d.env
	for _, p := range env.Store.Problems() {
		if p.Code == problem.StoreRebuilt {
			env.Log.Warn("rebuilt the database", "code", p.Code, "error", p.Message)
		}
	}
	_, _ = env.Key.Signer() // this makes the key at the first start; a report tells if the disk refuses it
	if _, err := env.Identity.Recipient(); err != nil {
		env.Log.Warn("the site cannot use encrypted values", "error", err)
	}
	env.Group.Go(d.stopOnDamage)
	if env.IsOneShot {
		d.supervisor.Start(d.logStyle.follow)
		return
	}

	site := d.supervisor.Site
	env.Log.Info("started", "version", version.String(), "site", cfg.Site, "bundles", len(site.Current().Bundles))
	listener := &listener{env: env, status: d.api.status, handler: routes(d.api)}
	listener.listen(cfg.Listen)
	d.supervisor.Start(func(cfg *config.Config) {
		d.logStyle.follow(cfg)
		listener.listen(cfg.Listen)
		recordOwner(cfg)
	})
	env.Group.Go(func() { d.supervisor.WatchConfig(env.Life) })
	env.Group.Go(func() { d.supervisor.Clusters.Probe(env.Life, site) })
	env.Group.Go(func() { watchDisk(env, site, d.supervisor.Feeds) })
}

// stopOnDamage stops the daemon, since bbolt may have panicked with its locks held.
func (d *daemon) stopOnDamage() {
	select {
	case <-d.env.Store.Damaged():
		d.stop(errDamaged)
	case <-d.env.Life.Done():
	}
}

// close does not wait long for a damaged store, which may never let go of its locks.
func (d *daemon) close() {
	d.stop(errStopped)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		d.closeSocket()
		d.env.Group.Wait()
		d.supervisor.Close()
		if err := d.env.Store.Close(); err != nil {
			d.env.Log.Error("cannot close the database", "error", err)
		}
	}()
	select {
	case <-closed:
	case <-d.env.Store.Damaged():
		select {
		case <-closed:
		case <-time.After(damagedCloseTimeout):
		}
	}
}
