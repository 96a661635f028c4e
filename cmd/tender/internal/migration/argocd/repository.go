package argocd

import (
	"path"
	"regexp"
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

// find returns the files of a source's repository. commit is what a dump says that Argo CD has synced, or "".
func (rs *repositories) find(s sourceSpec, commit string, r *result) (migration.Files, error) {
	url := migration.WithoutLogin(s.RepoURL)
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
	checkRevision(s, commit, checkout, r)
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
	case dir != "." && !migration.HasFolder(home.Files, dir):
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

// checkRevision notes a source whose revision may not be what is checked out.
func checkRevision(s sourceSpec, commit string, checkout migration.Checkout, r *result) {
	wanted := migration.ShortRef(s.TargetRevision)
	if commit != "" && checkout.Revisions != nil {
		wanted = "the synced commit " + commit
	}
	detail := wanted + " of " + migration.WithoutLogin(s.RepoURL)
	switch checkout.Compare(s.TargetRevision, commit) {
	case migration.Differs:
		r.doubt(revisionUnconfirmed, detail)
	case migration.MayBeSame:
		r.note(revisionUnconfirmed, detail)
	case migration.Same:
	}
}
