package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/tender-edge/tender/internal/fleet/sitelist"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
)

// maxParallelChecks limits the memory on a large machine, because each render process may use renderMemory.
const maxParallelChecks = 8

// CheckResult is what `tender check` prints.
type CheckResult struct {
	Sites  int `json:"sites"`
	Passed int `json:"passed"`
	// Undecrypted says that encrypted files were checked with placeholders for their values.
	Undecrypted bool      `json:"undecrypted,omitempty"`
	Failures    []Failure `json:"failures"`
}

// Check renders the bundle at src for each site of the list at siteList, or for one site if that is empty.
func Check(ctx context.Context, o Options, src, siteList string, progress func(done, total int)) (CheckResult, error) {
	sites, err := readSites(siteList, o.Note)
	if err != nil {
		return CheckResult{}, err
	}
	p, err := newPreview(o, src)
	if err != nil {
		return CheckResult{}, err
	}
	c := &checker{preview: p, progress: progress, failures: failureSet{}}
	for _, site := range sites {
		cfg, b, err := c.settingsOf(site)
		switch {
		case err != nil && siteList == "":
			return CheckResult{}, err
		case err != nil:
			c.failures.add(site.Origin, err)
		default:
			if err := c.add(ctx, src, site, cfg, b); err != nil {
				return CheckResult{}, err
			}
		}
	}
	if err := c.renderAll(ctx); err != nil {
		return CheckResult{}, err
	}
	if err := c.checkAsPush(ctx); err != nil {
		return CheckResult{}, err
	}
	return CheckResult{len(sites), c.passed, c.undecrypted, c.failures.sorted()}, nil
}

// readSites returns one site without values if path is empty.
func readSites(path string, note func(string)) ([]sitelist.Site, error) {
	if path == "" {
		return []sitelist.Site{{}}, nil
	}
	list, err := sitelist.Load(path, note)
	for _, message := range list.SkippedColumns {
		note(message)
	}
	return list.Sites, err
}

// checker renders one bundle for many sites.
type checker struct {
	preview *preview
	job     render.Job
	// settings has an element for each site to render, and labels has the name under which a failure is listed.
	settings []render.Settings
	labels   []string
	progress func(done, total int)

	mu           sync.Mutex
	done, passed int
	undecrypted  bool
	failures     failureSet
}

func (c *checker) settingsOf(site sitelist.Site) (*config.Config, *config.Bundle, error) {
	if site.Err != nil {
		return nil, nil, site.Err
	}
	return c.preview.settings(site.Values, site.Name)
}

// add queues a site. The bundle is read with the settings of the first site.
func (c *checker) add(
	ctx context.Context, src string, site sitelist.Site, cfg *config.Config, b *config.Bundle,
) (err error) {
	c.labels = append(c.labels, cmp.Or(site.Origin, cfg.Site))
	settings := b.Rendering()
	if slices.ContainsFunc(slices.Collect(maps.Values(site.Values)), variables.IsEncrypted) {
		settings.EncryptedFiles = slices.Concat(settings.EncryptedFiles, encryptedFileAt(site.Origin))
	}
	c.settings = append(c.settings, settings)
	if c.job.Files == nil {
		c.job, err = c.preview.job(ctx, src, cfg, b)
	}
	return err
}

// renderAll splits the sites evenly among the CPUs.
func (c *checker) renderAll(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var workers sync.WaitGroup
	size := len(c.settings)/min(runtime.GOMAXPROCS(0), maxParallelChecks) + 1
	for first := 0; first < len(c.settings); first += size {
		workers.Go(func() {
			if err := c.renderRange(ctx, first, min(first+size, len(c.settings))); err != nil {
				cancel(err)
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

// checkAsPush makes the checks of `tender push` that no site's render covers, so that push accepts what has passed.
func (c *checker) checkAsPush(ctx context.Context) error {
	if c.passed < len(c.settings) {
		return nil // the same fault would be reported twice
	}
	if err := render.CheckEncryption(c.job.Files); err != nil {
		return err
	}
	checked := map[string]bool{}
	for _, settings := range c.settings {
		if checked[settings.Path] {
			continue
		}
		checked[settings.Path] = true
		doubtful, err := render.CheckPatches(ctx, c.job.Files, settings.Path, settings.Substitute)
		if err != nil {
			return err
		}
		// With the keys, each site's own render has settled the doubt.
		for _, entry := range doubtful {
			if c.undecrypted {
				c.preview.Note(entry.Warning())
			}
		}
	}
	return nil
}

// renderRange fails only if the render process itself does. The error names the site that was being rendered.
func (c *checker) renderRange(ctx context.Context, first, end int) error {
	next := first
	err := render.Check(ctx, c.job, c.settings[first:end], func(_ int, out render.Output, err error) {
		c.record(c.labels[next], out, err)
		next++
	})
	if err != nil {
		return fmt.Errorf("%s: %w", c.labels[min(next, len(c.labels)-1)], err)
	}
	return nil
}

func (c *checker) record(site string, out render.Output, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if out.Unread > 0 || (out.Encrypted > 0 && c.job.Identities == nil) {
		c.undecrypted = true
	}
	if err == nil {
		c.passed++
	} else {
		c.failures.add(site, err)
	}
	c.done++
	c.progress(c.done, len(c.settings))
}
