package registry

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tender-edge/tender/internal/base/problem"
)

const (
	// pageSize is the largest that ECR accepts.
	pageSize = 1000
	// roundSize divides the sizes at which registries cut a page short.
	roundSize = 50
)

// listStyle is the cheapest known way to list a repository's tags.
type listStyle = int32

const (
	// listUntried asks for pages of pageSize, since most registries would send 100 tags at a time.
	listUntried listStyle = iota
	// listWhole names no size. Some registries then send every tag in one answer.
	listWhole
	// listPaged always asks for pages, since the registry is known to send no whole list.
	listPaged
)

// Tags lists the repository's tags. Sites list them at every poll, so it remembers which way takes the fewest requests.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	if r.listStyle.Load() == listWhole {
		tags, next, err := readTags(ctx, &pager{repository: r, limits: siteLimits}, r.tagsURL(0, ""))
		if err == nil && next == nil && len(tags) > pageSize && len(tags)%pageSize != 0 {
			return tags, nil
		}
		if err != nil && statusOf(err) == 0 && !problem.Is(err, problem.InvalidArtifact) {
			return nil, err // the link is down, which says nothing about the registry
		}
		r.listStyle.Store(listPaged)
	}
	tags, err := r.tags(ctx, siteLimits, pageSize)
	if len(tags) > pageSize {
		r.listStyle.CompareAndSwap(listUntried, listWhole)
	}
	return tags, err
}

// ManyTags is Tags for a list in which a missing tag hides a site or a rival
// publisher. It spends a request on any last page that may have been cut short.
func (r *Repository) ManyTags(ctx context.Context) ([]string, error) {
	return r.tags(ctx, fleetLimits, roundSize)
}

// tags also asks for a next page after one with no link, if the number of its tags is a multiple of fullAt.
func (r *Repository) tags(ctx context.Context, limits listLimits, fullAt int) ([]string, error) {
	p := &pager{repository: r, limits: limits}
	size := pageSize
	all, next, err := readTags(ctx, p, r.tagsURL(size, ""))
	if isBadQuery(err) {
		size = 0
		all, next, err = readTags(ctx, p, r.tagsURL(size, ""))
	}
	// The spec lets a registry send a full page with no link. One that has sent a link is trusted to send all.
	for page := all; err == nil && next == nil && mayBeTruncated(page, fullAt); {
		last := page[len(page)-1]
		page, next, err = readTags(ctx, p, r.tagsURL(size, last))
		if isBadQuery(err) || statusOf(err) == http.StatusNotFound || (len(page) > 0 && page[len(page)-1] == last) {
			return all, nil // the registry does not support `last`, so the list is complete
		}
		all = append(all, page...)
	}
	for err == nil && next != nil {
		var page []string
		page, next, err = readTags(ctx, p, next)
		all = append(all, page...)
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

func mayBeTruncated(page []string, fullAt int) bool {
	return len(page) > 0 && len(page) <= pageSize && len(page)%fullAt == 0
}

func isBadQuery(err error) bool {
	status := statusOf(err)
	return status == http.StatusBadRequest || status == http.StatusMethodNotAllowed
}

func readTags(ctx context.Context, p *pager, target *url.URL) (tags []string, next *url.URL, _ error) {
	data, next, err := p.read(ctx, target)
	if err != nil {
		return nil, nil, err
	}
	var page struct{ Tags []string }
	if json.Unmarshal(data, &page) != nil {
		return nil, nil, p.repository.notARegistry("a list of tags")
	}
	return page.Tags, next, nil
}

// tagsURL leaves out a size of 0 and an empty last.
func (r *Repository) tagsURL(size int, last string) *url.URL {
	target := r.url("tags", "list")
	query := target.Query()
	if size > 0 {
		query.Set("n", strconv.Itoa(size))
	}
	if last != "" {
		query.Set("last", last)
	}
	target.RawQuery = query.Encode()
	return target
}
