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
	"slices"
	"sync"
	"time"

	"github.com/tender-edge/tender/internal/config"
	"github.com/tender-edge/tender/internal/control"
	"github.com/tender-edge/tender/internal/problem"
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
	// OnReady, if set, is called once the store is open and commands are answered.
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
	group.Wait()
	a.log.Info("stopped")
	return nil
}

// RunOnce polls and applies or repairs every bundle. How that went is in the
// Status; the error is for a pass that could not be made.
func RunOnce(ctx context.Context, options Options) (Status, error) {
	a, err := open(ctx, options, true)
	if err != nil {
		return Status{}, err
	}
	defer a.close()
	return a.Steer(ctx, control.Order{Verb: control.Sync})
}

// Attend answers the tender command while fn runs, and does nothing unasked.
// It is how those commands work when no daemon runs.
func Attend(ctx context.Context, options Options, fn func()) error {
	a, err := open(ctx, options, true)
	if err != nil {
		return err
	}
	defer a.close()
	fn()
	return nil
}

// agent is an open box.
type agent struct {
	status.Reader
	// life ends when the agent is closed.
	life context.Context
	log  *slog.Logger
	// attended is set when a person or a script waits, and no loop runs.
	attended bool
	bundles  []*bundle
	cluster  *cluster
	sweeper  *sweeper
	// claiming lets one bundle at a time put new objects on record.
	claiming   sync.Mutex
	orphanTurn chan struct{}
	stop       func()
}

// bundle is the two halves of one bundle's loop, and the state that they share.
type bundle struct {
	*ledger
	fetcher *fetcher
	worker  *worker
}

func open(ctx context.Context, options Options, attended bool) (*agent, error) {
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
	a := &agent{log: newLogger(options.Log, cfg), attended: attended, orphanTurn: make(chan struct{}, 1)}
	a.Reader = status.Reader{Config: cfg, Store: db, Live: a.live}
	if err := a.start(ctx); err != nil {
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

func (a *agent) start(ctx context.Context) error {
	options := source.Options{Registries: a.Config.Registries, UserAgent: version.UserAgent()}
	if a.attended {
		options.Patience = briefPatience
	}
	sources := source.NewClient(options)
	a.cluster, a.sweeper = &cluster{kubeconfig: a.Config.Kubeconfig, store: a.Store}, newSweeper(a.Store, a.log)
	for i := range a.Config.Bundles {
		if err := a.followRename(&a.Config.Bundles[i]); err != nil {
			return err
		}
		l, err := openLedger(a.Store, &a.Config.Bundles[i], a.log)
		if err != nil {
			return err
		}
		a.bundles = append(a.bundles, &bundle{ledger: l, worker: newWorker(a, l), fetcher: newFetcher(a, l, sources)})
	}
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	endLife := func() { end(errors.New("the daemon stopped before it was done")) }
	context.AfterFunc(ctx, endLife)
	a.life = life
	unlisten, err := control.Serve(life, a.Config.StateDir, a)
	a.stop = func() {
		endLife()
		unlisten()
	}
	return err
}

func (a *agent) close() {
	a.stop()
	for _, b := range a.bundles {
		b.flush()
	}
	if err := a.Store.Close(); err != nil {
		a.log.Error("cannot close the store", "error", err)
	}
}

func (a *agent) bundle(name string) *bundle {
	if i := slices.IndexFunc(a.bundles, func(b *bundle) bool { return b.settings.Name == name }); i >= 0 {
		return a.bundles[i]
	}
	return nil
}

func (a *agent) state(name string) store.State { return a.bundle(name).current() }

func (a *agent) live(name string) (store.State, status.Activity) {
	b := a.bundle(name)
	// Read first, so that a pass which ends meanwhile is never shown half done.
	activity := status.Activity{Rolling: b.worker.rolling.Load(), Progress: cmp.Or(b.worker.progress.Load(), b.fetcher.progress.Load())}
	return b.current(), activity
}

func (a *agent) pokeDependents(name string) {
	for _, b := range a.bundles {
		if slices.Contains(b.settings.DependsOn, name) {
			b.worker.poke()
		}
	}
}

// announce tells of a bundle's new revision, which may give up what another was refused for.
func (a *agent) announce(name string) {
	for _, b := range a.bundles {
		if b.settings.Name == name {
			b.worker.wake()
		} else if hasConflict(b.current().Rejected.Problems) {
			b.worker.fresh.Store(true)
			b.worker.poke()
		}
	}
}

// Site serves `status`.
func (a *agent) Site() (status.Site, error) {
	site, err := a.Reader.Site()
	if a.attended {
		site.Daemon = status.Stopped
	} else if changed, bad := a.Config.Changed(); bad != nil {
		p := problemsOf(bad)[0]
		site.Problems = append(site.Problems, status.Problem{Code: p.Code, Message: p.Message + "; the daemon runs on the config that it started with", Hint: p.Hint})
	} else if changed {
		site.Problems = append(site.Problems, status.Problem{
			Code: problem.ConfigChanged, Message: "the config has been edited, and the daemon runs on the one that it started with", Hint: "restart the daemon",
		})
	}
	return site, err
}
