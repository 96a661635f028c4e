package argocd

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
)

// repositories finds the checkouts that sources name.
type repositories struct {
	in migration.Input
	// assumed is the one repository that the source's checkout stands in for.
	assumed migration.Input
	// readAtHome has the folders of the source's checkout that apps have read.
	readAtHome map[string]bool
}

func newRepositories(in migration.Input) *repositories {
	return &repositories{in: in, readAtHome: map[string]bool{}}
}

// login matches a URL's login, and its query, which may be a token. The user in git@HOST:PATH is no secret.
var login = regexp.MustCompile(`^([a-z+]+://)[^/]*@|^[^/:@]*:[^/@]*@|\?.*$`)

func withoutLogin(url string) string { return login.ReplaceAllString(url, "$1") }

// find returns the files of a source's repository. commit is what a dump says that Argo CD has synced, or "".
func (rs *repositories) find(s sourceSpec, commit string, r *result) (migration.Files, error) {
	url := withoutLogin(s.RepoURL)
	checkout, found := rs.in.FindCheckout(url)
	isHome := found && checkout.URL == rs.in.Home.URL
	if !found {
		isHome, found = true, rs.assumeHome(url, s.Path, r)
		checkout = rs.in.Home
	}
	if !found {
		return nil, &failure{sourceMissing, url}
	}
	if isHome && s.Path != "" {
		rs.readAtHome[manifests.Clean(s.Path)] = true
	}
	checkRevision(s, commit, checkout.Revisions, r)
	return checkout.Files, nil
}

// assumeHome reports whether the source's checkout may be a fork or a clone of the repository. It is never silent.
func (rs *repositories) assumeHome(url, dir string, r *result) bool {
	home := rs.in.Home
	_, isAssumed := rs.assumed.Find(url)
	if home.Files == nil || (rs.assumed.Home.URL != "" && !isAssumed) {
		return false
	}
	name := strings.TrimSuffix(path.Base(strings.ToLower(url)), ".git")
	hasItsName, _ := regexp.MatchString(`[/:+]`+regexp.QuoteMeta(name)+`(\.git)?(/|$)`, strings.ToLower(home.URL))
	isLocalClone := !strings.Contains(home.URL, ":") || strings.HasPrefix(home.URL, "file:")
	dir = manifests.Clean(dir)
	for hasToken(dir) {
		dir = path.Dir(dir)
	}
	switch {
	case dir != "." && !hasFolder(home.Files, dir):
		return false
	case hasItsName:
		r.note(checkoutAssumed, url)
	case isLocalClone && (dir != "." || isAssumed):
		// Many repositories have a folder such as "deploy".
		r.doubt(checkoutAssumed, url+", so the bundle is a dry run")
	default:
		return false
	}
	rs.assumed.Home.URL = url
	return true
}

func hasFolder(files migration.Files, dir string) bool {
	for name := range files {
		if isBelow(name, dir) {
			return true
		}
	}
	return false
}

var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// checkRevision compares a source with the names of the commit that is checked out, which may not be known.
func checkRevision(s sourceSpec, commit string, checkedOut []string, r *result) {
	isCheckedOut := func(wanted string) bool {
		return slices.ContainsFunc(checkedOut, func(name string) bool {
			return name == wanted || (commitID.MatchString(wanted) && strings.HasPrefix(name, wanted))
		})
	}
	target := strings.TrimPrefix(strings.TrimPrefix(s.TargetRevision, "refs/heads/"), "refs/tags/")
	of := " of " + withoutLogin(s.RepoURL)
	switch {
	case commit != "" && checkedOut != nil:
		if !isCheckedOut(commit) {
			r.doubt(revisionUnconfirmed, "the synced commit "+commit+of)
		}
	case target == "" || target == "HEAD" || isCheckedOut(target):
	case target == "main" || target == "master":
		r.note(revisionUnconfirmed, target+of)
	default:
		r.doubt(revisionUnconfirmed, target+of)
	}
}
