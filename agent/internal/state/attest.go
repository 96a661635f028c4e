package state

import (
	"cmp"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/trust/provenance"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// attest signs the provenance of an attempt in the very transaction that ends the attempt,
// so that no crash can lose or double a record. It returns the head of the chain after that.
func (b *Bundle) attest(tx *store.Tx, before, after store.State) (store.Head, error) {
	outcome := policy.AttemptOutcome(before, after)
	if outcome == "" {
		return after.Provenance, nil
	}
	release := before.Attempt.Release
	origin := before.Attempt.Origin
	predicate := provenance.Predicate{
		Site: b.site, Bundle: b.Name, Number: before.Provenance.Number + 1, Previous: before.Provenance.Digest,
		Kind: origin.Kind, Outcome: string(outcome),
		Artifact: describeArtifact(tx, origin.URL, release.Digest),
		Channel:  provenance.Channel{URL: origin.Channel, Sequence: origin.Sequence},
		Cluster:  before.ClusterName, Path: release.Path, Namespace: release.Namespace,
		Values: b.env.Key.Sum(release.Uses + "\n" + release.Values), Manifests: origin.Manifests,
		StartedAt: origin.StartedAt, FinishedAt: clock.Timestamp(), Tender: version.String(),
	}
	key, _ := b.env.Key.Signer() // a key that the disk has refused to keep still signs
	record, err := provenance.Sign(predicate, key)
	if err != nil {
		return store.Head{}, err
	}
	head := store.Head{Number: predicate.Number, Digest: record.Digest}
	return head, tx.AddAttestation(head.Number, record.Envelope)
}

func describeArtifact(tx *store.Tx, url, digest string) provenance.Artifact {
	revision, _ := tx.Revision(digest) // without the revision, the digest says enough
	ref, _ := source.ParseAddress(url) // the URL was printed from a parsed address
	return provenance.Artifact{
		Repository: cmp.Or(ref.Git, ref.Host+"/"+ref.Repository), Digest: digest, Version: revision.Version,
		Signers: append([]string{}, revision.Signers...), Source: revision.Source, Revision: revision.Commit,
	}
}
