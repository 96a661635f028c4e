package flux

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

// isHome reports whether a source is the repository that has the cluster's folder.
func (s *sources) isHome(r ref) bool {
	c := s.cluster
	urlOf := func(o *object) string { return textAt(o.actual.Object, "spec", "url") }
	o := c.objects[r]
	switch {
	case c.in.Objects != nil:
		return false
	case r.name == bootstrap.name && (o == nil || r.namespace == bootstrap.namespace):
		return true
	case o == nil || urlOf(o) == "":
		return false
	}
	first := c.objects[ref{kindGit, bootstrap.namespace, bootstrap.name}]
	return migration.IsSameRepository(urlOf(o), c.in.Home.URL) ||
		(first != nil && migration.IsSameRepository(urlOf(o), urlOf(first)))
}

// checkoutOf returns the files of a GitRepository or an OCIRepository, and a key that stands for them.
// Of several checkouts of one repository, it takes the one that is at the source's revision.
func (s *sources) checkoutOf(a *app, o *object, spec sourceSpec) (_ migration.Files, key string) {
	name, commit := wantedRevision(o, spec.Ref)
	wanted := cmp.Or(commit, name)
	isHome := s.isHome(o.ref)
	all := append([]migration.Checkout{s.cluster.in.Home}, s.cluster.in.Checkouts...)
	chosen := -1
	for i, checkout := range all {
		isSame := checkout.URL != "" && migration.IsSameRepository(checkout.URL, spec.URL)
		if !isSame && (i > 0 || !isHome) {
			continue
		}
		if checkout.IsAt(wanted) {
			return checkout.Files, strconv.Itoa(i)
		}
		if chosen < 0 {
			chosen = i
		}
	}
	if chosen < 0 {
		a.fail(sourceMissing, strings.TrimSuffix(migration.WithoutLogin(spec.URL)+" at "+spec.Ref.String(), " at "))
		return nil, "none"
	}
	isElsewhere := all[chosen].Compare(name, commit) == migration.Differs
	isPinned := spec.Ref.Tag+spec.Ref.Semver+spec.Ref.Commit != ""
	mayBeElsewhere := o.name != bootstrap.name && ((isHome && isPinned) || s.hasOtherVersion(o.kind, spec))
	if isElsewhere || mayBeElsewhere {
		a.doubt(otherRevision, o.String()+" wants "+cmp.Or(wanted, spec.Ref.String(), "the default branch"))
	}
	return all[chosen].Files, strconv.Itoa(chosen)
}

// wantedRevision returns the commit, the tag or the branch in a GitRepository's spec, and the commit that a dump
// tells. Each may be empty.
func wantedRevision(o *object, v sourceVersion) (name, commit string) {
	if o.kind != kindGit {
		return "", ""
	}
	_, commit, _ = strings.Cut(o.statusText("artifact", "revision"), ":")
	if v.String() == v.Semver {
		return "", commit
	}
	return migration.ShortRef(v.String()), commit
}

// hasOtherVersion reports whether one checkout has to stand for two refs.
func (s *sources) hasOtherVersion(kind string, spec sourceSpec) bool {
	return slices.ContainsFunc(s.cluster.ofKind(kind), func(o *object) bool {
		other, _, _ := migration.ReadSpec[sourceSpec](o.actual) // the app that uses the source reports the error
		return other.Ref != spec.Ref && migration.IsSameRepository(other.URL, spec.URL)
	})
}
