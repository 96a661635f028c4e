// Package install sets tender up on a machine, as a systemd service or a static pod.
//
// Every step can be repeated, and none replaces a file that the user has edited.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/site/status"
)

// Host is the machine that this process runs on.
type Host struct {
	ConfigFile string
	// Note receives a message about each step.
	Note func(string)
	// DryRun, if set, receives the text of a config that would be written. Nothing on the machine is changed then.
	DryRun func(config []byte)
}

// Options are the flags of `tender install`.
type Options struct {
	Settings
	// StaticPod is the kubelet's folder of manifests, or empty for a service.
	StaticPod string
	Image     string
	// WithHelm chooses one of the two images of this version. With nil, an installed pod keeps its choice.
	WithHelm *bool
	Mounts   []string
	NoStart  bool
}

// runner is one of the two ways to run the daemon.
type runner interface {
	// check refuses a config that cannot work this way. Nothing is written before it.
	check(context.Context, *config.Config) error
	// write writes the unit or the manifest, and reports whether a running daemon must be restarted.
	write(context.Context, *config.Config) (changed bool, err error)
	// start returns once a daemon answers. With restart, that must be a newly started daemon.
	start(ctx context.Context, daemon control.Client, restart bool) error
	// helm says what the daemon will find, without starting it. It comes after check.
	helm() doctor.Helm
}

// Install writes the config and the unit or manifest, and has the daemon run with them.
func (h Host) Install(ctx context.Context, o Options) (err error) {
	defer func() { err = withRootHint(err) }()
	if h.ConfigFile, err = filepath.Abs(h.ConfigFile); err != nil {
		return err
	}
	runner, err := h.chooseRunner(ctx, o)
	if err != nil {
		return err
	}
	draft, err := h.draftConfig(o, h.mistypedBundles(ctx))
	if err != nil {
		return err
	}
	if err := draft.checkDecryption(o.Settings); err != nil {
		return err
	}
	if err := h.check(ctx, runner, draft.config, o); err != nil {
		return err
	}
	if err := h.writeConfig(draft); err != nil {
		return err
	}
	if err := h.link(stateLink, draft.config.StateDir); err != nil {
		return err
	}
	if o.NoStart || h.isDryRun() {
		h.predictHelm(draft.config, runner.helm())
	}
	changed, err := runner.write(ctx, draft.config)
	if err != nil || o.NoStart {
		return err
	}
	if h.isDryRun() {
		h.Note("Would start the daemon, or have a running daemon load the config.")
		return nil
	}
	daemon := control.Client{StateDir: draft.config.StateDir}
	if err := runner.start(ctx, daemon, changed); err != nil {
		return err
	}
	_, err = daemon.Reload(ctx)
	return err
}

func (h Host) isDryRun() bool { return h.DryRun != nil }

// check refuses an installation that cannot work. Nothing is written before it.
func (h Host) check(ctx context.Context, runner runner, cfg *config.Config, o Options) error {
	if err := h.checkMove(cfg.StateDir); err != nil {
		return err
	}
	if o.NoStart {
		if err := h.checkImage(cfg, o.Settings); err != nil {
			return err
		}
	}
	return runner.check(ctx, cfg)
}

// mistypedBundles returns the bundles that have never had a revision, and whose address the registry does not know.
func (h Host) mistypedBundles(ctx context.Context) (names []string) {
	if h.StateDir() == "" {
		return nil
	}
	site, _ := control.Client{StateDir: h.StateDir()}.Site(ctx) // Without a daemon, no bundle counts as mistyped.
	for _, bundle := range site.Bundles {
		notFound := slices.ContainsFunc(bundle.Problems, func(p status.Problem) bool {
			return p.Code == problem.SourceNotFound
		})
		if notFound && bundle.Running == nil && bundle.Wanted == nil && bundle.Objects == 0 {
			names = append(names, bundle.Name)
		}
	}
	return names
}

func (h Host) chooseRunner(ctx context.Context, o Options) (runner, error) {
	const switchHint = "run `tender uninstall` first; the state folder and the workloads are kept"
	manifest := h.Manifest()
	if o.StaticPod != "" {
		dir, err := filepath.Abs(o.StaticPod)
		switch {
		case err != nil:
			return nil, err
		case manifest != "" && filepath.Dir(manifest) != dir:
			err := errors.New("tender is already installed as the static pod " + manifest)
			return nil, problem.WithHint(err, switchHint)
		case h.hasService(ctx):
			return nil, problem.WithHint(errors.New("tender is already installed as a systemd service"), switchHint)
		}
		manifest = filepath.Join(dir, manifestName)
	}
	if o.WithHelm != nil {
		if o.Image != "" {
			return nil, problem.Usage("--with-helm and --image both choose the image", "remove one of them")
		}
		o.Image = version.Image(*o.WithHelm)
	}
	switch {
	case manifest != "":
		return &pod{Host: h, manifest: manifest, image: o.Image, mounts: o.Mounts}, nil
	case o.WithHelm != nil:
		return nil, problem.Usage("--with-helm works only with a static pod",
			"add --static-pod FOLDER; for the service, install helm in /usr/local/bin")
	case o.Image != "" || len(o.Mounts) > 0:
		return nil, problem.Usage("--image and --mount work only with a static pod", "add --static-pod FOLDER")
	default:
		return service{Host: h, noStart: o.NoStart}, nil
	}
}

// Uninstall stops the daemon, and removes its service or static pod. The config, the state and the workloads stay.
func (h Host) Uninstall(ctx context.Context) (err error) {
	defer func() { err = withRootHint(err) }()
	if h.ConfigFile, err = filepath.Abs(h.ConfigFile); err != nil {
		return err
	}
	found, err := h.removeService(ctx)
	if err != nil {
		return err
	}
	reinstall := "tender install"
	if manifest := h.Manifest(); manifest != "" {
		if err := h.removePod(ctx, manifest); err != nil {
			return err
		}
		found = true
		reinstall += " --static-pod " + filepath.Dir(manifest)
	}
	if !found {
		h.Note("No service or static pod uses " + h.ConfigFile + ", so nothing was changed.")
		return nil
	}
	stateDir := cmp.Or(h.StateDir(), config.StateDir(h.ConfigFile))
	h.Note(fmt.Sprintf("The workloads keep running, and %s and %s were kept.", h.ConfigFile, stateDir))
	h.Note("To start tender again, run `" + reinstall + "`.")
	return nil
}

// withRootHint suggests sudo for an error that may come from missing rights.
func withRootHint(err error) error {
	_, fromSystemctl := errors.AsType[systemctlError](err)
	if os.Geteuid() != 0 && (fromSystemctl || errors.Is(err, fs.ErrPermission)) {
		return problem.WithHint(err, "run this command with sudo")
	}
	return err
}

// outdated reports whether the running daemon has a different version than this program.
func outdated(ctx context.Context, daemon control.Client) bool {
	vitals, err := daemon.Probe(ctx)
	return err == nil && vitals.Version != version.String()
}

// waitUntil polls done, and reports whether it returned true within the limit.
func waitUntil(ctx context.Context, limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for !done() {
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}
