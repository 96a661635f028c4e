package overview

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/tender-edge/tender/internal/base/problem"
)

const (
	// maxStrangers is how many tags are read that belong to no expected or enrolled site.
	maxStrangers = 1000
	// maxSiteBytes limits what is kept of one report. It is enough for about 400 bundles.
	maxSiteBytes = 512 << 10
)

// Cache is for a reader that keeps running. It saves the download and the signature check of a report that has not
// changed, and it limits the memory that reports can take. The zero value is ready. One Collect may use it at a time.
type Cache struct {
	// Skipped is the number of tags that the last Collect left out because of maxStrangers.
	Skipped int

	mu      sync.Mutex
	reports map[string]cachedReport
}

type cachedReport struct {
	opened
	digest string
}

// begin returns those of the sorted tags that are to be read, and forgets the reports of all others.
func (c *Cache) begin(tags []string, expected namesByTag, keyring *Keyring) []string {
	strangers := 0
	tags = slices.DeleteFunc(tags, func(tag string) bool {
		isEnrolled, _ := keyring.knows(tag)
		if len(expected) == 0 || expected[tag] != "" || isEnrolled {
			return false
		}
		strangers++
		return strangers > maxStrangers
	})
	c.Skipped = max(strangers-maxStrangers, 0)
	kept := map[string]cachedReport{}
	for _, tag := range tags {
		if cached, isCached := c.reports[tag]; isCached {
			kept[tag] = cached
		}
	}
	c.reports = kept
	return tags
}

// read checks even a cached report against the time and the enrolled keys, because both change.
func (c *Cache) read(
	ctx context.Context, e Evaluator, reports Source, tag, name string, shared *interner,
) (_ *Site, err error) {
	var envelope []byte
	var digest string
	if repository, isRegistry := reports.(Repository); isRegistry {
		if cached, err := c.unchanged(ctx, repository, tag); err != nil {
			return nil, err
		} else if cached != nil {
			return e.judge(*cached), nil
		}
		envelope, digest, err = repository.readWithDigest(ctx, tag)
	} else {
		envelope, err = reports.Read(ctx, tag)
	}
	if err != nil {
		return nil, err
	}
	o := e.open(name, envelope)
	if encoded, err := json.Marshal(o.site); err != nil || len(encoded) > maxSiteBytes {
		o = opened{site: placeholder(name, Unreadable, "the site's report is too large to watch, or is invalid")}
	}
	site := e.judge(o)
	shared.intern(site)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.reports, tag)
	if isAccepted := !site.ReportedAt.IsZero(); isAccepted && digest != "" {
		o.site = site.clone()
		c.reports[tag] = cachedReport{o, digest}
	}
	return site, nil
}

// unchanged returns the cached report if the tag still points to it, and otherwise nil.
func (c *Cache) unchanged(ctx context.Context, repository Repository, tag string) (*opened, error) {
	c.mu.Lock()
	cached, isCached := c.reports[tag]
	c.mu.Unlock()
	if !isCached {
		return nil, nil
	}
	digest, err := repository.Resolve(ctx, tag)
	switch {
	case problem.Is(err, problem.SourceNotFound), problem.Is(err, problem.InvalidArtifact):
		return nil, nil
	case err != nil || digest != cached.digest:
		return nil, err
	default:
		return &cached.opened, nil
	}
}
