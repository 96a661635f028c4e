// Package agent is the daemon: it keeps each configured bundle fetched and applied.
//
// Each bundle has a fetcher, which alone talks to the registry, and a worker,
// which alone talks to the cluster. They share the store and a wake-up, so
// working offline is the ordinary path. Read decide first.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/tender-edge/tender/internal/config"
	"github.com/tender-edge/tender/internal/control"
	"github.com/tender-edge/tender/internal/status"
	"github.com/tender-edge/tender/internal/version"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// briefPatience is how long a person, or a script, is kept waiting on a
// registry or an API server that makes no progress.
const briefPatience = 15 * time.Second

// Options say which box to tend.
type Options struct {
	// ConfigFile defaults to /etc/tender/config.yaml.
	ConfigFile string
	// Log gets the log, in the level and format of the config. Default: none.
	Log io.Writer
	// OnReady, if set, is called once the store is open and status can be asked.
	OnReady func()
}

// Status is what `tender status -o json` prints, and marshals to that.
type Status = status.Site

// Run tends the box until ctx ends, and then returns nil. It returns an error
// only if it cannot start.
func Run(ctx context.Context, options Options) error {
	a, err := open(ctx, options, false)
	if err != nil {
		return err
	}
	defer a.close()
	a.log.Info("started", "version", version.String(), "site", a.Config.Site, "bundles", len(a.bundles))
	var group sync.WaitGroup
	for _, b := range a.bundles {
		group.Go(func() { b.fetcher.loop(ctx) })
		group.Go(func() { b.worker.loop(ctx) })
	}
	<-ctx.Done()
	close(a.stopping)
	group.Wait()
	a.log.Info("stopped")
	return nil
}

// RunOnce polls and applies or repairs one bundle, or all for an empty name.
// How that went is in the Status; the error is for a pass that could not be made.
func RunOnce(ctx context.Context, options Options, name string) (Status, error) {
	a, err := open(ctx, options, true)
	if err != nil {
		return Status{}, err
	}
	defer a.close()
	site, err := a.forEach(ctx, name, func(b *bundle) {
		b.fetcher.poll(ctx)
		b.worker.settle(ctx, time.Time{})
	})
	site.Daemon = status.Stopped
	return site, err
}

// agent is an open box.
type agent struct {
	status.Reader
	log      *slog.Logger
	once     bool
	bundles  []*bundle
	stopping chan struct{}
	unlisten func()
}

// bundle is the two halves of one bundle's loop, and the state that they share.
type bundle struct {
	*ledger
	fetcher *fetcher
	worker  *worker
}

func open(ctx context.Context, options Options, once bool) (*agent, error) {
	cfg, err := config.Load(cmp.Or(options.ConfigFile, config.DefaultFile))
	if err != nil {
		return nil, err
	}
	if err := cfg.CheckFiles(); err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, cfg.StateDir)
	if errors.Is(err, store.ErrInUse) {
		return nil, fmt.Errorf("%w; hint: one is already running, and `tender status` and `tender sync` talk to it; a second needs its own stateDir", err)
	}
	if err != nil {
		return nil, err
	}
	a := &agent{log: newLogger(options.Log, cfg), once: once, stopping: make(chan struct{})}
	a.Reader = status.Reader{Config: cfg, Store: db, Live: a.live}
	if err = a.addBundles(); err == nil {
		a.unlisten, err = control.Serve(cfg.StateDir, a)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if options.OnReady != nil {
		options.OnReady()
	}
	return a, nil
}

func newLogger(out io.Writer, cfg *config.Config) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	switch {
	case out == nil:
		return slog.New(slog.DiscardHandler)
	case cfg.LogJSON:
		return slog.New(slog.NewJSONHandler(out, options))
	default:
		return slog.New(slog.NewTextHandler(out, options))
	}
}

func (a *agent) addBundles() error {
	options := source.Options{Registries: a.Config.Registries, UserAgent: version.UserAgent()}
	if a.once {
		options.Patience = briefPatience
	}
	sources := source.NewClient(options)
	cluster := &cluster{kubeconfig: a.Config.Kubeconfig, store: a.Store}
	sweeper := newSweeper(a.Store, a.log)
	for i := range a.Config.Bundles {
		l, err := openLedger(a.Store, &a.Config.Bundles[i], a.log)
		if err != nil {
			return err
		}
		w := newWorker(l, a.Config.Site, cluster.connect, sweeper)
		a.bundles = append(a.bundles, &bundle{ledger: l, worker: w, fetcher: newFetcher(l, sources, sweeper, w.wake)})
	}
	return nil
}

func (a *agent) close() {
	a.unlisten()
	for _, b := range a.bundles {
		b.flush()
	}
	if err := a.Store.Close(); err != nil {
		a.log.Error("cannot close the store", "error", err)
	}
}

func (a *agent) live(name string) (store.State, *status.Progress) {
	for _, b := range a.bundles {
		if b.settings.Name == name {
			return b.current(), cmp.Or(b.worker.progress.Load(), b.fetcher.progress.Load())
		}
	}
	return store.State{}, nil
}

// Sync serves `tender sync`.
func (a *agent) Sync(ctx context.Context, name string) (status.Site, error) {
	if a.once {
		return status.Site{}, errors.New("a single pass is under way in another process; hint: try again when it has ended")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-a.stopping:
			cancel(errors.New("the daemon stopped before the sync had ended"))
		case <-ctx.Done():
		}
	}()
	asked := time.Now()
	return a.forEach(ctx, name, func(b *bundle) {
		b.fetcher.poll(ctx)
		b.worker.await(ctx, asked)
	})
}

// forEach runs fn on the named bundle or on all, side by side, and returns their status.
func (a *agent) forEach(ctx context.Context, name string, fn func(*bundle)) (status.Site, error) {
	var group sync.WaitGroup
	for _, b := range a.bundles {
		if name == "" || name == b.settings.Name {
			group.Go(func() { fn(b) })
		}
	}
	group.Wait()
	if ctx.Err() != nil {
		return status.Site{}, context.Cause(ctx)
	}
	site, err := a.Site()
	if err != nil {
		return site, err
	}
	return site.Only(name)
}
