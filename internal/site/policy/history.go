package policy

import (
	"cmp"
	"slices"

	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// RulesOf returns a bundle's Rules. keys are the fingerprints of the keys that it trusts today.
func RulesOf(settings *desired.Bundle, keys []string) Rules {
	return Rules{
		IsPinned: settings.Ref.Digest != "", Tag: settings.Ref.Tag, Semver: settings.Semver,
		IsGit: settings.Ref.Git != "", AllowDowngrade: settings.AllowDowngrade,
		IsUnverified: settings.InsecureSkipVerify, MinSignatures: settings.MinSignatures, Keys: keys,
	}
}

// HistoryOf returns what a bundle has had. stored are its revisions.
func HistoryOf(settings *desired.Bundle, state store.State, stored []store.Revision) History {
	revisionOf := func(digest string) store.Revision {
		revision, _ := findRevision(stored, digest)
		return revision
	}
	have := History{
		Running:      revisionOf(cmp.Or(state.Attempt.Release.Digest, state.Good.Release.Digest)),
		Latest:       revisionOf(state.Wanted.Digest),
		IsImported:   state.Imported != "" && state.Imported == WantedRelease(settings, state).Digest,
		IsRetargeted: isRetargeted(settings.Ref, state),
		Accepted:     state.Accepted,
	}
	attempt := store.Running{Release: state.Attempt.Release, ForwardOnly: state.Attempt.ForwardOnly}
	chain := slices.Concat([]store.Running{attempt}, goodReleases(state))
	if i := slices.IndexFunc(chain, func(r store.Running) bool { return r.ForwardOnly }); i >= 0 {
		have.ForwardOnly = revisionOf(chain[i].Release.Digest)
		have.SinceForwardOnly = digestsOf(chain[:i+1])
		have.BeforeForwardOnly = digestsOf(chain[i+1:])
	}
	return have
}

// findRevision returns a revision with nothing but its digest if that is not stored.
func findRevision(stored []store.Revision, digest string) (_ store.Revision, isStored bool) {
	if i := slices.IndexFunc(stored, func(r store.Revision) bool { return r.Digest == digest }); i >= 0 {
		return stored[i], true
	}
	return store.Revision{Digest: digest}, false
}

func digestsOf(chain []store.Running) (digests []string) {
	for _, running := range chain {
		digests = append(digests, running.Release.Digest)
	}
	return digests
}

// isRetargeted reports whether a person has typed another version, or another app, into the bundle's url.
func isRetargeted(ref source.Ref, state store.State) bool {
	if state.Wanted.URL == "" || state.Wanted.URL == ref.String() {
		return false
	}
	before, err := source.ParseAddress(state.Wanted.URL)
	if err != nil {
		return false
	}
	return appOf(before) != appOf(ref) || (semver.Parse(ref.Tag) != nil && ref.Tag != before.Tag)
}
