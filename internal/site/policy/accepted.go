package policy

import (
	"slices"
	"time"

	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

const (
	// maxTaken bounds the history. A revision that has dropped out of it is still judged by its version and times.
	maxTaken = 64
	// maxSeen bounds the signatures that are remembered of one revision. It is as many as a site reads at once.
	maxSeen = 128
	// maxLead is how far a signed time may be ahead of the site's clock and still count in full.
	// So one release from a publisher with a wrong clock blocks later ones for a day at most.
	maxLead = 24 * time.Hour
)

// Accept returns the bundle's Accepted once Admit has passed the offer. now is zero if the site's clock is not set.
func Accept(rules Rules, have History, offer Offer, now time.Time) []store.AcceptedRevision {
	entry, earlier := Describe(rules, offer, now), have.Accepted
	if isPromoted(rules, offer) {
		entry.Promoted = now
	}
	place := indexOf(earlier, offer.Digest)
	if place >= 0 {
		seen := slices.Concat(earlier[place].Signatures, entry.Signatures)
		entry.Signatures = distinct(seen[max(0, len(seen)-maxSeen):])
		// A mirror may lack the latest of its signatures.
		if before := earlier[place]; before.Published.After(entry.Published) && isTrusted(rules, before.Signers) {
			entry.Published = before.Published
		}
	}

	switch {
	case rules.IsPinned, have.IsRetargeted, offer.File != nil && offer.File.AllowDowngrade:
		// A person or a channel has chosen it, so the order starts again from here.
		earlier = nil
	case place == 0:
		entry.WentBack = earlier[0].WentBack
		entry.Promoted = earlier[0].Promoted
		earlier = earlier[1:]
	case place > 0 && offer.Digest == have.Running.Digest && checkAskedFor(rules, have, offer) != nil:
		// The later revisions never began, and only the tag has left them. They may be offered again.
		entry.WentBack = earlier[place].WentBack
		earlier = earlier[place+1:]
	case place > 0:
		entry.WentBack = true
		earlier = slices.Delete(slices.Clone(earlier), place, place+1)
	default:
		entry.WentBack = isLower(offer.Revision, have.Latest)
	}
	return slices.Concat([]store.AcceptedRevision{entry}, earlier[:min(len(earlier), maxTaken-1)])
}

// Describe returns what the history keeps of an offer that the site took at a time, which is zero if it is not known.
func Describe(rules Rules, offer Offer, taken time.Time) store.AcceptedRevision {
	entry := store.AcceptedRevision{
		Digest: offer.Digest, Signers: offer.Signers, Trusted: rules.Keys,
		Published: signedBy(rules.MinSignatures, publicationsFor(rules, offer)),
	}
	for _, p := range offer.Publications {
		entry.Signatures = append(entry.Signatures, p.ID)
	}
	limit := taken.Add(maxLead)
	if !taken.IsZero() && entry.Published.After(limit) {
		entry.Published = limit
	}
	if !taken.IsZero() && offer.Created.After(limit) {
		entry.Created = limit
	}
	return entry
}

// isPromoted reports whether an offer was last published under another tag than the site follows.
func isPromoted(rules Rules, offer Offer) bool {
	if len(offer.Publications) == 0 {
		return false
	}
	last := slices.MaxFunc(publicationsFor(rules, offer), func(a, b source.Publication) int { return a.At.Compare(b.At) })
	return isForAnotherTag(rules, last)
}

// WithSeen returns taken with more signatures of a revision on record. A signature with no time
// that was made for a new key must not pass later for a request to go back.
func WithSeen(taken []store.AcceptedRevision, digest string, publications []source.Publication) []store.AcceptedRevision {
	i := indexOf(taken, digest)
	if i < 0 {
		return taken
	}
	taken = slices.Clone(taken)
	for _, p := range publications {
		if p.At.IsZero() {
			taken[i].Signatures = distinct(slices.Concat(taken[i].Signatures, []string{p.ID}))
		}
	}
	return taken
}

func distinct(ids []string) (unique []string) {
	for _, id := range ids {
		if !slices.Contains(unique, id) {
			unique = append(unique, id)
		}
	}
	return unique
}
