package policy

import (
	"slices"
	"time"

	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

const (
	// maxAccepted bounds the history. A revision that has dropped out is still judged by its version and times.
	maxAccepted = 64
	// maxSignatures bounds the signatures on record for one revision. A site reads no more than that at once.
	maxSignatures = 128
	// maxClockSkew is how far a signed time may be ahead of the site's clock and still count in full.
	// So one release from a publisher with a wrong clock blocks later ones for a day at most.
	maxClockSkew = 24 * time.Hour
)

// Accept returns the bundle's accepted revisions with an offer that Admit has passed as the latest.
// now is zero if the site's clock is not set.
func Accept(rules Rules, have History, offer Offer, now time.Time) []store.AcceptedRevision {
	entry := Describe(rules, offer, now)
	earlier := have.Accepted
	if isPromoted(rules, offer) {
		entry.Promoted = now
	}
	index := indexOfAccepted(earlier, offer.Digest)
	if index >= 0 {
		seen := slices.Concat(earlier[index].Signatures, entry.Signatures)
		entry.Signatures = distinct(seen[max(0, len(seen)-maxSignatures):])
		// A mirror may lack the latest signatures of the revision.
		if before := earlier[index]; before.Published.After(entry.Published) && isTrusted(rules, before.Signers) {
			entry.Published = before.Published
		}
	}

	switch {
	case rules.IsPinned, have.IsRetargeted, offer.File != nil && offer.File.AllowDowngrade:
		// A person or a channel has chosen this revision, so the order starts again from here.
		earlier = nil
	case index == 0:
		entry.WentBack = earlier[0].WentBack
		entry.Promoted = earlier[0].Promoted
		earlier = earlier[1:]
	case index > 0 && offer.Digest == have.Running.Digest && checkSignedAgain(rules, have, offer) != nil:
		// The tag has moved back to what runs. The later revisions never began, and no key has
		// withdrawn them, so they may be offered again.
		entry.WentBack = earlier[index].WentBack
		earlier = earlier[index+1:]
	case index > 0:
		entry.WentBack = true
		earlier = slices.Delete(slices.Clone(earlier), index, index+1)
	default:
		entry.WentBack = hasLowerVersion(offer.Revision, have.Latest)
	}
	return slices.Concat([]store.AcceptedRevision{entry}, earlier[:min(len(earlier), maxAccepted-1)])
}

// Describe returns what the history keeps of an accepted offer. acceptedAt is zero if that time is not known.
func Describe(rules Rules, offer Offer, acceptedAt time.Time) store.AcceptedRevision {
	entry := store.AcceptedRevision{
		Digest: offer.Digest, Signers: offer.Signers, Trusted: rules.Keys,
		Published: publishedAt(rules.MinSignatures, publicationsFor(rules, offer)),
	}
	for _, p := range offer.Publications {
		entry.Signatures = append(entry.Signatures, p.ID)
	}
	limit := acceptedAt.Add(maxClockSkew)
	if !acceptedAt.IsZero() && entry.Published.After(limit) {
		entry.Published = limit
	}
	if !acceptedAt.IsZero() && offer.Created.After(limit) {
		entry.Created = limit
	}
	return entry
}

// isPromoted reports whether an offer was last published under another tag than the site follows.
func isPromoted(rules Rules, offer Offer) bool {
	if len(offer.Publications) == 0 {
		return false
	}
	byTime := func(a, b source.Publication) int { return a.At.Compare(b.At) }
	last := slices.MaxFunc(publicationsFor(rules, offer), byTime)
	return isForAnotherTag(rules, last)
}

// WithSeen returns the accepted revisions with more signatures of one of them on record. Without the record,
// a signature that has no time, and was only added for a new key, could later pass for a request to go back.
func WithSeen(
	accepted []store.AcceptedRevision, digest string, publications []source.Publication,
) []store.AcceptedRevision {
	i := indexOfAccepted(accepted, digest)
	if i < 0 {
		return accepted
	}
	accepted = slices.Clone(accepted)
	for _, p := range publications {
		if p.At.IsZero() {
			accepted[i].Signatures = distinct(slices.Concat(accepted[i].Signatures, []string{p.ID}))
		}
	}
	return accepted
}

func distinct(ids []string) (unique []string) {
	for _, id := range ids {
		if !slices.Contains(unique, id) {
			unique = append(unique, id)
		}
	}
	return unique
}
