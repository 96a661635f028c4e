package overview

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tender-edge/tender/internal/fleet/report"
)

// Concurrency is how many reports are requested at a time.
const Concurrency = 16

// Collector reads and evaluates all reports of a Source.
type Collector struct {
	Evaluator
	// Expected are the sites that should report. Without any, the enrolled sites are expected.
	// With some, a silent site that is not among them counts as retired, and is left out.
	Expected []string
	// Wants, if set, selects the sites to read.
	Wants func(site string) bool
	// Progress, if set, is called after each report. Calls may overlap.
	Progress func(done, total int)
	// Cache, if set, has the reports of the previous Collect.
	Cache *Cache
}

// namesByTag maps the tag of each expected site to the site's name. The two differ for very long names.
type namesByTag map[string]string

func (n namesByTag) name(tag string) string { return cmp.Or(n[tag], tag) }

// Collect returns the sites, sorted by name. It makes one request for each site.
func (c Collector) Collect(ctx context.Context, reports Source) ([]*Site, error) {
	listed, err := reports.Tags(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(listed)
	expected := c.expectedByTag()
	tags := c.tagsToRead(listed, expected)
	if c.Cache != nil {
		tags = c.Cache.begin(tags, expected, c.Keyring)
	}
	found, err := c.readAll(ctx, reports, tags, expected)
	if err != nil {
		return nil, err
	}
	var sites []*Site
	missing := maps.Clone(expected)
	for i, tag := range tags {
		site := found[i]
		_, isListed := slices.BinarySearch(listed, tag)
		if site == nil && isListed {
			site = c.Site(expected.name(tag), nil) // The tag is listed, but cannot be read.
		}
		if site != nil {
			sites = append(sites, site)
			// In a folder the "tag" is the site's whole name, even if that is too long for a registry.
			delete(missing, report.Tag(tag))
		}
	}
	sites = c.compareWithExpected(sites)
	for _, name := range missing {
		if c.wants(name) {
			sites = append(sites, c.absent(name))
		}
	}
	slices.SortFunc(sites, func(a, b *Site) int { return strings.Compare(a.Name(), b.Name()) })
	return sites, nil
}

func (c Collector) wants(site string) bool { return c.Wants == nil || c.Wants(site) }

func (c Collector) expectedByTag() namesByTag {
	names := c.Expected
	if len(names) == 0 && c.Keyring != nil {
		names = c.Keyring.Names()
	}
	expected := namesByTag{}
	for _, name := range names {
		expected[report.Tag(name)] = name
	}
	return expected
}

// tagsToRead includes the expected tags that are not listed, because a registry may cut
// its list of tags short without saying so. Google's does above 10,000 manifests.
func (c Collector) tagsToRead(listed []string, expected namesByTag) []string {
	tags := slices.AppendSeq(slices.Clone(listed), maps.Keys(expected))
	slices.Sort(tags)
	return slices.DeleteFunc(slices.Compact(tags), func(tag string) bool { return !c.wants(expected.name(tag)) })
}

// compareWithExpected marks the unknown sites, and drops the retired ones.
func (c Collector) compareWithExpected(sites []*Site) []*Site {
	isExpected := map[string]bool{}
	for _, name := range c.Expected {
		isExpected[name] = true
	}
	for _, site := range sites {
		isEnrolled, _ := c.Keyring.knows(site.Name())
		site.isUnknown = !isEnrolled && !isExpected[site.Name()]
	}
	return slices.DeleteFunc(sites, func(site *Site) bool {
		hasStopped := site.Condition == Silent || site.Condition == Unreadable
		return len(isExpected) > 0 && !isExpected[site.Name()] && hasStopped
	})
}

// readAll returns the site under each tag, or nil where the tag does not exist.
func (c Collector) readAll(ctx context.Context, reports Source, tags []string, names namesByTag) ([]*Site, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	sites := make([]*Site, len(tags))
	shared := newInterner()
	var next, done atomic.Int64
	var workers sync.WaitGroup
	for range Concurrency {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < len(tags) && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				site, err := c.read(ctx, reports, tags[i], names.name(tags[i]), shared)
				if err == nil {
					sites[i] = site
				} else if !errors.Is(err, errNoTag) {
					cancel(err) // A partial result would look like a smaller fleet.
					return
				}
				if c.Progress != nil {
					c.Progress(int(done.Add(1)), len(tags))
				}
			}
		})
	}
	workers.Wait()
	return sites, context.Cause(ctx)
}

func (c Collector) read(ctx context.Context, reports Source, tag, name string, shared *interner) (*Site, error) {
	if c.Cache != nil {
		return c.Cache.read(ctx, c.Evaluator, reports, tag, name, shared)
	}
	envelope, err := reports.Read(ctx, tag)
	if err != nil {
		return nil, err
	}
	site := c.Site(name, envelope)
	shared.intern(site)
	return site, nil
}
