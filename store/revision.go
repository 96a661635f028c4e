package store

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// Revision is a downloaded and verified version of a bundle. Its content is in [Blobs].
type Revision struct {
	// Digest is the digest of its OCI manifest.
	Digest string `json:"digest"`
	// Sequence orders the bundle's revisions without trusting the clock. PutRevision sets it.
	Sequence uint64 `json:"sequence"`
	// Tag is the tag that was chosen, if the bundle follows a semver range.
	Tag string `json:"tag,omitempty"`
	// Version is the version that tender shows for it.
	Version string `json:"version,omitempty"`
	// Created is when the publisher built it.
	Created time.Time `json:"created,omitzero"`
	// Unversioned says that its signed content has no version number.
	Unversioned bool `json:"unversioned,omitempty"`
	// Source and Commit are the repository and the commit that the publisher built it from.
	Source string `json:"source,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Signers are the fingerprints of the trusted keys that signed it.
	Signers []string `json:"signers,omitempty"`
	// Signatures allow it to be verified again offline. The store does not read them.
	Signatures json.RawMessage `json:"signatures,omitempty"`
	// Blobs are the digests of its manifest and its layers.
	Blobs []string `json:"blobs"`
}

// Wanted is the revision that a bundle should run, and the source that offered it.
type Wanted struct {
	Digest string `json:"digest"`
	// URL and Semver are the bundle's settings url and semver at the time of the offer.
	URL    string `json:"url"`
	Semver string `json:"semver,omitempty"`
	// Channel is the address of the channel that added the bundle to the site, if any. That channel may remove it.
	Channel string `json:"channel,omitempty"`
}

// AcceptedRevision is what the site remembers of a revision in order to detect downgrades.
// It is kept after the Revision itself has been trimmed.
type AcceptedRevision struct {
	Digest string `json:"digest"`
	// Published is the signed time of its publication, if it has one.
	Published time.Time `json:"published,omitzero"`
	// Signers are the fingerprints of the keys that signed it.
	Signers []string `json:"signers,omitempty"`
	// Signatures has the ID of each of its signatures that the site has seen.
	// A new signature can show that the publisher wants sites to go back to it.
	Signatures []string `json:"signatures,omitempty"`
	// Trusted are the fingerprints of the keys that the site trusted when it accepted the revision.
	Trusted []string `json:"trusted,omitempty"`
	// Created replaces Revision.Created, if that time was too far ahead of the site's clock.
	Created time.Time `json:"created,omitzero"`
	// Promoted is when the site accepted the revision, if it was published under another tag than the site follows.
	// The site needs its own time here, because no signature says when a tag was moved.
	Promoted time.Time `json:"promoted,omitzero"`
	// WentBack says that accepting the revision was an intended downgrade.
	WentBack bool `json:"wentBack,omitempty"`
}

// Revision returns the revision with the given digest, or ErrNotFound.
func (tx *Tx) Revision(digest string) (Revision, error) {
	return load[Revision](tx.table(revisionsTable), []byte(digest))
}

// Revisions returns the bundle's revisions, newest first.
func (tx *Tx) Revisions() ([]Revision, error) {
	all, err := loadAll[Revision](tx.table(revisionsTable))
	slices.SortFunc(all, func(a, b Revision) int { return cmp.Compare(b.Sequence, a.Sequence) })
	return all, err
}

// PutRevision records a revision as the newest. Its blobs must be committed first.
func (tx *Tx) PutRevision(r Revision) error {
	revisions := tx.table(revisionsTable)
	sequence, err := revisions.nextSequence()
	if err != nil {
		return err
	}
	r.Sequence = sequence
	return save(revisions, []byte(r.Digest), r)
}

// SetSignatures replaces a revision's signers and signatures. The revision keeps its place in the order.
func (tx *Tx) SetSignatures(digest string, signers []string, signatures json.RawMessage) error {
	r, err := tx.Revision(digest)
	if err != nil {
		return err
	}
	r.Signers = signers
	r.Signatures = signatures
	return save(tx.table(revisionsTable), []byte(digest), r)
}
