package fetch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/agent/internal/content"
	"github.com/tender-edge/tender/agent/internal/gc"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// downloadFunc downloads a revision, and verifies it under the given keys.
type downloadFunc func(keys source.Policy) (*source.Artifact, error)

// obtain returns the revision at ref, verified, admitted and in the blobs. It downloads only what it must.
// isNews is false if the revision is the wanted one, and its record is up to date.
func obtain(
	b *state.Bundle, ref source.Ref, blobs *gc.Lease, download downloadFunc,
) (_ policy.Offer, isNews bool, _ error) {
	settings := b.Settings()
	keys, err := settings.Policy()
	if err != nil {
		return policy.Offer{}, false, err
	}
	current := b.State()
	isWanted := current.Wanted == policy.WantedOf(settings, current, ref.Digest)
	known, stored := loadStored(b, ref.Digest, blobs, keys, !isWanted)
	if stored != nil && isWanted && slices.Equal(known.Signers, stored.Signers()) {
		return policy.Offer{Revision: known}, false, nil
	}
	if err := checkHighestTag(b, ref.Tag); err != nil {
		return policy.Offer{}, false, err
	}
	// A step back shows in the manifest and the signatures, so no layer is downloaded only to be refused.
	keys.Admit = func(m source.Metadata) error {
		if isWanted {
			return nil
		}
		return Admit(b, describeOffer(ref, m))
	}
	if stored != nil {
		err := keys.Admit(stored.Metadata())
		// In other cases the source is asked for the revision's signatures, since one of them may be new.
		if ref.Git != "" || (err == nil && (isWanted || ref == settings.Ref)) {
			return OfferOf(ref, stored), err == nil, err
		}
	}
	artifact, err := download(keys)
	if err == nil {
		err = keys.Admit(artifact.Metadata()) // another revision may have begun during the download
	}
	if err != nil {
		return policy.Offer{}, false, err
	}
	return OfferOf(ref, artifact), true, nil
}

// loadStored returns a nil artifact unless the revision is stored, intact and signed by today's keys.
func loadStored(
	b *state.Bundle, digest string, blobs *gc.Lease, keys source.Policy, isThorough bool,
) (store.Revision, *source.Artifact) {
	known, _ := b.Revision(digest) // a revision that cannot be read is downloaded
	blobs.Hold(known.Blobs...)
	stored, err := source.Load(blobs, digest, known.Signatures, keys)
	if err != nil || known.Digest == "" || !blobsIntact(b, known, isThorough) {
		return known, nil
	}
	return known, stored
}

// Preview makes what the source offers now the wanted revision of a preview.
func Preview(ctx context.Context, sources *source.Client, preview *state.Bundle, blobs *gc.Lease) error {
	settings := preview.Settings()
	ref, err := sources.Resolve(ctx, settings.Ref, settings.Semver)
	if err != nil {
		return err
	}
	offer, _, err := obtain(preview, ref, blobs, func(keys source.Policy) (*source.Artifact, error) {
		return sources.Fetch(ctx, ref, keys, blobs, nil)
	})
	if err != nil {
		return err
	}
	blobs.Hold(offer.Blobs...)
	preview.AddPreviewed(offer.Revision)
	preview.Observe(policy.RevisionPreviewed{Settings: settings, Digest: ref.Digest})
	return nil
}

// OfferOf describes a verified artifact.
func OfferOf(ref source.Ref, artifact *source.Artifact) policy.Offer {
	offer := describeOffer(ref, artifact.Metadata())
	offer.Signers = artifact.Signers()
	offer.Signatures = artifact.Signatures()
	offer.Blobs = artifact.Blobs()
	return offer
}

func describeOffer(ref source.Ref, m source.Metadata) policy.Offer {
	if semver.Parse(ref.Tag) == nil {
		ref.Tag = ""
	}
	version := cmp.Or(m.Version, ref.Tag)
	if version == "" && ref.Git != "" {
		version = fmt.Sprintf("git-%.12s", m.Revision)
	}
	revision := store.Revision{
		Digest: ref.Digest, Tag: ref.Tag, Version: version, Unversioned: semver.Parse(m.Version) == nil,
		Created: m.Created, Source: m.Source, Commit: m.Revision,
	}
	return policy.Offer{Revision: revision, Publications: m.Publications, Parents: m.Parents}
}

// Admit returns nil if an offer may become the bundle's wanted revision.
func Admit(b *state.Bundle, offer policy.Offer) error {
	rules, have, err := historyOf(b)
	if err != nil {
		return err
	}
	return policy.Admit(rules, have, offer)
}

func checkHighestTag(b *state.Bundle, tag string) error {
	rules, have, err := historyOf(b)
	if err != nil {
		return err
	}
	return policy.CheckHighestTag(rules, have, tag)
}

// historyOf gathers what policy.Admit needs. A record that cannot be read is an error, and never "nothing".
func historyOf(b *state.Bundle) (policy.Rules, policy.History, error) {
	settings := b.Settings()
	current := b.State()
	stored, err := b.Revisions()
	if err != nil {
		return policy.Rules{}, policy.History{}, err
	}
	rules := policy.RulesOf(settings, settings.Fingerprints())
	have := policy.HistoryOf(settings, current, stored)
	if len(have.Accepted) == 0 {
		have.Accepted = acceptedFromRevisions(b, rules, stored)
	}
	return rules, have, nil
}

// acceptedFromRevisions migrates a state of format 1, which has no list of accepted revisions.
func acceptedFromRevisions(b *state.Bundle, rules policy.Rules, stored []store.Revision) []store.AcceptedRevision {
	good := b.State().Good
	var accepted []store.AcceptedRevision
	for _, revision := range stored {
		offer := policy.Offer{Revision: revision}
		// A revision that does not verify today has no signature that counts.
		if artifact, err := content.Verify(b, revision, content.TodaysKeys); err == nil {
			offer.Publications = artifact.Metadata().Publications
		}
		var at time.Time
		if good.Release.Digest == revision.Digest {
			at = unlessClockUnset(good.AppliedAt)
		}
		accepted = append(accepted, policy.Describe(rules, offer, at))
	}
	return accepted
}
