package source

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
)

// downFor is how long a host that gave no answer is asked last, so that one poll waits for it once.
const downFor = time.Minute

// places returns the mirrors of ref's repository in order, and then itself.
func (c *Client) places(ref Ref) []*registry.Repository {
	if ref.Git != "" {
		return nil
	}
	var all []*registry.Repository
	for _, mirror := range settingsOf(ref.Host, c.registries).Mirrors {
		host, prefix, prefixed := strings.Cut(mirror, "/")
		origin := ref.Host
		if prefixed {
			origin = ""
		}
		all = append(all, c.host(host).Repository(path.Join(prefix, ref.Repository), origin))
	}
	return append(all, c.host(ref.Host).Repository(ref.Repository, ""))
}

func (c *Client) isDown(host *registry.Host) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.failed[host]) < downFor
}

// anywhere tries each place until one serves. None is trusted more than another:
// all that they send is checked against a digest and a signature.
func (c *Client) anywhere(ctx context.Context, ref Ref, try func(*registry.Repository) error) error {
	if ref.Git != "" {
		return errors.New("a Git repository is not a registry")
	}
	var first, last []*registry.Repository
	for _, place := range c.places(ref) {
		if c.isDown(place.Host()) || place.Host().Pause() > 0 {
			last = append(last, place)
		} else {
			first = append(first, place)
		}
	}
	var failures []Error
	for _, place := range slices.Concat(first, last) {
		err := try(place)
		failure, theirs := errors.AsType[*Error](err)
		if !theirs || ctx.Err() != nil {
			return err
		}
		failures = append(failures, *failure)
		if failure.Code == problem.SourceUnreachable {
			c.mu.Lock()
			c.failed[place.Host()] = time.Now()
			c.mu.Unlock()
		}
	}
	return combineFailures(failures)
}

// inconclusiveCodes are the failures that may not be the artifact's fault, the most useful first. Unsigned and
// SourceNotFound come last, since a mirror may lack what an unreachable registry has.
var inconclusiveCodes = []string{
	problem.SourceDenied, problem.SourceUnreachable, problem.Unsigned, problem.SourceNotFound,
}

// combineFailures returns the most useful failure, and adds the message of each other distinct failure.
func combineFailures(failures []Error) error {
	// Any other code, such as Untrusted, has the index -1 and so comes first.
	slices.SortStableFunc(failures, func(a, b Error) int {
		return slices.Index(inconclusiveCodes, a.Code) - slices.Index(inconclusiveCodes, b.Code)
	})
	combined := failures[0]
	for i, failure := range failures {
		isRepeat := slices.Contains(failures[:i], failure)
		if i > 0 && !isRepeat {
			combined.Message += "; elsewhere: " + failure.Message
		}
	}
	return &combined
}
