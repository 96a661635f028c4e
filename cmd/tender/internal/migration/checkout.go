package migration

import (
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/mask"
)

// Find returns the files of the repository or artifact at a URL, if the user has supplied them.
func (in Input) Find(url string) (Files, bool) {
	checkout, found := in.FindCheckout(url)
	return checkout.Files, found
}

// FindCheckout is Find for the whole checkout.
func (in Input) FindCheckout(url string) (Checkout, bool) {
	for _, checkout := range append([]Checkout{in.Home}, in.Checkouts...) {
		if checkout.URL != "" && repositoryOf(checkout.URL) == repositoryOf(url) {
			return checkout, true
		}
	}
	return Checkout{}, false
}

var (
	schemeAndLogin = lazy.Regexp(`^([a-z+]+://)?([^/]*@)?`)
	portOrColon    = lazy.Regexp(`:(\d+/)?`)
)

// repositoryOf is equal for the HTTPS and the SSH address of one repository.
func repositoryOf(url string) string {
	url = schemeAndLogin().ReplaceAllString(strings.ToLower(WithoutLogin(url)), "")
	url = portOrColon().ReplaceAllString(url, "/")
	return strings.TrimSuffix(strings.TrimSuffix(url, "/"), ".git")
}

// IsSameRepository reports whether two URLs name the same repository, with any protocol and login.
func IsSameRepository(a, b string) bool { return repositoryOf(a) == repositoryOf(b) }

// login matches a URL's login, and its query, which may be a token. The user in git@HOST:PATH is no secret.
var login = lazy.Regexp(`^([a-z+]+://)[^/]*@|^[^/:@]*:[^/@]*@|\?.*$`)

// WithoutLogin returns the address of a source without the parts that may be secret. The address need not be valid.
func WithoutLogin(url string) string {
	if mask.HasMisreadLogin(url) {
		url = mask.Logins(url, mask.Hidden)
	}
	return login().ReplaceAllString(url, "$1")
}

// Match says whether a checkout has the revision that a source wants.
type Match int

const (
	// Differs is also the answer if nothing is known about the checkout.
	Differs Match = iota
	// MayBeSame is for the branches main and master. People convert on a branch of their own, so another name
	// proves nothing.
	MayBeSame
	// Same is also the answer if the source wants no particular revision.
	Same
)

// Compare takes the branch, tag or commit in a source's spec, and the commit that a dump tells. Both may be empty.
func (c Checkout) Compare(ref, commit string) Match {
	ref = ShortRef(ref)
	switch {
	case commit != "" && c.IsAt(commit):
		return Same
	case commit != "" && c.Revisions != nil:
		return Differs
	case ref == "" || ref == "HEAD" || c.IsAt(ref):
		return Same
	case ref == "main" || ref == "master":
		return MayBeSame
	default:
		return Differs
	}
}

var commitID = lazy.Regexp(`^[0-9a-f]{7,64}$`)

// IsAt reports whether a branch, a tag or a commit is known to be checked out. A commit may be abbreviated.
func (c Checkout) IsAt(name string) bool {
	return slices.Contains(c.Revisions, name) ||
		(len(c.Revisions) > 0 && commitID().MatchString(name) && strings.HasPrefix(c.Revisions[0], name))
}

// ShortRef returns a branch or a tag as Revisions has it.
func ShortRef(ref string) string {
	return strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/tags/")
}
