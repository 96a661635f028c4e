package source

import (
	"context"
	"fmt"

	"github.com/tender-edge/tender/internal/problem"
	"github.com/tender-edge/tender/internal/versions"
)

// Resolve returns ref with the digest that it means now. With a semver range
// it first sets the tag to the highest in that range. Everything after this
// uses the digest alone, so a tag that moves meanwhile changes nothing.
func (c *Client) Resolve(ctx context.Context, ref Ref, semverRange string) (Ref, error) {
	if ref.Digest != "" {
		return ref, nil
	}
	var err error
	if semverRange != "" {
		if ref.Tag, err = c.highestTag(ctx, ref, semverRange); err != nil {
			return ref, err
		}
	}
	if ref.Tag == "" {
		return ref, fmt.Errorf("%s needs a tag, a digest or a semver range", ref)
	}
	ref.Digest, err = c.repository(ref).Resolve(ctx, ref.Tag)
	if problem.Is(err, problem.SourceNotFound) {
		err = problem.New(problem.SourceNotFound, fmt.Sprintf("%s/%s has no tag %q", ref.Host, ref.Repository, ref.Tag)).
			WithHint("check the repository and tag, and that the push has ended")
	}
	return ref, err
}

func (c *Client) highestTag(ctx context.Context, ref Ref, semverRange string) (string, error) {
	within, err := versions.ParseRange(semverRange)
	if err != nil {
		return "", err
	}
	tags, err := c.repository(ref).Tags(ctx)
	if err != nil {
		return "", err
	}
	tag := within.Highest(tags)
	if tag == "" {
		return "", problem.New(problem.SourceNotFound, fmt.Sprintf("no tag of %s/%s is in the range %q", ref.Host, ref.Repository, semverRange)).
			WithHint("push a tag such as 1.2.3; a pre-release counts only in a range that names one, such as >=1.0.0-0")
	}
	return tag, nil
}
