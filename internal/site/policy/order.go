package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/problem"
	"github.com/tender-edge/tender/internal/versions"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// checkOrder refuses an offer that is older than what the site has accepted. It goes by
// the best evidence that there is: the site's own history, then signed versions, then signed times.
// With needsProof, an offer that has none of these is refused too.
func checkOrder(rules Rules, have History, offer Offer, needsProof bool) *problem.Problem {
	latest := have.Latest
	if latest.Digest == "" {
		return nil
	}
	if isPassed(have, offer) || isLower(offer.Revision, latest) {
		return checkAskedFor(rules, have, offer)
	}
	// A release that was published earlier, for staging, is promoted by moving the tag. But once a key has
	// taken the site back, a higher version from before that is the very thing that it turned away from.
	if isLower(latest, offer.Revision) && (len(have.Taken) == 0 || !have.Taken[0].WentBack) {
		return nil
	}
	if published := signedBy(rules.MinSignatures, offer.Publications); !published.IsZero() {
		return checkPublished(rules, have, published)
	}
	switch created := createdAt(offer.Revision); {
	case created.IsZero() && needsProof:
		return downgrade("it has no signed time, so it may be older than what the site has")
	case created.IsZero() || !isTrusted(rules, latest.Signers):
		return nil
	case len(have.Taken) > 0 && have.Taken[0].WentBack:
		return checkPublished(rules, have, created)
	case created.Before(createdAt(latest)):
		return downgrade("it was made at " + formatTime(created) + ", before what the site has (" +
			formatTime(latest.Created) + ")")
	default:
		return nil
	}
}

// checkAskedFor refuses an offer that is known to be a step back, unless trusted keys have signed it anew.
func checkAskedFor(rules Rules, have History, offer Offer) *problem.Problem {
	var seen []string
	if i := indexOf(have.Taken, offer.Digest); i >= 0 {
		seen = have.Taken[i].Signatures
	}
	floor := publishedFloor(rules, have)
	asking := slices.DeleteFunc(slices.Clone(offer.Publications), func(p source.Publication) bool {
		isForAnotherTag := versions.IsMoving(p.Tag) && p.Tag != rules.Tag
		if isForAnotherTag || slices.Contains(seen, p.ID) {
			return true
		}
		// A signature with no time is known to be new only if the site has seen the revision without it.
		if p.At.IsZero() {
			return !isPassed(have, offer)
		}
		return !p.At.After(floor)
	})
	switch {
	case countKeys(asking) >= max(rules.MinSignatures, 1):
		return nil
	case isPassed(have, offer):
		return downgrade("the site has already moved past it, and no trusted key has published it again")
	default:
		return lowerVersion(offer, have.Latest)
	}
}

func checkPublished(rules Rules, have History, published time.Time) *problem.Problem {
	if floor := publishedFloor(rules, have); published.Before(floor) {
		return downgrade("it was published at " + formatTime(published) + ", before what the site has (" +
			formatTime(floor) + ")")
	}
	return nil
}

// publishedFloor returns the latest time of publication that the site has accepted. What only
// withdrawn keys have signed does not count, or a stolen key could block every later release.
func publishedFloor(rules Rules, have History) (floor time.Time) {
	isKnown := false
	for _, taken := range have.Taken {
		if isTrusted(rules, taken.Signers) && taken.Published.After(floor) {
			floor = taken.Published
		}
		isKnown = isKnown || (taken.Digest == have.Latest.Digest && !taken.Published.IsZero())
	}
	// A revision is not published before it is made.
	if created := createdAt(have.Latest); !isKnown && isTrusted(rules, have.Latest.Signers) && created.After(floor) {
		floor = created
	}
	return floor
}

// signedBy returns the latest time by which so many different keys had last published, or zero.
// So one key alone cannot make an old release new where two must sign.
func signedBy(count int, publications []source.Publication) time.Time {
	latest := map[string]time.Time{}
	for _, p := range publications {
		if p.At.After(latest[p.Key]) {
			latest[p.Key] = p.At
		}
	}
	times := slices.SortedFunc(maps.Values(latest), time.Time.Compare)
	if count = max(count, 1); len(times) >= count {
		return times[len(times)-count]
	}
	return time.Time{}
}

func countKeys(publications []source.Publication) int {
	keys := map[string]bool{}
	for _, p := range publications {
		keys[p.Key] = true
	}
	return len(keys)
}

// isTrusted is true for a revision with no signers, which was accepted under insecureSkipVerify.
func isTrusted(rules Rules, signers []string) bool {
	return len(signers) == 0 || slices.ContainsFunc(signers, func(key string) bool {
		return slices.Contains(rules.Keys, key)
	})
}

// isPassed reports whether the site has had the offer, and has accepted a later revision since.
func isPassed(have History, offer Offer) bool {
	return offer.Digest != have.Latest.Digest && indexOf(have.Taken, offer.Digest) >= 0
}

func indexOf(taken []store.Taken, digest string) int {
	return slices.IndexFunc(taken, func(t store.Taken) bool { return t.Digest == digest })
}

// isLower compares signed versions only.
func isLower(a, b store.Revision) bool {
	return !a.Unversioned && !b.Unversioned && versions.Lower(a.Version, b.Version)
}

// createdAt returns zero for the fixed time that reproducible builds put in place of the real one.
func createdAt(revision store.Revision) time.Time {
	if revision.Created.Year() <= 1980 {
		return time.Time{}
	}
	return revision.Created
}

func lowerVersion(offer Offer, has store.Revision) *problem.Problem {
	return downgrade("its version " + versionOf(offer.Revision) + " is lower than " + versionOf(has) +
		", which the site has")
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
