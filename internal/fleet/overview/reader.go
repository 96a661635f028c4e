package overview

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/sitelist"
	"github.com/tender-edge/tender/source"
)

// Reader reads a fleet's reports as the flags of `tender fleet` and `tender channel advance` ask.
type Reader struct {
	// SiteList is the path of the list of expected sites, if there is one.
	SiteList string
	// KeyDir is the folder with the sites' public keys, if there is one.
	KeyDir string
	// Enroll saves the key of each expected site that has none in KeyDir.
	Enroll bool
	// KeepsReportOf and SilentAfter are as in Evaluator. Wants and Progress are as in Collector.
	KeepsReportOf string
	SilentAfter   time.Duration
	Wants         func(site string) bool
	Progress      func(done, total int)
	// Host connects to a registry, with up to Concurrency connections.
	Host func(name string) *registry.Host
	// Note receives messages for the user.
	Note func(text string)
	// Cache is as in Collector.
	Cache *Cache
	// Seen, if set, has the newest report of each site from earlier reads, so that an older report counts as
	// replayed. Read updates it.
	Seen map[string]SeenReport
}

// Read evaluates the reports at a registry address or in a folder.
// Without KeyDir it verifies them with fallback, which may be nil.
func (r Reader) Read(ctx context.Context, from string, fallback *Keyring) ([]*Site, error) {
	collector, err := r.collector(fallback)
	if err != nil {
		return nil, err
	}
	reports, err := r.open(from)
	if err != nil {
		return nil, err
	}
	collector.Keyring.shareSeen(r.Seen)
	sites, err := collector.Collect(ctx, reports)
	collector.Keyring.shareSeen(r.Seen)
	if err != nil || r.KeyDir == "" {
		return sites, err
	}
	return sites, r.save(collector.Keyring)
}

func (r Reader) collector(fallback *Keyring) (c Collector, err error) {
	c = Collector{
		Evaluator: Evaluator{
			Now: time.Now(), SilentAfter: r.SilentAfter, Keyring: fallback, KeepsReportOf: r.KeepsReportOf,
		},
		Wants:    r.Wants,
		Progress: r.Progress,
		Cache:    r.Cache,
	}
	if r.SiteList != "" {
		if c.Expected, err = sitelist.LoadNames(r.SiteList, r.Note); err != nil {
			return c, err
		}
	}
	switch {
	case r.SilentAfter < 0:
		err = problem.Usage("--silent-after must not be negative", "")
	case r.KeyDir == "" && r.Enroll:
		err = problem.Usage("--enroll needs a folder in which to save the site keys", "add --site-keys DIR")
	case r.KeyDir != "":
		c.Keyring, err = r.openKeyDir(c.Expected)
	}
	return c, err
}

func (r Reader) openKeyDir(expected []string) (*Keyring, error) {
	if r.Enroll {
		_ = os.MkdirAll(r.KeyDir, 0o755) // OpenKeyring reports a folder that is still missing.
	}
	keyring, err := OpenKeyring(r.KeyDir)
	if err != nil {
		return nil, problem.AsUsage(fmt.Errorf("--site-keys: %w", err))
	}
	if r.Enroll {
		sorted := slices.Sorted(slices.Values(expected))
		keyring.enrolls = func(site string) bool {
			_, isExpected := slices.BinarySearch(sorted, site)
			return isExpected || len(expected) == 0
		}
	}
	return keyring, nil
}

func (r Reader) open(from string) (Source, error) {
	if !strings.Contains(from, "://") {
		return Folder(from), nil
	}
	ref, err := source.ParseRef(from)
	if err != nil {
		return nil, problem.AsUsage(err)
	}
	if ref.Tag != "" || ref.Digest != "" {
		return nil, problem.Usage("the reports URL "+from+" must not have a tag or a digest",
			"use the same URL as report.url in the sites' config")
	}
	return Repository{r.Host(ref.Host).Repository(ref.Repository, "")}, nil
}

// save fails only if keys were to be enrolled. Otherwise a read-only KeyDir is usable, with a warning.
func (r Reader) save(keyring *Keyring) error {
	enrolled, err := keyring.Save()
	switch {
	case err != nil && r.Enroll:
		return err
	case err != nil:
		r.Note("Cannot save " + seenFileName + ", so the next run may not notice if an older report replaces " +
			"one of these reports: " + err.Error())
	case enrolled > 0:
		r.Note("Enrolled " + term.Plural(enrolled, "site") + ".")
	}
	return nil
}
