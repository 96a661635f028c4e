// Package doctor checks what tender needs of a machine, and gives a fix for each
// fault. It changes nothing, and downloads no bundle.
package doctor

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// timeout is how long a registry may make no progress, and how long a program may run.
const timeout = 15 * time.Second

// Report is what `tender doctor -o json` prints.
type Report struct {
	Findings []Finding `json:"findings"`
}

// Finding is the outcome of one check.
type Finding struct {
	Check   Check  `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	// Fix is set unless the level is OK.
	Fix string `json:"fix,omitempty"`
}

// Check is what was looked at.
type Check string

// The checks, in the order of a report.
const (
	Config   Check = "config"
	Keys     Check = "keys"
	Programs Check = "programs"
	Cluster  Check = "cluster"
	Rights   Check = "rights"
	Registry Check = "registry"
	Clock    Check = "clock"
	Disk     Check = "disk"
	Service  Check = "service"
	Bundles  Check = "bundles"
)

var order = []Check{Config, Keys, Programs, Cluster, Rights, Registry, Clock, Disk, Service, Bundles}

// Level is how bad a finding is.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Error   Level = "error"
)

// Pass returns a finding that all is well.
func (c Check) Pass(message string) Finding { return Finding{c, OK, message, ""} }

// Warn returns a finding that does not stop tender today.
func (c Check) Warn(message, fix string) Finding { return Finding{c, Warning, message, fix} }

// Fail returns a finding that stops tender from working.
func (c Check) Fail(message, fix string) Finding { return Finding{c, Error, message, fix} }

// failWith returns a failure for err. The error's own hint, if it has one, replaces fix.
func (c Check) failWith(subject string, err error, fix string) Finding {
	message := err.Error()
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		message = p.Message
		if p.Hint != "" {
			fix = p.Hint
		}
	} else if bad, ok := errors.AsType[*config.Error](err); ok {
		message = bad.Where + ": " + bad.Message
		if bad.Hint != "" {
			fix = bad.Hint
		}
	}
	return c.Fail(subject+message, fix)
}

// Add adds findings in the order of the checks, and drops duplicates.
func (r *Report) Add(findings ...Finding) {
	for _, f := range findings {
		if !slices.Contains(r.Findings, f) {
			r.Findings = append(r.Findings, f)
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return slices.Index(order, a.Check) - slices.Index(order, b.Check)
	})
}

// Count returns the number of findings of a level.
func (r Report) Count(level Level) (n int) {
	for _, f := range r.Findings {
		if f.Level == level {
			n++
		}
	}
	return n
}

// checker is what the checks share.
type checker struct {
	*config.Config
	// desired adds the channels' bundles and the key list to the config.
	desired *desired.Site
	// store is nil where nothing has run.
	store *store.Store
}

func newChecker(cfg *config.Config, db *store.Store) checker {
	c := checker{Config: cfg, desired: desired.FromConfig(cfg), store: db}
	if db != nil {
		// An unreadable store shows in the status.
		if site, err := desired.Resolve(cfg, cfg.ReadKeys(), db); err == nil {
			c.desired = site
		}
	}
	return c
}

// Examine makes the checks whose outcome depends on who asks: on that process's
// files, credentials, proxy and sandbox. db may be nil. In the daemon, findHelm is OwnHelm.
func Examine(ctx context.Context, file string, db *store.Store, findHelm func(context.Context) Helm) (report Report) {
	if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) {
		report.Add(Config.Fail("there is no config at "+file,
			"create the config with `tender install --url … --key …`, or pass another path with --config"))
		return report
	}
	cfg, err := config.Load(file)
	if err != nil {
		report.Add(Config.failWith("", err, "fix the config; docs/reference/config.md describes the keys"))
		return report
	}
	c := newChecker(cfg, db)
	var cluster, registries, programs []Finding
	var slow sync.WaitGroup
	slow.Go(func() { cluster = c.checkClusters(ctx) })
	slow.Go(func() { registries = c.checkRegistries(ctx) })
	slow.Go(func() { programs = c.checkPrograms(ctx, findHelm(ctx)) })
	slow.Wait()
	report.Add(programs...)
	report.Add(slices.Concat(c.checkConfig(file), c.checkKeys(), cluster, registries)...)
	report.Add(slices.Concat(c.checkClock(time.Now()), c.checkDisk())...)
	return report
}

// sources returns the channels and the bundles, which are reached and verified alike.
func (c checker) sources() (all []desired.Bundle) {
	for _, channel := range c.desired.Channels {
		source := channel.Source
		source.Name = "the channel " + source.Ref.Repository + ":" + source.Ref.Tag
		all = append(all, source)
	}
	return append(all, c.desired.Bundles...)
}

func (c checker) view(bundle string, fn func(*store.Tx) error) {
	if c.store != nil {
		_ = c.store.View(bundle, fn) // an unreadable store shows in the status
	}
}
