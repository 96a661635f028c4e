package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/source"
)

// minDigestPrefix is as in `tender rollback --to`.
const minDigestPrefix = 6

// revision is one that an action could be meant for.
type revision struct{ Digest, Version string }

func (r revision) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s (%.12s)", r.Version, strings.TrimPrefix(r.Digest, "sha256:")))
}

func (r revision) isNamed(name string) bool {
	prefix := strings.TrimPrefix(name, "sha256:")
	return name == r.Version || (len(prefix) >= minDigestPrefix && strings.HasPrefix(r.Digest, "sha256:"+prefix))
}

// revisions has each digest once.
type revisions []revision

func (all *revisions) add(digest, version string) {
	if i := slices.IndexFunc(*all, func(r revision) bool { return r.Digest == digest }); i >= 0 {
		(*all)[i].Version = cmp.Or((*all)[i].Version, version)
	} else if ociname.IsDigest(digest) {
		*all = append(*all, revision{digest, version})
	}
}

func (all *revisions) addURL(url string) {
	ref, _ := source.ParseRef(url) // A URL that does not parse has no digest.
	all.add(ref.Digest, ref.Tag)
}

func (all *revisions) addReported(b *status.Bundle) {
	for _, r := range []*status.Revision{b.Wanted, b.Running} {
		if r != nil {
			all.add(r.Digest, r.Version)
		}
	}
	all.addURL(b.URL)
}

func (all revisions) String() string {
	var names []string
	for _, r := range all[:min(len(all), 10)] {
		names = append(names, r.String())
	}
	return strings.Join(names, ", ")
}

// chooseRevision never guesses between two revisions. b is nil unless the request names a site with a report.
func (f Fleet) chooseRevision(r Request, b *status.Bundle) (revision, error) {
	offered := f.offered(r.Bundle)
	var known revisions
	if b != nil {
		known.addReported(b)
	}
	for _, one := range offered {
		known.add(one.Digest, one.Version)
	}
	failed := f.rolloutThatFailed(r, b)
	switch {
	case failed != nil && failed.Halted != "":
		return revision{}, problem.WithHint(errors.New("the rollout that failed at the site is halted"),
			"run `tender channel resume`, and then this command again")
	case r.Revision != "":
		return f.findRevision(r, known)
	case failed != nil:
		return revision{failed.Digest(), failed.Version}, nil
	case b != nil:
		return meantRevision(r.Verb, b, known)
	case len(offered) == 1:
		return offered[0], nil
	default:
		return revision{}, problem.Usage("the channel does not have exactly one revision of "+r.Bundle,
			"say with --revision which one you mean; the channel has: "+cmp.Or(offered.String(), "none"))
	}
}

// rolloutThatFailed returns the rollout that a retry means, if a halt has sent the site back to the entry's URL.
// The site's report may not show yet that the rollout is resumed.
func (f Fleet) rolloutThatFailed(r Request, b *status.Bundle) *channel.Rollout {
	entry := f.Document.Entry(r.Bundle)
	isHalted := func(p status.Problem) bool { return p.Code == problem.RolloutHalted }
	if r.Verb != channel.Retry || b == nil || entry == nil || !slices.ContainsFunc(b.Problems, isHalted) {
		return nil
	}
	return entry.Rollout
}

// offered returns the revisions of a bundle in all of the channel's states and rollouts.
func (f Fleet) offered(bundle string) (offered revisions) {
	for _, document := range f.Document.Documents() {
		for _, entry := range document.Entries() {
			if entry.Name == bundle {
				offered.addURL(entry.URL)
			}
			if entry.Name == bundle && entry.Rollout != nil {
				offered.add(entry.Rollout.Digest(), entry.Rollout.Version)
			}
		}
	}
	return offered
}

// findRevision also looks at what the sites report, since a site may run a revision that has left the channel.
func (f Fleet) findRevision(r Request, known revisions) (revision, error) {
	for _, site := range f.Sites {
		for i, b := range site.Bundles {
			if b.Name == r.Bundle && b.Channel == f.Document.Address && r.Site == "" {
				known.addReported(&site.Bundles[i])
			}
		}
	}
	known.add(r.Revision, "")
	matches := slices.DeleteFunc(slices.Clone(known), func(one revision) bool { return !one.isNamed(r.Revision) })
	if len(matches) != 1 {
		return revision{}, problem.Usage(fmt.Sprintf("%.80q does not name one revision of %s", r.Revision, r.Bundle),
			"pass a whole digest, or the start of the digest of one of these: "+known.String())
	}
	return matches[0], nil
}

// meantRevision returns the revision that an operator who has looked at the site's report must mean.
func meantRevision(verb channel.Verb, b *status.Bundle, known revisions) (revision, error) {
	ref, _ := source.ParseRef(b.URL)
	i := slices.IndexFunc(known, func(one revision) bool { return one.Digest == ref.Digest })
	isRunning := b.Running != nil && b.Running.Digest == ref.Digest
	switch {
	case i < 0:
		return revision{}, problem.Usage("the site's report has no revision of "+b.Name, "pass --revision")
	case verb != channel.Rollback, isRunning, b.State == policy.Failed:
		return known[i], nil
	case b.Running == nil:
		return revision{}, fmt.Errorf("the site has not reported a running revision of %s", b.Name)
	default:
		// The site has rolled back by itself, or has not begun the new revision. A rollback would go further back.
		running := revision{b.Running.Digest, b.Running.Version}
		return revision{}, problem.Usage(
			fmt.Sprintf("%s is %s at the site, and runs %s instead of %s", b.Name, b.State, running, known[i]),
			"to roll back one of these two all the same, name it with --revision")
	}
}

func unknownBundle(message, name string, names []string) error {
	slices.Sort(names)
	return problem.Usage(fmt.Sprintf("%s %.80q", message, name),
		"use one of these: "+cmp.Or(strings.Join(slices.Compact(names), ", "), "(there are none)"))
}
