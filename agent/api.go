package agent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/tender-edge/tender/agent/internal/action"
	"github.com/tender-edge/tender/agent/internal/attachment"
	"github.com/tender-edge/tender/agent/internal/diff"
	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/facts"
	"github.com/tender-edge/tender/agent/internal/importer"
	"github.com/tender-edge/tender/agent/internal/live"
	"github.com/tender-edge/tender/agent/internal/reporter"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/agent/internal/uninstall"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/site/status"
)

// api answers the control socket. It implements control.Daemon, and passes each request on to the part that owns it.
type api struct {
	env        *env.Env
	configFile string
	stuckAfter time.Duration
	supervisor *supervisor.Supervisor
	status     *live.Status
	importer   *importer.Importer
	dirWatcher *importer.DirWatcher
	remover    *uninstall.Remover
	actions    *action.Runner
	reporter   *reporter.Reporter
}

func newAPI(s *supervisor.Supervisor, setup setup, logTail func() []byte) *api {
	status := live.NewStatus(s)
	imports := importer.Start(s)
	archives := attachment.Archives{Supervisor: s, Status: status, ConfigFile: setup.ConfigFile, Log: logTail}
	attacher := attachment.Gatherer{Supervisor: s, Status: status, Archives: archives}
	return &api{
		env: s.Env, configFile: setup.ConfigFile, stuckAfter: setup.stuckAfter, supervisor: s, status: status,
		importer: imports, dirWatcher: importer.StartDirWatcher(s.Env, s.Site, imports),
		remover:  uninstall.StartRemover(s, status),
		actions:  action.Start(action.Verbs{Supervisor: s, Status: status, Archives: archives}),
		reporter: reporter.Start(s.Env, s.Site, status, facts.NewGatherer(s.Clusters), attacher),
	}
}

// Site serves `status`.
func (a *api) Site() (status.Site, error) { return a.status.Site() }

// Watch serves `status --watch`.
func (a *api) Watch(ctx context.Context, tell func(status.Site) error) error {
	return a.status.Watch(ctx, tell)
}

// History serves `history NAME`.
func (a *api) History(name string) (status.History, error) { return a.status.Reader().History(name) }

// Run serves `history NAME RUN`.
func (a *api) Run(name string, id uint64) (status.Run, error) { return a.status.Reader().Run(name, id) }

// Provenance serves `provenance`.
func (a *api) Provenance(name string) (status.Provenance, error) {
	return a.status.Reader().Provenance(name)
}

// Examine serves `doctor`, which so sees the daemon's own files, credentials and proxy.
func (a *api) Examine(ctx context.Context, _ control.Request) (doctor.Report, error) {
	return doctor.Examine(ctx, a.configFile, a.env.Store, doctor.OwnHelm), nil
}

// CheckHelm serves `install`. Unlike Examine, it waits for no server.
func (a *api) CheckHelm(ctx context.Context, _ control.Request) (doctor.Report, error) {
	return doctor.CheckHelm(a.supervisor.Current().Desired.Config, a.env.Store, doctor.OwnHelm(ctx)), nil
}

// Probe serves `probe`, the watchdog, /healthz and /readyz.
// It reads the status, so it also hangs when the store or a bundle's state does.
func (a *api) Probe(context.Context, control.Request) (control.Vitals, error) {
	if a.env.IsOneShot {
		return control.Vitals{}, control.ErrNoDaemon
	}
	vitals := control.Vitals{Version: version.String(), Started: a.env.Meter.Started}
	vitals.ConfigFile, _ = filepath.Abs(a.configFile) // on an error, the path stays empty
	vitals.Stuck = a.env.Group.Stuck(a.stuckAfter)
	if site, err := a.Site(); err != nil {
		vitals.NotReady = err.Error()
	} else {
		vitals.NotReady = status.NotReadyReason(site)
	}
	return vitals, nil
}

// Reload serves `reload`.
func (a *api) Reload(ctx context.Context, _ control.Request) (status.Site, error) {
	if a.env.IsOneShot || a.env.Life.Err() != nil {
		return status.Site{}, control.ErrNoDaemon
	}
	if err := a.supervisor.Reload(ctx); err != nil {
		return status.Site{}, err
	}
	return a.Site()
}

// Delete serves `prune` and `remove`.
func (a *api) Delete(ctx context.Context, request control.Request) (control.Deletion, error) {
	site, err := a.supervisor.Latest(ctx)
	if err != nil {
		return control.Deletion{}, err
	}
	return uninstall.Delete(ctx, a.supervisor.Parts, site, request)
}

// Diff serves `diff`.
func (a *api) Diff(ctx context.Context, request control.Request) (status.Diff, error) {
	if _, err := a.supervisor.Latest(ctx); err != nil {
		return status.Diff{}, err
	}
	return diff.Diff(ctx, a.supervisor.Parts, request.Name)
}

// Tree serves `status --tree`.
func (a *api) Tree(ctx context.Context, request control.Request) (status.Site, error) {
	if _, err := a.supervisor.Latest(ctx); err != nil {
		return status.Site{}, err
	}
	site, err := a.Site()
	if err == nil {
		site, err = status.Only(site, request.Name)
	}
	if err == nil {
		diff.AddTrees(ctx, a.supervisor.Parts, &site)
	}
	return site, err
}

// Import serves `import`. It also applies what the file has brought.
func (a *api) Import(
	ctx context.Context, request control.Request, progress func(status.Progress),
) (status.Import, error) {
	if _, err := a.supervisor.Latest(ctx); err != nil {
		return status.Import{}, err
	}
	requestedAt := time.Now()
	result, err := a.importer.Import(ctx, request, progress)
	switch {
	case problem.IsUsage(err):
		return status.Import{}, err
	case err != nil && result.MayHaveChanged:
		return status.Import{}, fmt.Errorf("%s may have been only partly imported: %w", request.File, err)
	case err != nil:
		return status.Import{}, fmt.Errorf("%s is refused: %w", request.File, err)
	}
	isOther := func(name string) bool { return !slices.Contains(result.Bundles, name) }
	if !request.DryRun {
		progress(status.Progress{Phase: status.Applying})
		a.actions.Sync(ctx)
		site := a.supervisor.Current()
		chosen := slices.DeleteFunc(slices.Clone(site.Bundles), func(b *view.Bundle) bool { return isOther(b.Name) })
		site.Sync(ctx, chosen, supervisor.SyncOptions{NoWindow: request.Now})
		a.remover.Sync(ctx, uninstall.SyncRequest{RequestedAt: requestedAt, NoWindow: request.Now})
		a.supervisor.Current().SyncOwnership(ctx, "")
	}
	site, err := a.Site()
	site.Bundles = slices.DeleteFunc(site.Bundles, func(b status.Bundle) bool { return isOther(b.Name) })
	return status.Import{Imported: result.Items, Site: site}, cmp.Or(context.Cause(ctx), err)
}
